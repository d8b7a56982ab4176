// Package types holds what unmoor's layers pass to each other: keys, the trimmed
// objects that decisions read, the snapshot and the decision.
package types

// DefaultNamespace is where the manager and its Settings live unless told otherwise.
const DefaultNamespace = "unmoor-system"

// The ConfigMap that sets several Settings at once.
const (
	DefaultSettingConfigMap = "unmoor-default-setting"
	DefaultSettingKey       = "default-setting.yaml"
)

// ManagerDeployment runs the managers.
const ManagerDeployment = "unmoor-manager"

// MetricsService is the Service in front of the managers' metrics.
const MetricsService = "unmoor-metrics"

// LeaderLease is the Lease that the acting manager holds.
const LeaderLease = "unmoor-manager"

// The marks that unmoor leaves on other objects, and later removes.
const (
	// FailedOverTaint keeps new pods off a node until it has let go of the moved volumes.
	FailedOverTaint = "unmoor.io/failed-over"
	// HoldFinalizer keeps a deleted VolumeAttachment in place, so that Kubernetes
	// cannot attach the volume to that node again.
	HoldFinalizer = "unmoor.io/hold"
)

// AllowDeletionAnnotation on a pod selects it when true and protects it when false.
const AllowDeletionAnnotation = "unmoor.io/allow-pod-deletion-if-node-down"

// AllowDeletionAnnotations lists AllowDeletionAnnotation and Longhorn's names for it.
var AllowDeletionAnnotations = []string{
	AllowDeletionAnnotation,
	"longhorn.io/allow-pod-deletion-if-node-down",
	"longhorn.io/allow-deletion",
}

// Annotations on a claim.
const (
	// RemountRequestedAnnotation asks for the pods that started before its time to be replaced.
	RemountRequestedAnnotation = "unmoor.io/remount-requested-at"
	// RemountAcceptedAnnotation is the manager's answer, a RemountReceipt.
	RemountAcceptedAnnotation = "unmoor.io/remount-accepted"
)

// Annotations that mark a node's absence as planned.
const (
	MaintenanceAnnotation = "unmoor.io/maintenance"
	KuredAnnotation       = "weave.works/kured-reboot-in-progress"
)

// Taints by which others say that a machine is off.
const (
	OutOfServiceTaint  = "node.kubernetes.io/out-of-service"
	CloudShutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"
)
