package snapshot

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
func (b *Builder) OnSnapshotChange(wake func(node string)) {
	forPods := func(pods []*cluster.Pod) {
		for _, pod := range pods {
			b.nodesConcernedWith(pod, wake)
		}
	}

	b.Pods.OnChange(func(change cache.Change[cluster.Pod]) {
		if AltersSnapshots(change) {
			change.Each(func(pod *cluster.Pod) { forPods(append(b.ControlledBy(pod.Namespace, pod.UID), pod)) })
		}
	})
	cache.AfterStart(b.Attachments, func(a *cluster.Attachment) { wake(a.Node) })
	cache.AfterStart(b.Claims, func(claim *cluster.Claim) {
		forPods(b.Pods.By(PodsByClaim, claim.Key()))
		if pv := b.Volumes.Get(claim.PersistentVolume); pv != nil {
			b.nodesHolding(pv, wake)
		}
	})
	cache.AfterStart(b.Volumes, func(pv *cluster.PersistentVolume) {
		forPods(b.CachedUsers(pv))
		b.nodesHolding(pv, wake)
	})
	b.OnAncestorChange(forPods)
	cache.AfterStart(b.Devices, func(d *v1alpha1.FenceDevice) { wake(d.Spec.NodeName) })
	b.wakeForWatchdogs(wake)
	cache.AfterStart(b.Addons.Fences, func(f *cluster.NetworkFence) { wake(f.Node) })

	everyNode := func() {
		for _, node := range b.CachedNodeNames() {
			wake(node)
		}
	}
	// While a cache was failing, any decision may have been held for that.
	b.source.OnMended(everyNode)
	cache.AfterStart(b.Drivers, func(*cluster.Driver) { everyNode() })
	b.OnClassChange(everyNode)
	cache.AfterStart(b.Addons.Classes, func(*cluster.FenceClass) { everyNode() })
	// Whether a node may be fenced depends on the other nodes, which could share an address with it, or be the control plane.
	everyOutage := func() {
		if b.anyFenceConfigured() {
			for _, node := range b.Records.Keys(OpenRecordsByNode) {
				wake(node)
			}
		}
	}
	cache.AfterStart(b.Addons.AddonsNodes, func(*csiaddons.AddonsNode) { everyOutage() })
	b.Nodes.OnChange(func(c cache.Change[cluster.Node]) {
		if c.Old == nil || c.New == nil || c.Old.Ready != c.New.Ready || !c.Old.SameAddresses(c.New) {
			everyOutage()
		}
	})
}

// AltersSnapshots is false for a pod that was there at the start, and for a change that no failover has to notice at once.
func AltersSnapshots(change cache.Change[cluster.Pod]) bool {
	if change.Old == nil || change.New == nil {
		return !change.Initial
	}
	// The first three fields matter only to requests and remounts. The other three only bear on whether
	// a pod would be replaced, which is checked periodically while a pod is held for that.
	before, after := change.Old, *change.New
	after.ContainerDigest, after.Gate, after.Run = before.ContainerDigest, before.Gate, before.Run
	after.Labels, after.Requests, after.Ready = before.Labels, before.Requests, before.Ready
	return !cache.SameButForVersion(before, &after)
}

// anyFenceConfigured reports whether there is a NetworkFenceClass, a FenceDevice, or a NodeWatchdog of a node with an open record.
func (b *Builder) anyFenceConfigured() bool {
	hasWatchdog := func(node string) bool { return b.Watchdogs.Get(node) != nil }
	return len(b.Addons.Classes.All()) > 0 ||
		len(b.Devices.Keys(DevicesByNode)) > 0 ||
		slices.ContainsFunc(b.Records.Keys(OpenRecordsByNode), hasWatchdog)
}

// OnRecordChange names the node of each NodeFailover that changes.
func (b *Builder) OnRecordChange(wake func(node string)) {
	cache.AfterStart(b.Records, func(record *v1alpha1.NodeFailover) { wake(record.Spec.NodeName) })
}

// nodesConcernedWith is the inverse of CachedSnapshot: it names the nodes whose Pods or
// Elsewhere may hold the pod.
func (b *Builder) nodesConcernedWith(pod *cluster.Pod, wake func(node string)) {
	if pod.Node != "" {
		wake(pod.Node)
	}
	for _, key := range claimKeys(pod) {
		if claim := b.Claims.Get(key); claim != nil {
			if pv := b.Volumes.Get(claim.PersistentVolume); pv != nil {
				b.nodesHolding(pv, wake)
			}
		}
	}
	for _, link := range podLinks(pod) {
		for _, record := range b.Records.By(RecordsByLink, link) {
			wake(record.Spec.NodeName)
		}
	}
}

func (b *Builder) nodesHolding(pv *cluster.PersistentVolume, wake func(node string)) {
	for _, node := range b.Nodes.By(NodesByVolume, string(pv.Volume.Name)) {
		wake(node.Name)
	}
	// pv itself is no longer in the cache if it has just been deleted.
	for _, sameStorage := range append(b.Volumes.By(VolumesByStorage, string(pv.Volume.Name)), pv) {
		for _, a := range b.Attachments.By(AttachmentsByVolume, sameStorage.Name) {
			wake(a.Node)
		}
	}
}

// wakeForWatchdogs names the node of each NodeWatchdog that changes, and the nodes whose leases a voter lists.
func (b *Builder) wakeForWatchdogs(wake func(node string)) {
	cache.AfterStart(b.Watchdogs, func(w *v1alpha1.NodeWatchdog) {
		wake(w.Name)
		listed := slices.Concat(w.Status.ExpiredLeases, w.Status.OverdueLeases)
		if len(listed) == 0 {
			return
		}
		for _, node := range b.Records.Keys(OpenRecordsByNode) {
			if r := b.Watchdogs.Get(node).LeaseRevocation(); r != nil && slices.Contains(listed, r.Lease) {
				wake(node)
			}
		}
	})
}

// OnAncestorChange passes on the pods that a change to an owner or a Namespace may concern.
func (b *Builder) OnAncestorChange(fn func([]*cluster.Pod)) {
	b.onOwnersRead = append(b.onOwnersRead, fn)
	cache.AfterStart(b.Namespaces, func(namespace *cluster.Ancestor) { fn(b.Pods.By(PodsByNamespace, namespace.Name)) })
	for _, owners := range b.Owners {
		cache.AfterStart(owners, func(owner *cluster.Ancestor) {
			if !owner.Annotated() {
				fn(b.ControlledBy(owner.Namespace, owner.UID))
			} else {
				// Its pods may be further down the chain.
				fn(b.Pods.By(PodsByNamespace, owner.Namespace))
			}
		})
	}
}

// OwnersWereRead passes on the pods whose owners of an operator's kind have been read again, which brings no event.
func (b *Builder) OwnersWereRead(pods []*cluster.Pod) {
	for _, fn := range b.onOwnersRead {
		fn(pods)
	}
}
