package types

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The types in this file are Kubernetes objects trimmed to what decisions read. The
// caches hold nothing else, and an update is passed on exactly when its trimmed form
// changes, so a decision cannot read a field whose change would go unnoticed.
// They are shared between goroutines and must not be modified.

// Meta identifies one version of one object.
type Meta struct {
	Namespace       string
	Name            string
	UID             k8stypes.UID
	ResourceVersion string
}

// GetObjectMeta lets client-go's caches key a trimmed object.
func (m *Meta) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion}
}

// ClearVersion prepares a copy for comparison with another version.
func (m *Meta) ClearVersion() { m.ResourceVersion = "" }

// Names returns the parts of the Key, for sorting without joining them.
func (m *Meta) Names() (namespace, name string) { return m.Namespace, m.Name }

// Key is "namespace/name", or the name of a cluster-scoped object.
func (m *Meta) Key() string { return Key(m.Namespace, m.Name) }

// Key is "namespace/name", or the name alone without a namespace.
func Key(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// Node is a trimmed Node.
type Node struct {
	Meta
	BootID string
	// Ready is empty until the kubelet first reports.
	Ready corev1.ConditionStatus
	// ReadyChanged and StatusHeartbeat may come from the node's clock: compare them only for equality.
	ReadyChanged    time.Time
	StatusHeartbeat time.Time
	// Kubelet is where the kubelet listens, if the node has said so.
	Kubelet   netip.AddrPort
	Addresses []netip.Addr
	// Maintenance is the annotation that marks the node's absence as planned, if any.
	Maintenance     string
	Taints          []corev1.Taint
	VolumesInUse    []VolumeName
	VolumesAttached []VolumeName
}

// IsReady is false for a nil Node.
func (n *Node) IsReady() bool { return n != nil && n.Ready == corev1.ConditionTrue }

// HasTaint is false for a nil Node.
func (n *Node) HasTaint(key string) bool {
	return n != nil && slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// Uses reports whether the node's status lists the volume as in use. It is false for a nil Node.
func (n *Node) Uses(volume VolumeName) bool {
	return n != nil && slices.Contains(n.VolumesInUse, volume)
}

// OffTaints returns the taints that say that the machine is off.
func (n *Node) OffTaints() []corev1.Taint {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		return t.Key != OutOfServiceTaint && t.Key != CloudShutdownTaint
	})
}

// Lease is a node's trimmed heartbeat Lease.
type Lease struct {
	Meta
	// Renewed comes from the node's clock: compare it only for equality.
	Renewed time.Time
	// Written is the last write by the API server's clock, to the second, or zero if unknown.
	Written  time.Time
	Duration time.Duration
}

// Consent is what a pod's annotations say about deleting it.
type Consent uint8

// The kinds of consent.
const (
	ConsentUnset Consent = iota
	ConsentGiven
	ConsentRefused
	ConsentUnclear
)

// Pod is a trimmed Pod.
type Pod struct {
	Meta
	Node       string
	Created    time.Time
	Controller *v1alpha1.Owner
	Phase      corev1.PodPhase
	Deletion   *Deletion
	Claims     []ClaimUse
	Eviction   Eviction
	// Inline holds the network volumes that are written into the pod's spec.
	Inline []Mount
	// Run is nil unless the pod runs and has a claim. It matters only to remounts.
	Run *Run
	// ContainerDigest changes with the containers' statuses. It and Gate matter only to requests.
	ContainerDigest uint64
	Gate            Gate
	Consent         Consent
	Mirror          bool
	// Started is false only if no container has ever been reported to run.
	Started bool
	// WantsVolumes is false once Kubernetes would no longer attach volumes for the pod.
	WantsVolumes bool
}

// Live is false once the pod has reached a final phase.
func (p *Pod) Live() bool { return p.Phase != corev1.PodFailed && p.Phase != corev1.PodSucceeded }

// Deletion describes a Terminating pod. Its times are the API server's.
type Deletion struct {
	Requested  time.Time
	Deadline   time.Time
	Finalizers []string
}

// Forced reports whether the pod was deleted with no grace period. It is false for nil.
func (d *Deletion) Forced() bool { return d != nil && d.Deadline.Equal(d.Requested) }

// ClaimUse is a pod's reference to a claim in its namespace.
type ClaimUse struct {
	Name      string
	ReadOnly  bool
	Ephemeral bool
	// Mounted is false if no container uses the volume. The kubelet then does not wait for it.
	Mounted bool
}

// Claim is a trimmed PersistentVolumeClaim.
type Claim struct {
	Meta
	PersistentVolume string
	// Remount is nil unless the claim has RemountRequestedAnnotation.
	Remount *RemountRequest
}

// PersistentVolume is a trimmed PersistentVolume.
type PersistentVolume struct {
	Meta
	Bound  bool
	Volume Volume
}

// Driver is a trimmed CSIDriver.
type Driver struct {
	Meta
	Created     time.Time
	SkipsAttach bool
}

// Attachment is a trimmed VolumeAttachment.
type Attachment struct {
	Meta
	Node             string
	PersistentVolume string
	Created          time.Time
	DetachError      string
	Attached         bool
	Deleting         bool
	// Held is true while it has HoldFinalizer.
	Held bool
	// AttacherFinalizer is true while it has the finalizer of its driver's attacher.
	AttacherFinalizer bool
}

// Intermediary is a trimmed ReplicaSet or Job: a controller that often has one of its own.
type Intermediary struct {
	Meta
	Controller *v1alpha1.Owner
}
