// Package maintenance is the loop that ends a node's maintenance when its time is up. All others can then go by the annotation alone.
package maintenance

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Expired is the reason of the Event.
const Expired = "MaintenanceExpired"

// New wires the loop to a store that has not been started.
func New(ctx context.Context, store *datastore.Store, emit func(datastore.Event), log logrus.FieldLogger) *loop.Loop[string] {
	// The cache will do, since the write is refused if the Node has changed.
	reconcile := func(ctx context.Context, name string) (time.Duration, error) {
		node := store.CachedNode(name)
		if node == nil || node.MaintenanceWindow.Until.IsZero() {
			return 0, nil
		}
		if left := node.MaintenanceWindow.Until.Sub(store.Now().Server); left > 0 {
			return left, nil
		}
		if err := store.EndMaintenance(ctx, node); err != nil {
			return 0, err
		}
		event := datastore.Event{
			About:  corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: node.UID},
			Reason: Expired, Action: "Maintenance", Message: "The node's maintenance is over, so its pods can fail over again.",
		}
		emit(event)
		event.Log(log.WithField("node", name))
		return 0, nil
	}
	l := loop.New(ctx, loop.Config[string]{Name: "maintenance", Workers: 1, Reconcile: reconcile, Routine: datastore.IsStale, Log: log})
	store.Nodes.OnChange(func(change cache.Change[cluster.Node]) {
		if node := change.New; node != nil && !node.MaintenanceWindow.Until.IsZero() {
			l.Wake(node.Name)
		}
	})
	return l
}
