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
	asked := fmt.Sprintf("%s asked for %s %s at %s.", cmp.Or(r.By, "Someone"), what, r.Fence, clock(r.Requested))
	switch {
	case r.Finished.IsZero():
		return asked
	case r.Succeeded:
		return asked + " " + r.Message
	default:
		return asked + " It did not succeed. " + r.Message
	}
}

// checkDeviceTests takes the devices that are Ready. A test counts for as long as the node and the address stay the same.
func checkDeviceTests(devices []*v1alpha1.FenceDevice) (findings []Finding) {
	var tested, untested []string
	for _, device := range devices {
		node := device.Spec.NodeName
		switch test := device.Status.Test; {
		case test == nil || test.Of != device.Pairing():
			untested = append(untested, node)
		case test.Succeeded:
			tested = append(tested, node)
		default:
			findings = append(findings, found(Failed, FenceTestTopic, "A power fence failed its test at %s", clock(test.FinishedAt.Time)).
				about(node).because(test.Message+" Repair that, and test it again:", testCommand(node)))
		}
	}
	if len(tested) > 0 {
		passed := found(OK, FenceTestTopic, "The power fence of %s has passed a test", count(len(tested), "node"))
		findings = append(findings, passed.about(tested...))
	}
	if len(untested) > 0 {
		findings = append(findings, found(Note, FenceTestTopic, "The power fence of %s has not been tested", count(len(untested), "node")).
			about(untested...).because("Drain one node at a time, and run:", testCommand(untested[0])))
	}
	return findings
}

func testCommand(node string) types.Command {
	return types.NewCommand("unmoor", "fence", node, "--test")
}
