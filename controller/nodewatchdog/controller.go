// Package nodewatchdog is the manager's loop that tells each node's agent whether to arm its watchdog, and who its voters are.
package nodewatchdog

import (
	"context"
	"maps"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const workers = 4

// New wires the loop to a store that has not been started. nodes selects those that have a watchdog, and is nil if none has.
func New(
	ctx context.Context, store *datastore.Store, nodes labels.Selector, topologyKey string,
	emit func(datastore.Event), log logrus.FieldLogger,
) *loop.Loop[string] {
	r := &Reconciler{Cluster: store, Nodes: nodes, TopologyKey: topologyKey, Emit: func(event datastore.Event) {
		emit(event)
		event.Log(log.WithField("node", event.About.Name))
	}}
	l := loop.New(ctx, loop.Config[string]{
		Name: "nodewatchdog", Workers: workers, Reconcile: r.Reconcile, Routine: datastore.IsStale, Log: log,
	})
	r.Wake = l.Wake
	r.Watch(store.Builder, store)
	telemetry.MetricsFrom(ctx).ExportWatchdogs(func() telemetry.Watchdogs { return count(store) })
	return l
}

// Watch has the Reconciler woken by the changes that concern it. Its Wake must be set, and the Listers must not be filled yet.
func (r *Reconciler) Watch(snapshots *snapshot.Builder, stored settings.Source) {
	r.CachedSettings = settings.Watch(stored, func(_, _ *settings.Settings) {
		for _, w := range snapshots.CachedWatchdogs() {
			r.Wake(w.Name)
		}
	}).Get

	snapshots.Watchdogs.OnChange(func(change cache.Change[v1alpha1.NodeWatchdog]) {
		r.Wake(VotersKey)
		r.Wake(change.Either().Name)
	})
	if r.Nodes == nil {
		// All there is to do is to delete what is left from when watchdogs were on.
		return
	}
	snapshots.Nodes.OnChange(func(change cache.Change[cluster.Node]) {
		before, after := change.Old, change.New
		addedOrDeleted := before == nil || after == nil
		if addedOrDeleted || before.Ready != after.Ready || before.BootID != after.BootID || !maps.Equal(before.Labels, after.Labels) {
			r.Wake(VotersKey)
		}
		r.Wake(change.Either().Name)
	})
	snapshots.OnSnapshotChange(r.Wake)
	snapshots.OnRecordChange(r.Wake)
}

func count(store *datastore.Store) (counts telemetry.Watchdogs) {
	for _, w := range store.CachedWatchdogs() {
		switch node := store.CachedNode(w.Name); {
		case node == nil:
		case watchdog.Armed(w, node.BootID):
			counts.Armed++
		case w.Spec.Needed || w.Spec.Withheld:
			counts.NotArmed++
		default:
			counts.NotNeeded++
		}
	}
	return counts
}
