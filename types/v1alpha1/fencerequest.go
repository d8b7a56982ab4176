package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FenceKind is a way to stop a machine.
// +kubebuilder:validation:Enum=FenceDevice;Watchdog
type FenceKind string

// The kinds.
const (
	ByDevice   FenceKind = "FenceDevice"
	ByWatchdog FenceKind = "Watchdog"
)

// FenceRequest is an administrator's order to stop a machine now, as written by `unmoor fence`.
type FenceRequest struct {
	// At is when it was given.
	At metav1.MicroTime `json:"at"`
	// By is the user who gave it.
	// +optional
	By string `json:"by,omitempty"`
	// BootID is the boot that is to end. No later one is stopped for this request.
	BootID string `json:"bootID"`
	// Fence is FenceDevice or Watchdog.
	Fence FenceKind `json:"fence"`
	// Test is true if the node is drained, and the request is to show that the fence works.
	// +optional
	Test bool `json:"test,omitempty"`
}

// FenceResult is how a FenceRequest ended.
type FenceResult struct {
	// RequestedAt is the request's time.
	RequestedAt metav1.MicroTime `json:"requestedAt"`
	// FinishedAt is when the result was known.
	FinishedAt metav1.MicroTime `json:"finishedAt"`
	// Succeeded is true if the machine was stopped. After a test, its node is also Ready again.
	Succeeded bool `json:"succeeded"`
	// CalledOff is true if it ended before it could show anything of the fence.
	// +optional
	CalledOff bool `json:"calledOff,omitempty"`
	// RanOn is true if a FenceDevice reported the machine off, and the node ran on.
	// +optional
	RanOn bool `json:"ranOn,omitempty"`
	// Message says what was seen.
	Message string `json:"message"`
}

// PendingRequest returns the request of an open record, unless it has its result. It is nil for nil.
func (f *NodeFailover) PendingRequest() *FenceRequest {
	if f == nil || !f.Open() || f.RequestResult() != nil {
		return nil
	}
	return f.Spec.Request
}

// RequestResult returns the result of the record's present request, or nil.
func (f *NodeFailover) RequestResult() *FenceResult { return f.Status.ResultOf(f.Spec.Request) }

// ResultOf returns nil unless the stored result is that request's. The request may be nil.
func (s *NodeFailoverStatus) ResultOf(request *FenceRequest) *FenceResult {
	if request == nil || s.RequestResult == nil || !s.RequestResult.RequestedAt.Equal(&request.At) {
		return nil
	}
	return s.RequestResult
}
