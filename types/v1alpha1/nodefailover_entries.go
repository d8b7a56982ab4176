package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/reason"
)

// Proof says why the old node can no longer write to a volume.
type Proof string

// The proofs.
const (
	// ProofDetach means that the driver confirmed a detach that revokes access.
	ProofDetach Proof = "Detach"
	// ProofNetworkFence means that the storage system refuses the node's addresses.
	ProofNetworkFence Proof = "NetworkFence"
	// ProofNodeOff means that the machine is known to be off.
	ProofNodeOff Proof = "NodeOff"
	// ProofWatchdog means that the machine's own watchdog has reset it.
	ProofWatchdog Proof = "Watchdog"
	// ProofAccepted means that the method is none: the administrator accepts two writers.
	ProofAccepted Proof = "Accepted"
	// ProofForcedAttach means that the platform takes the disk from the old machine when it attaches it to another.
	ProofForcedAttach Proof = "ForcedAttach"
	// ProofReadOnly means that the node never had write access.
	ProofReadOnly Proof = "ReadOnly"
	// ProofNodeLocal means that no other node can ever use the volume.
	ProofNodeLocal Proof = "NodeLocal"
	// ProofNeverMounted means that the kubelet never mounted the volume, and now cannot.
	ProofNeverMounted Proof = "NeverMounted"
	// ProofUnmounted means that the node's own kubelet unmounted the volume.
	ProofUnmounted Proof = "Unmounted"
)

// RestsOnOff reports a proof that holds only while the machine gives no sign of life.
func (p Proof) RestsOnOff() bool { return p == ProofNodeOff || p == ProofWatchdog }

// Owner names a controller.
type Owner struct {
	// Group is the API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`
	// Kind is the controller's kind.
	Kind string `json:"kind"`
	// Name is the controller's name.
	Name string `json:"name"`
	// UID is the controller's UID.
	UID types.UID `json:"uid"`
}

// PodRecord is what was decided for one pod, and when each step was taken.
type PodRecord struct {
	// Namespace is the pod's namespace.
	Namespace string `json:"namespace"`
	// Name is the pod's name.
	Name string `json:"name"`
	// UID tells the pod from a replacement with the same name.
	UID types.UID `json:"uid"`
	// Owner is the pod's controller.
	// +optional
	Owner *Owner `json:"owner,omitempty"`
	// Role is set for a pod that other pods' failovers may need: attacher, csi-addons, or the API group of an operator.
	// +optional
	Role Role `json:"role,omitempty"`
	// This is true for a pod elsewhere that waits for volumes left on the node by a pod
	// that is already gone. Such a pod is never deleted.
	// +optional
	WaitsElsewhere bool `json:"waiter,omitempty"`
	// Returns counts the pods before this one that were released in this outage, only for
	// their replacement to land on the same node.
	// +optional
	Returns int32 `json:"returns,omitempty"`

	// Claims names the claims that a replacement would use too.
	// +optional
	// +listType=atomic
	Claims []string `json:"claims,omitempty"`
	// Volumes names the pod's volumes that outlive it.
	// +optional
	// +listType=atomic
	Volumes []corev1.UniqueVolumeName `json:"volumes,omitempty"`
	// Proofs lists the kinds of proof on which the pod's volumes were given up.
	// +optional
	// +listType=atomic
	Proofs []Proof `json:"proofs,omitempty"`
	// Reason says in one word why the pod is, or is not, moving.
	Reason reason.Reason `json:"reason"`
	// Message gives the particulars, and what to do about them.
	// +optional
	Message string `json:"message,omitempty"`
	// Remedies holds, apart, what the end of the message advises. The second is an alternative to the first.
	// +optional
	// +listType=atomic
	Remedies []Remedy `json:"remedies,omitempty"`

	// DeletionRequestedAt is when the pod turned Terminating.
	// +optional
	DeletionRequestedAt *metav1.Time `json:"deletionRequestedAt,omitempty"`
	// StartedAt is when the intent to move the pod was written.
	// +optional
	StartedAt *metav1.MicroTime `json:"startedAt,omitempty"`
	// FencedAt is when all its volumes were proven.
	// +optional
	FencedAt *metav1.MicroTime `json:"fencedAt,omitempty"`
	// ReleasedAt is when the pod was seen to be off the node.
	// +optional
	ReleasedAt *metav1.MicroTime `json:"releasedAt,omitempty"`
	// FreedAt is when its volumes were free for another node.
	// +optional
	FreedAt *metav1.MicroTime `json:"freedAt,omitempty"`
	// RecoveredAt is when the replacement was seen running.
	// +optional
	RecoveredAt *metav1.MicroTime `json:"recoveredAt,omitempty"`
	// Replacement is the pod that took over.
	// +optional
	Replacement *Replacement `json:"replacement,omitempty"`
}

