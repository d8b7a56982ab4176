package report

import (
	"cmp"
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Fenced is the result of fence.
type Fenced struct {
	Node     string         `json:"node"`
	Requests []FenceRequest `json:"requests"`
}

// FenceRequest is an administrator's order to stop a machine by one of its fences.
type FenceRequest struct {
	Failover  string             `json:"failover"`
	Fence     v1alpha1.FenceKind `json:"fence"`
	Test      bool               `json:"test"`
	By        string             `json:"by"`
	Requested time.Time          `json:"requested"`
	// The rest is left out until it has its result.
	Finished  time.Time `json:"finished,omitzero"`
	Succeeded bool      `json:"succeeded"`
	Message   string    `json:"message,omitempty"`
}

// FenceRequestOf returns nil if the record has none.
func FenceRequestOf(record *v1alpha1.NodeFailover) *FenceRequest {
	request := record.Spec.Request
	if request == nil {
		return nil
	}
	r := &FenceRequest{Failover: record.Name, Fence: request.Fence, Test: request.Test, By: request.By, Requested: request.At.UTC()}
	if result := record.RequestResult(); result != nil {
		r.Finished, r.Succeeded, r.Message = result.FinishedAt.UTC(), result.Succeeded, result.Message
	}
	return r
}

func (r FenceRequest) String() string {
	what := "a fence by the"
	if r.Test {
		what = "a test of the"
	}
	asked := fmt.Sprintf("%s asked for %s %s at %s.", cmp.Or(r.By, "Someone"), what, r.Fence, Timestamp(r.Requested))
	switch {
	case r.Finished.IsZero():
		return asked
	case r.Succeeded:
		return asked + " " + r.Message
	default:
		return asked + " It did not succeed. " + r.Message
	}
}

// FenceTestCommand tests a node's power fence or watchdog.
func FenceTestCommand(node string) types.Command {
	return types.NewCommand("unmoor", "fence", node, "--test")
}
