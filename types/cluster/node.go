package cluster

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
)

// Node is a trimmed Node.
type Node struct {
	Meta
	Labels map[string]string
	BootID string
	// SystemUUID is the machine's, as its firmware gives it.
	SystemUUID string
	// ProviderID is its name on its platform, if it has one.
	ProviderID string
	// Ready is empty until the kubelet first reports.
	Ready corev1.ConditionStatus
	// ReadyChanged and StatusHeartbeat may come from the node's clock: compare them only for equality.
	ReadyChanged    time.Time
	StatusHeartbeat time.Time
	// Kubelet is the first address at which the kubelet listens, if the node has said so.
	Kubelet   netip.AddrPort
	Addresses []netip.Addr
	Sources   Sources
	Windows   bool
	// Maintenance is the annotation that marks the node's absence as planned, if any.
	Maintenance string
	// MaintenanceWindow is zero unless that annotation was set by `unmoor maintenance`.
	MaintenanceWindow types.MaintenanceWindow
	// WorkCondition is a condition by which an administrator says that the node is being worked on, if any.
	WorkCondition corev1.NodeConditionType
	// ShuttingDown is true while the node says so. Kubernetes overwrites that once the kubelet is silent.
	ShuttingDown bool
	// LabelsEtcd is true if the node's distribution labels every node on which it runs etcd, as k3s and RKE2 do.
	LabelsEtcd    bool
	Unschedulable bool
	// CordonedByUs is true if the Node has CordonedAnnotation.
	CordonedByUs bool
	Taints       []corev1.Taint
	// TaintsWritten is a time of the API server's by which the taints were as they are, or zero if unknown.
	TaintsWritten   time.Time
	Allocatable     Resources
	VolumesInUse    []VolumeName
	VolumesAttached []VolumeName
	// Remounting holds the volumes in RemountingAnnotation.
	Remounting []VolumeName
}

// IsReady is false for a nil Node.
func (n *Node) IsReady() bool { return n != nil && n.Ready == corev1.ConditionTrue }

// IsControlPlane goes by the labels that installers set.
func (n *Node) IsControlPlane() bool {
	return n.hasRole("control-plane") || n.hasRole("master") || n.hasRole("controlplane")
}

// IsLabelledEtcd reports whether the node has that role. Many installers run etcd on the control plane and do not say so.
func (n *Node) IsLabelledEtcd() bool { return n.hasRole("etcd") }

// IsServer reports whether the node may run the API server or etcd.
func (n *Node) IsServer() bool { return n.IsControlPlane() || n.IsLabelledEtcd() }

func (n *Node) hasRole(role string) bool {
	_, labelled := n.Labels["node-role.kubernetes.io/"+role]
	return labelled
}

// Taint returns the first taint with the key, or nil. It is nil for a nil Node.
func (n *Node) Taint(key string) *corev1.Taint {
	if n == nil {
		return nil
	}
	if i := slices.IndexFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == key }); i >= 0 {
		return &n.Taints[i]
	}
	return nil
}

// HasTaint is false for a nil Node.
func (n *Node) HasTaint(key string) bool { return n.Taint(key) != nil }

// TaintsWithout returns a copy of the taints that have another key.
func (n *Node) TaintsWithout(keys ...string) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
}

// CordonedByOthers reports whether someone other than unmoor has cordoned the node.
func (n *Node) CordonedByOthers() bool { return n != nil && n.Unschedulable && !n.CordonedByUs }

// Marked reports whether the node has one of our taints, or our cordon. It is false for a nil Node.
func (n *Node) Marked() bool {
	return n != nil && (n.CordonedByUs || n.HasTaint(types.FailedOverTaint) || n.HasTaint(types.AutoscalerTaint))
}

// TakesPods reports whether a pod with no tolerations could be scheduled on the node.
func (n *Node) TakesPods() bool {
	keepsPodsAway := func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	return n.IsReady() && !n.Unschedulable && !slices.ContainsFunc(n.Taints, keepsPodsAway)
}

// Uses reports whether the node's status lists the volume as in use. It is false for a nil Node.
func (n *Node) Uses(volume VolumeName) bool {
	return n != nil && slices.Contains(n.VolumesInUse, volume)
}

// KubeletAddresses returns the kubelet's port at each of the node's addresses.
func (n *Node) KubeletAddresses() []netip.AddrPort {
	if n == nil || !n.Kubelet.IsValid() {
		return nil
	}
	all := []netip.AddrPort{n.Kubelet}
	for _, address := range n.Addresses {
		if at := netip.AddrPortFrom(address, n.Kubelet.Port()); !slices.Contains(all, at) {
			all = append(all, at)
		}
	}
	return all
}

// SameMachine reports whether two versions of a Node name their machine alike. It is false if either is nil.
func (n *Node) SameMachine(other *Node) bool {
	return n != nil && other != nil && n.SystemUUID == other.SystemUUID && n.ProviderID == other.ProviderID
}

// SameAddresses reports whether two versions of a Node show the same addresses, in the same way.
func (n *Node) SameAddresses(other *Node) bool {
	sameSources := slices.Equal(n.Sources.Addresses, other.Sources.Addresses) && n.Sources.Declared == other.Sources.Declared
	return sameSources && slices.Equal(n.Addresses, other.Addresses)
}
