package simulation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file says when a node is reconciled: after an event that concerns it, at the
// deadline that its last pass returned, and after an error. Nothing polls.

func (m *manager) startWatches() {
	m.cache = caches{
		nodes: newWatch(&m.process, m.nodes, m.nodeChanged),
		leases: newWatch(&m.process, m.leases, func(before, after *cluster.Lease) {
			m.tracker.SeeLease(after, m.wall())
			m.wakeIfUnhealthy(cmp.Or(after, before).Name)
		}),
		pods: newWatch(&m.process, m.pods, func(before, after *cluster.Pod) { m.podChanged(before); m.podChanged(after) }),
		attachments: newWatch(&m.process, m.attachments, func(before, after *cluster.Attachment) {
			m.snapshotChanged(cmp.Or(after, before).Node)
		}),
		fences: newWatch(&m.process, m.fences, func(before, after *cluster.NetworkFence) {
			m.snapshotChanged(cmp.Or(after, before).Node)
		}),
		records: newWatch(&m.process, m.records, func(before, after *v1alpha1.NodeFailover) {
			node := cmp.Or(after, before).Spec.NodeName
			m.tracker.PodsChanged(node)
			m.wake(node)
			m.wakeSpec(node)
		}),
	}
	newWatch(&m.process, m.configs, func(_, c *config) {
		m.settings = settings.Load(c.stored())
		for _, node := range m.names {
			m.tracker.PodsChanged(node)
			m.wakeSpec(node)
		}
		m.wakeAll()
	})
	for _, node := range m.nodes.all {
		m.tracker.SeeNode(node.Name, node, m.wall())
	}
	for _, lease := range m.leases.all {
		m.tracker.SeeLease(lease, m.wall())
	}
}

func (m *manager) nodeChanged(before, after *cluster.Node) {
	name := cmp.Or(after, before).Name
	if after == nil {
		m.tracker.SeeNode(name, before, m.wall())
	}
	m.tracker.SeeNode(name, after, m.wall())
	m.wakeIfUnhealthy(name)
	m.wakeIfBrakeMoved()
	m.wakeSpecsForNode(before, after)
}

func (m *manager) podChanged(pod *cluster.Pod) {
	for _, node := range m.names {
		if pod != nil && (pod.Node == node || m.bearsOn(pod, node, m.cache.nodes.get(node), m.cache.attachments.all, m.cache.records.all)) {
			m.snapshotChanged(node)
		}
	}
}

func (m *manager) snapshotChanged(node string) {
	m.tracker.PodsChanged(node)
	m.wakeIfUnhealthy(node)
	m.wakeSpec(node)
}

func (m *manager) unhealthyOrMarked(name string) bool {
	node := m.cache.nodes.get(name)
	return !node.IsReady() || node.HasTaint(types.FailedOverTaint) || m.tracker.Suspected(name) || m.cachedWatchdog(name).Revoked() ||
		m.deviceOf(name) != nil && m.deviceOf(name).object.OwesPowerOn() ||
		slices.ContainsFunc(m.cache.attachments.all, func(a *cluster.Attachment) bool { return a.Held && a.Node == name }) ||
		slices.ContainsFunc(m.cache.fences.all, func(f *cluster.NetworkFence) bool { return f.Node == name }) ||
		slices.ContainsFunc(m.cache.records.all, func(r *v1alpha1.NodeFailover) bool { return r.Open() && r.Spec.NodeName == name })
}

func (m *manager) wakeIfUnhealthy(node string) {
	if m.unhealthyOrMarked(node) {
		m.wake(node)
	}
}

func (m *manager) wakeAll() {
	for _, node := range m.names {
		m.wakeIfUnhealthy(node)
	}
}

func (m *manager) wakeIfBrakeMoved() {
	if _, moved := m.tracker.OverLimit(m.wall()); moved {
		m.wakeAll()
	}
}

func (m *manager) wake(node string) { m.queue[node].wake() }

// newWork gives a node its place in the queue of one of the manager's loops.
func (m *manager) newWork(node string, reconcile func(context.Context, string) (time.Duration, error)) *work {
	item := &work{process: &m.process, active: &m.leading}
	item.start = func() {
		p := &pass{node: node, work: item}
		m.resume(p, func() {
			go func() {
				p.next, p.err = reconcile(context.WithValue(context.Background(), passKey{}, p), node)
				p.over = true
			}()
		})
	}
	return item
}
