package datastore

import (
	"slices"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// OnSnapshotChange names each node whose snapshot a change may have altered. Nodes, Leases
// and records have functions of their own, and what was there at the start is left to
// CachedNodeNames.
func (s *Store) OnSnapshotChange(wake func(node string)) {
	forPods := func(pods []*cluster.Pod) {
		for _, pod := range pods {
			s.nodesConcernedWith(pod, wake)
		}
	}

	afterStart(s.pods, func(pod *cluster.Pod) { forPods(append(s.pods.By(byController, string(pod.UID)), pod)) })
	afterStart(s.attachments, func(a *cluster.Attachment) { wake(a.Node) })
	afterStart(s.claims, func(claim *cluster.Claim) {
		forPods(s.pods.By(byClaim, claim.Key()))
		if pv := s.volumes.Get(claim.PersistentVolume); pv != nil {
			s.nodesHolding(pv, wake)
		}
	})
	afterStart(s.volumes, func(pv *cluster.PersistentVolume) {
		forPods(s.cachedUsers(pv))
		s.nodesHolding(pv, wake)
	})
	s.onAncestorChange(forPods)
	afterStart(s.devices, func(d *v1alpha1.FenceDevice) { wake(d.Spec.NodeName) })
	s.wakeForWatchdogs(wake)
	afterStart(s.addons.Fences, func(f *cluster.NetworkFence) { wake(f.Node) })

	everyNode := func() {
		for _, node := range s.CachedNodeNames() {
			wake(node)
		}
	}
	// While a cache was failing, any decision may have been held for that.
	s.OnMended(everyNode)
	afterStart(s.drivers, func(*cluster.Driver) { everyNode() })
	s.onClassChange(everyNode)
	afterStart(s.addons.Classes, func(*cluster.FenceClass) { everyNode() })
	// Whether a node may be fenced depends on the other nodes, which could share an address with it, or be the control plane.
	everyOutage := func() {
		if s.anyFenceConfigured() {
			for _, node := range s.records.Keys(byOpenNode) {
				wake(node)
			}
		}
	}
	afterStart(s.addons.AddonsNodes, func(*csiaddons.AddonsNode) { everyOutage() })
	s.nodes.OnChange(func(c cache.Change[cluster.Node]) {
		if c.Old == nil || c.New == nil || c.Old.Ready != c.New.Ready || !c.Old.SameAddresses(c.New) {
			everyOutage()
		}
	})
}

// anyFenceConfigured reports whether there is a NetworkFenceClass, a FenceDevice, or a NodeWatchdog of a node with an open record.
func (s *Store) anyFenceConfigured() bool {
	hasWatchdog := func(node string) bool { return s.watchdogs.Get(node) != nil }
	return len(s.addons.Classes.All()) > 0 ||
		len(s.devices.Keys(cache.ByNode)) > 0 ||
		slices.ContainsFunc(s.records.Keys(byOpenNode), hasWatchdog)
}

// OnRecordChange names the node of each NodeFailover that changes.
func (s *Store) OnRecordChange(wake func(node string)) {
	afterStart(s.records, func(record *v1alpha1.NodeFailover) { wake(record.Spec.NodeName) })
}

func afterStart[T any](w interface{ OnChange(func(cache.Change[T])) }, fn func(*T)) {
	w.OnChange(func(change cache.Change[T]) {
		if !change.Initial {
			change.Each(fn)
		}
	})
}

// nodesConcernedWith is the inverse of CachedSnapshot: it names the nodes whose Pods or
// Elsewhere may hold the pod.
func (s *Store) nodesConcernedWith(pod *cluster.Pod, wake func(node string)) {
	if pod.Node != "" {
		wake(pod.Node)
	}
	for _, key := range claimKeys(pod) {
		if claim := s.claims.Get(key); claim != nil {
			if pv := s.volumes.Get(claim.PersistentVolume); pv != nil {
				s.nodesHolding(pv, wake)
			}
		}
	}
	for _, link := range podLinks(pod) {
		for _, record := range s.records.By(byLink, link) {
			wake(record.Spec.NodeName)
		}
	}
}

func (s *Store) nodesHolding(pv *cluster.PersistentVolume, wake func(node string)) {
	for _, node := range s.nodes.By(byVolume, string(pv.Volume.Name)) {
		wake(node.Name)
	}
	// pv itself is no longer in the cache if it has just been deleted.
	for _, sameStorage := range append(s.volumes.By(byVolume, string(pv.Volume.Name)), pv) {
		for _, a := range s.attachments.By(byPersistentVolume, sameStorage.Name) {
			wake(a.Node)
		}
	}
}

// CachedNodeNames lists every node that exists, or that a pod, attachment, record or fence names.
func (s *Store) CachedNodeNames() []string {
	names := slices.Concat(
		s.nodes.Names(),
		s.pods.Keys(cache.ByNode),
		s.attachments.Keys(cache.ByNode),
		s.records.Keys(cache.ByNode),
		s.addons.Fences.Keys(cache.ByNode),
	)
	for _, device := range s.devices.All() {
		if device.OwesPowerOn() {
			names = append(names, device.Spec.NodeName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NodeMarks is a quick look at a node, for telling whether a full snapshot is worth taking.
type NodeMarks struct {
	// Node is nil if there is none.
	Node *cluster.Node
	// Marked is true if unmoor has, or may be about to put, a mark on the node.
	Marked    bool
	AnyRecord bool
}

// CachedNodeMarks returns the NodeMarks of a node.
func (s *Store) CachedNodeMarks(node string) NodeMarks {
	records := s.records.By(cache.ByNode, node)
	marks := NodeMarks{Node: s.nodes.Get(node), AnyRecord: len(records) > 0}
	// The attachments come last: an outage brings an event for each, and each would list them all.
	marks.Marked = marks.Node.Marked() || slices.ContainsFunc(records, (*v1alpha1.NodeFailover).Open) ||
		slices.ContainsFunc(s.devices.By(cache.ByNode, node), (*v1alpha1.FenceDevice).OwesPowerOn) ||
		s.watchdogs.Get(node).Revoked() || len(s.addons.Fences.By(cache.ByNode, node)) > 0 || len(s.attachments.By(byHoldingNode, node)) > 0
	return marks
}
