package report

import (
	"fmt"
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

// checkWatchdogTests has a finding for each type of machine.
func checkWatchdogTests(all []Watchdog) (findings []Finding) {
	for _, alike := range grouped(all, func(w Watchdog) WatchdogTest { return w.Test }) {
		if test := alike[0].Test; test.State != "" {
			findings = append(findings, test.finding(nodesOf(alike)))
		}
	}
	return findings
}

func (t WatchdogTest) finding(nodes []string) Finding {
	is := func(level Level, state string) Finding {
		return found(level, Topic("Watchdog"+t.State), "The watchdog %s on %s", state, count(len(nodes), "node")).about(nodes...)
	}
	const mend = "Enable its reset in the machine's firmware. Then drain the node, and test it again:"
	advice := "Drain one of them and test it, which counts for all:"
	if len(nodes) == 1 {
		advice = "Drain the node, and test it:"
	} else if t.Hardware.Model == "" {
		advice = "These machines report no model, so drain and test each:"
	}
	switch {
	case t.RanOn:
		return is(Failed, "has failed").
			because(fmt.Sprintf("The machine was still running at %s, after its reset was due. %s", clock(t.At), mend), testCommand(t.Node))
	case t.State == watchdog.Failed:
		return is(Failed, "has failed").
			because(fmt.Sprintf("The test of %s failed at %s. %s", t.Node, clock(t.At), mend), testCommand(nodes[0]))
	case t.State == watchdog.Tested:
		return is(OK, "is tested").because(fmt.Sprintf("It reset %s in a test at %s.", t.Node, clock(t.At)))
	case t.Waived:
		return is(Note, "is untested").because("agent.watchdog.allowUnreliable has it armed all the same. "+advice, testCommand(nodes[0]))
	default:
		return is(Warning, "is untested").
			because("It is not armed until it has been seen to reset such a machine. "+advice, testCommand(nodes[0]))
	}
}
