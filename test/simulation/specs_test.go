package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/controller/nodewatchdog"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has a manager's dealings with NodeWatchdogs, and wires the real loop that writes their specs as nodewatchdog.New does.

func (m *manager) startSpecLoop() {
	r := &nodewatchdog.Reconciler{
		Cluster:        store{m},
		Nodes:          labels.Everything(),
		CachedSettings: func() settings.Settings { return m.settings },
		Wake:           m.wakeSpec,
	}
	r.TopologyKey, r.Emit = rackLabel, func(datastore.Event) {}
	m.cache.watchdogs = newWatch(&m.process, m.watchdogs, func(before, after *v1alpha1.NodeWatchdog) {
		m.wakeSpec(nodewatchdog.VotersKey)
		m.watchdogChanged(before)
		m.watchdogChanged(after)
	})
	m.specs = map[string]*work{}
	for _, key := range append([]string{nodewatchdog.VotersKey}, m.names...) {
		m.specs[key] = m.newWork(key, func(ctx context.Context, key string) (time.Duration, error) {
			// The loop sets no deadline of its own, so this is the API server's.
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			return r.Reconcile(ctx, key)
		})
		m.wakeSpec(key)
	}
}

func (m *manager) wakeSpec(key string) {
	if m.specs != nil {
		m.specs[key].wake()
	}
}

func (m *manager) wakeSpecsForNode(before, after *cluster.Node) {
	if before == nil || after == nil || before.Ready != after.Ready || before.BootID != after.BootID ||
		!maps.Equal(before.Labels, after.Labels) {
		m.wakeSpec(nodewatchdog.VotersKey)
	}
	m.wakeSpec(cmp.Or(after, before).Name)
}

func (m *manager) watchdogChanged(w *v1alpha1.NodeWatchdog) {
	if w == nil {
		return
	}
	m.snapshotChanged(w.Name)
	for _, other := range m.cache.watchdogs.all {
		listed := slices.Concat(w.Status.ExpiredLeases, w.Status.OverdueLeases)
		if r := other.LeaseRevocation(); r != nil && slices.Contains(listed, r.Lease) {
			m.snapshotChanged(other.Name)
		}
	}
}

func (m *manager) cachedWatchdog(node string) *v1alpha1.NodeWatchdog {
	if m.cache.watchdogs == nil {
		return nil
	}
	return m.cache.watchdogs.get(node)
}

func (m *manager) cachedVoters(w *v1alpha1.NodeWatchdog) []*v1alpha1.NodeWatchdog {
	if w == nil || w.Status.Lease == nil {
		return nil
	}
	return m.cache.watchdogs.where(func(other *v1alpha1.NodeWatchdog) bool {
		return slices.ContainsFunc(w.Status.Lease.Voters, func(v v1alpha1.Voter) bool { return v.NodeName == other.Name })
	})
}

func (c store) CachedNode(name string) *cluster.Node { return c.cache.nodes.get(name) }
func (c store) CachedPodsOn(node string) []cluster.Workload {
	return c.podsOn(node, c.cache.pods.table)
}
func (c store) CachedWatchdog(node string) *v1alpha1.NodeWatchdog { return c.cachedWatchdog(node) }
func (c store) CachedWatchdogs() []*v1alpha1.NodeWatchdog         { return c.cache.watchdogs.all }

func (c store) CachedNodeInUse(name string) bool {
	return slices.ContainsFunc(c.cache.pods.all, func(p *cluster.Pod) bool { return p.Node == name && p.Live() }) ||
		slices.ContainsFunc(recordsOf(name, c.cache.records.table), (*v1alpha1.NodeFailover).Open)
}

func (c store) CachedOpenRecord(node string) *v1alpha1.NodeFailover {
	return (&cluster.Snapshot{Records: recordsOf(node, c.cache.records.table)}).OpenRecord()
}

func (c store) LiveRecords(ctx context.Context, node string) (records []*v1alpha1.NodeFailover, err error) {
	err = c.ask(ctx, "list the records of "+node, nil, func(*request) error {
		records = recordsOf(node, c.records.table)
		return nil
	})
	return records, err
}

func versionOf(meta metav1.ObjectMeta) cluster.Meta {
	return cluster.Meta{UID: meta.UID, ResourceVersion: meta.ResourceVersion}
}

func (c store) CreateWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error {
	real := func(to *datastore.Client) error { return to.CreateWatchdog(ctx, w) }
	return c.ask(ctx, "create NodeWatchdog "+w.Name, real, func(*request) error {
		if c.watchdogs.get(w.Name) != nil {
			return errExists
		}
		c.watchdogs.put(v1alpha1.NodeWatchdog{Spec: w.Spec, ObjectMeta: metav1.ObjectMeta{
			Name: w.Name, UID: c.newMeta("").UID, CreationTimestamp: metav1.NewTime(c.wall().Truncate(time.Second)),
		}})
		return nil
	})
}

func (c store) writeWatchdog(
	ctx context.Context, verb string, w *v1alpha1.NodeWatchdog,
	real func(*datastore.Client) error, effect func(*request, *v1alpha1.NodeWatchdog),
) error {
	meta := func(w *v1alpha1.NodeWatchdog) cluster.Meta { return versionOf(w.ObjectMeta) }
	return errorOf(change(ctx, c, verb+" NodeWatchdog "+w.Name, c.watchdogs, w, meta, real,
		func(r *request, stored *v1alpha1.NodeWatchdog) *v1alpha1.NodeWatchdog {
			effect(r, stored)
			return stored
		}))
}

func (c store) SaveWatchdogSpec(ctx context.Context, w *v1alpha1.NodeWatchdog) error {
	real := func(to *datastore.Client) error {
		return to.SaveWatchdogSpec(ctx, &v1alpha1.NodeWatchdog{ObjectMeta: w.ObjectMeta})
	}
	return c.writeWatchdog(ctx, "save", w, real, func(r *request, stored *v1alpha1.NodeWatchdog) {
		revokes := w.Revoked() && !stored.Revoked()
		if revokes {
			c.raceRevocation(w.Name)
		}
		saved := c.watchdogs.update(stored, func(stored *v1alpha1.NodeWatchdog) { stored.Spec = w.Spec })
		c.note("  %s", watchdogSummary{saved})
		c.countIf(revocationWithdrawn, stored.Revoked() && !saved.Revoked())
		if revokes {
			c.checkRevocation(r, saved)
		}
	})
}

func (c store) DeleteWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error {
	return c.writeWatchdog(ctx, "delete", w, func(to *datastore.Client) error { return to.DeleteWatchdog(ctx, w) },
		func(_ *request, stored *v1alpha1.NodeWatchdog) { c.watchdogs.remove(stored) })
}

// watchdogSummary is a NodeWatchdog in one line of a trace.
type watchdogSummary struct{ *v1alpha1.NodeWatchdog }

func (w watchdogSummary) String() string {
	voters := func(terms v1alpha1.LeaseTerms) (names []string) {
		for _, v := range terms.Voters {
			names = append(names, fmt.Sprintf("%s:%.4s", v.NodeName, v.Key))
		}
		return names
	}
	text := fmt.Sprintf("needed=%t voters=%v; %s boot=%s expired=%.4s",
		w.Spec.Needed, voters(w.Spec.LeaseTerms), w.Status.State, w.Status.BootID, w.Status.ExpiredLeases)
	if l := w.Status.Lease; l != nil {
		text += fmt.Sprintf(" lease=%.4s%v revoked=%t", l.Key, voters(l.LeaseTerms), w.Revoked())
	}
	return text + " " + w.Status.Message
}
