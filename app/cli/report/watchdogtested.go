package report

import (
	"time"

	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// WatchdogTest is what is known of whether a watchdog resets its machine.
type WatchdogTest struct {
	// State is empty until an agent has reported in.
	State    watchdog.TestState        `json:"state,omitempty"`
	Hardware v1alpha1.WatchdogHardware `json:"hardware,omitzero"`
	// Node is where that was seen, and At when.
	Node string    `json:"node,omitempty"`
	At   time.Time `json:"at,omitzero"`
	// RanOn is true if what was seen is a machine that outlived its reset.
	RanOn bool `json:"ranOn,omitempty"`
	// Waived is true if it is Untested, and armed all the same.
	Waived bool `json:"waived,omitempty"`
}

func watchdogTestOf(w *v1alpha1.NodeWatchdog) WatchdogTest {
	if w.Status.State == "" {
		return WatchdogTest{}
	}
	test := WatchdogTest{State: watchdog.TestStateOf(w), Hardware: w.Status.Hardware, RanOn: w.OutlivedReset()}
	switch latest := w.Spec.HardwareTest; {
	case test.RanOn:
		test.Node, test.At = w.Name, w.Status.Failure.At.UTC()
	case test.State == watchdog.Untested:
		test.Waived = w.Status.UntestedAllowed
	case latest != nil:
		test.Node, test.At = latest.NodeName, latest.FinishedAt.UTC()
	}
	return test
}

// due reports whether only a test can get the watchdog armed.
func (t WatchdogTest) due() bool {
	needsFirstTest := t.State == watchdog.Untested && !t.Waived
	return t.State == watchdog.Failed || needsFirstTest
}
