package report

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The commands that change something print progress messages for a person. These are their results as JSON or YAML.

// Confirmation is the result of confirm-off.
type Confirmation struct {
	Node     string `json:"node"`
	Failover string `json:"failover"`
	By       string `json:"by"`
	Reason   string `json:"reason,omitempty"`
}

// Cleanup is the result of cleanup.
type Cleanup struct {
	// Complete is false if it refused or failed, perhaps midway.
	Complete bool `json:"complete"`
	// StoppedManagers is how many replicas the Deployment had.
	StoppedManagers int32  `json:"stoppedManagers"`
	Removed         []Mark `json:"removed"`
}

// MarkKind is a sort of mark.
type MarkKind string

// The sorts.
const (
	FinalizerMark MarkKind = "Finalizer"
	TaintMark     MarkKind = "Taint"
	FenceMark     MarkKind = "NetworkFence"
)

// Mark is something that unmoor had left for a node.
type Mark struct {
	Kind MarkKind `json:"kind"`
	Node string   `json:"node"`
	// Name is the attachment's, the FenceDevice's, the taint's or the fence's.
	Name string `json:"name"`
}

// RestartRequest is the result of restart.
type RestartRequest struct {
	Namespace string `json:"namespace"`
	Request   string `json:"request"`
	Pod       string `json:"pod"`
	Completed bool   `json:"completed"`
	// Reason and Message are empty until a manager has taken the request up.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// NewRestartRequest sums a request up.
func NewRestartRequest(request *v1alpha1.ContainerRecreateRequest) RestartRequest {
	r := RestartRequest{Namespace: request.Namespace, Request: request.Name, Pod: request.Spec.PodName, Completed: !request.Open()}
	if outcome := meta.FindStatusCondition(request.Status.Conditions, v1alpha1.RecreateSucceeded); outcome != nil {
		r.Reason, r.Message = outcome.Reason, outcome.Message
	}
	return r
}
