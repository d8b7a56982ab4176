package snapshot

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// CachedNodeNames lists every node that exists, or that a pod, attachment, record or fence names.
func (b *Builder) CachedNodeNames() []string {
	names := slices.Concat(
		b.Pods.Keys(PodsByNode),
		b.Attachments.Keys(AttachmentsByNode),
		b.Records.Keys(RecordsByNode),
		b.Addons.Fences.Keys(csiaddons.FencesByNode),
	)
	for _, node := range b.Nodes.All() {
		names = append(names, node.Name)
	}
	for _, device := range b.Devices.All() {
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
func (b *Builder) CachedNodeMarks(node string) NodeMarks {
	records := b.Records.By(RecordsByNode, node)
	marks := NodeMarks{Node: b.Nodes.Get(node), AnyRecord: len(records) > 0}
	// The attachments come last: an outage brings an event for each, and each would list them all.
	marks.Marked = marks.Node.Marked() || slices.ContainsFunc(records, (*v1alpha1.NodeFailover).Open) ||
		slices.ContainsFunc(b.Devices.By(DevicesByNode, node), (*v1alpha1.FenceDevice).OwesPowerOn) ||
		b.Watchdogs.Get(node).Revoked() || len(b.Addons.Fences.By(csiaddons.FencesByNode, node)) > 0 ||
		len(b.Attachments.By(HeldAttachmentsByNode, node)) > 0
	return marks
}

// CachedNodeSummaries has an entry for each of CachedNodeNames.
func (b *Builder) CachedNodeSummaries() []cluster.NodeSummary {
	var summaries []cluster.NodeSummary
	for _, name := range b.CachedNodeNames() {
		marks := b.CachedNodeMarks(name)
		summaries = append(summaries, cluster.NodeSummary{
			Name:     name,
			Node:     marks.Node,
			Lease:    b.CachedLease(name),
			Occupied: marks.Node == nil && b.CachedHasLivePods(name),
			Marked:   marks.Marked,
		})
	}
	return summaries
}

// CachedNode returns nil if there is no such Node.
func (b *Builder) CachedNode(name string) *cluster.Node { return b.Nodes.Get(name) }

// CachedLease returns nil if the node has none.
func (b *Builder) CachedLease(node string) *cluster.Lease {
	return b.Leases.Get(types.Key(corev1.NamespaceNodeLease, node))
}

// CachedHasLivePods reports whether any pod that has not finished is bound to the node.
func (b *Builder) CachedHasLivePods(node string) bool {
	return slices.ContainsFunc(b.Pods.By(PodsByNode, node), (*cluster.Pod).Live)
}

// CachedNodeInUse reports whether a live pod or an open record names the node.
func (b *Builder) CachedNodeInUse(node string) bool {
	return b.CachedHasLivePods(node) || b.CachedOpenRecord(node) != nil
}

// CachedAnythingLeftOn is CachedNodeInUse, but also true of a node that still has an attachment.
func (b *Builder) CachedAnythingLeftOn(node string) bool {
	return b.CachedNodeInUse(node) || len(b.Attachments.By(AttachmentsByNode, node)) > 0
}

// CachedOpenRecords returns the NodeFailovers that are being worked on, oldest first.
func (b *Builder) CachedOpenRecords() []*v1alpha1.NodeFailover {
	return OldestFirst(slices.DeleteFunc(b.Records.All(), func(r *v1alpha1.NodeFailover) bool { return !r.Open() }))
}

// CachedOpenRecord returns the node's NodeFailover that is being worked on, or nil.
func (b *Builder) CachedOpenRecord(node string) *v1alpha1.NodeFailover {
	if open := OldestFirst(b.Records.By(OpenRecordsByNode, node)); len(open) > 0 {
		return open[0]
	}
	return nil
}

// OldestFirst breaks ties by name, since creation times are kept to the second.
func OldestFirst[T metav1.Object](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

// CachedDevicesOf returns the FenceDevices that name the node.
func (b *Builder) CachedDevicesOf(node string) []*v1alpha1.FenceDevice {
	return DevicesByName(b.Devices.By(DevicesByNode, node))
}

// CachedWatchdog returns nil if the node has no NodeWatchdog.
func (b *Builder) CachedWatchdog(node string) *v1alpha1.NodeWatchdog { return b.Watchdogs.Get(node) }

// CachedWatchdogs returns every NodeWatchdog, in no order.
func (b *Builder) CachedWatchdogs() []*v1alpha1.NodeWatchdog { return b.Watchdogs.All() }

// CachedFenceClasses returns every NetworkFenceClass.
func (b *Builder) CachedFenceClasses() []*cluster.FenceClass {
	return cache.SortByName(b.Addons.Classes.All())
}

// CachedEarlyNamespaces names those that have chosen the trigger heartbeat-lost.
func (b *Builder) CachedEarlyNamespaces() []string { return b.Namespaces.Keys(EarlyNamespaces) }

// DevicesByName sorts the devices, and returns each once.
func DevicesByName(devices []*v1alpha1.FenceDevice) []*v1alpha1.FenceDevice {
	slices.SortFunc(devices, func(a, b *v1alpha1.FenceDevice) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(devices)
}

// ControlledBy returns the pods of a controller.
func (b *Builder) ControlledBy(namespace string, controller k8stypes.UID) []*cluster.Pod {
	return b.Pods.By(PodsByController, types.Key(namespace, string(controller)))
}

// CachedPodsWhere goes through every pod, and returns them in no order.
func (b *Builder) CachedPodsWhere(wanted func(*cluster.Pod) bool) []*cluster.Pod {
	return where(b.Pods.All(), wanted)
}

func where(pods []*cluster.Pod, wanted func(*cluster.Pod) bool) []*cluster.Pod {
	return slices.DeleteFunc(pods, func(pod *cluster.Pod) bool { return !wanted(pod) })
}
