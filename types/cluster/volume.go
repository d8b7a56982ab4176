package cluster

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types/profile"
)

// VolumeName identifies a piece of storage, however many PersistentVolumes point at it.
// For a volume that Kubernetes attaches, it is the name in a Node's status.volumesInUse.
type VolumeName = corev1.UniqueVolumeName

// Volume is storage that outlives the pods that use it.
type Volume struct {
	Name VolumeName
	// Driver is the CSI driver, or the type of an in-tree volume that has none.
	Driver string
	// Handle is the CSI volume handle, if there is one.
	Handle string
	// PersistentVolume is empty for an inline volume.
	PersistentVolume string
	// Confined lists the node labels that every node able to use the volume must have.
	Confined []Label
	// Affinity is nil if any node can use the volume.
	Affinity *corev1.NodeSelector
	// Profile is empty if no built-in profile fits the volume.
	Profile profile.Name
	// Class is zero if the volume names no StorageClass.
	Class StorageClass
	// SharedFileSystem is true if the volume is known to be one, whatever its access modes.
	SharedFileSystem bool
	// ReadOnly is true if the PersistentVolume rules out writes by anyone.
	ReadOnly bool
	// MultiNode is true if the access modes allow several nodes.
	MultiNode bool
}

// StorageClass is what a volume's class says about fencing, and about where new volumes are made.
type StorageClass struct {
	Name string
	// Fencing is the text of FencingAnnotation, or empty. A cached PersistentVolume does not have it.
	Fencing string
	// Topology is nil if a new volume can be made for any node.
	Topology *corev1.NodeSelector
	// Deleted is true if the class is gone, and Fencing is what it last said.
	Deleted bool
	// Unknown is true while StorageClasses cannot be watched.
	Unknown bool
}

// Label is one node label.
type Label struct{ Key, Value string }

// AttachmentName is the name that Kubernetes gives the volume's VolumeAttachment on a
// node. It is empty for a volume that is not served by CSI.
func (v Volume) AttachmentName(node string) string {
	if v.Handle == "" {
		return ""
	}
	return fmt.Sprintf("csi-%x", sha256.Sum256([]byte(v.Handle+v.Driver+node)))
}

// String names the volume as an administrator knows it.
func (v Volume) String() string {
	if v.PersistentVolume != "" {
		return v.PersistentVolume
	}
	return string(v.Name)
}

// Mount is one pod's use of a volume.
type Mount struct {
	Volume
	// SourceReadOnly is true if this pod's volume source is read-only.
	SourceReadOnly bool
	// SkipsAttach is true if the CSIDriver says that it needs no attachment.
	SkipsAttach bool
	// Ephemeral is true if the claim is the pod's own, so that a replacement gets another.
	Ephemeral bool
}

// Attachable reports whether Kubernetes attaches the volume to a node before it is mounted there.
func (m Mount) Attachable() bool {
	return !m.SkipsAttach && (m.Handle != "" || m.Driver == "iscsi" || m.Driver == "fc" || m.Driver == "flexVolume")
}

// NodeNameField is the Key of a Label that stands for the node's name.
const NodeNameField = "metadata.name"