// Remedy is something that an administrator can do about a pod's reason.
type Remedy struct {
	// Text leads up to the command, or stands alone if there is none.
	// +optional
	Text string `json:"text,omitempty"`
	// Command is one line for a shell.
	// +optional
	Command string `json:"command,omitempty"`
}

// Replacement is the pod that took another's place.
type Replacement struct {
	// Name is the replacement's name.
	Name string `json:"name"`
	// UID is the replacement's UID.
	UID types.UID `json:"uid"`
	// NodeName is where it runs.
	NodeName string `json:"nodeName"`
}

// VolumeRecord is the state of one volume's fence. It holds all that is needed to
// finish the work after the pod, and perhaps its claim, are gone.
type VolumeRecord struct {
	// Name is the volume's name in a Node's status.volumesInUse.
	Name corev1.UniqueVolumeName `json:"name"`
	// Driver is the CSI driver, or the type of an in-tree volume.
	Driver string `json:"driver"`
	// PersistentVolume is the PersistentVolume's name, empty for an inline volume.
	// +optional
	PersistentVolume string `json:"persistentVolume,omitempty"`
	// MultiNode is true if the access modes allow several nodes.
	// +optional
	MultiNode bool `json:"multiNode,omitempty"`
	// SharedFileSystem is true if the volume is known to be one, which no detach cuts off.
	// +optional
	SharedFileSystem bool `json:"sharedFileSystem,omitempty"`
	// Profile names the built-in profile that fits the volume.
	// +optional
	Profile string `json:"profile,omitempty"`
	// StorageClass names the volume's StorageClass.
	// +optional
	StorageClass string `json:"storageClass,omitempty"`
	// StorageClassFencing is the last known value of that class's annotation unmoor.io/fencing.
	// +optional
	StorageClassFencing string `json:"storageClassFencing,omitempty"`

	// Attachment is the name of the volume's VolumeAttachment on the node.
	// +optional
	Attachment string `json:"attachment,omitempty"`
	// AttachmentUID is the attachment that the fields below speak of.
	// +optional
	AttachmentUID types.UID `json:"attachmentUID,omitempty"`
	// AttacherSeen is true once that attachment was seen attached, with the attacher's finalizer.
	// +optional
	AttacherSeen bool `json:"attacherSeen,omitempty"`
	// DetachRequestedAt is when unmoor set out to hold and delete that attachment.
	// +optional
	DetachRequestedAt *metav1.MicroTime `json:"detachRequestedAt,omitempty"`
	// AttacherDoneAt is when that attachment was seen to have lost the attacher's finalizer.
	// +optional
	AttacherDoneAt *metav1.MicroTime `json:"attacherDoneAt,omitempty"`
	// NetworkFences names the csi-addons NetworkFences that are to cut the node off from the volume.
	// +optional
	// +listType=atomic
	NetworkFences []string `json:"networkFences,omitempty"`
	// FenceRequestedAt is when unmoor set out to create them.
	// +optional
	FenceRequestedAt *metav1.MicroTime `json:"fenceRequestedAt,omitempty"`
	// Touched is true once a detach or a network fence is known to have begun. It cannot be undone.
	// +optional
	Touched bool `json:"touched,omitempty"`
	// Proof says why the node can no longer write to the volume.
	// +optional
	Proof Proof `json:"proof,omitempty"`
	// ProvenAt is when that proof was obtained.
	// +optional
	ProvenAt *metav1.MicroTime `json:"provenAt,omitempty"`
	// Unlisted is true once unmoor has set out to remove the volume from the Node's status.volumesInUse.
	// +optional
	Unlisted bool `json:"unlisted,omitempty"`
	// FreedAt is when the volume was free for another node.
	// +optional
	FreedAt *metav1.MicroTime `json:"freedAt,omitempty"`
}
