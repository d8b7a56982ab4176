package nodewatchdog

import "github.com/unmoor-io/unmoor/types/v1alpha1"

// machineType identifies the machines to which one test's result applies. A machine that reports no model is a type of its own.
type machineType struct {
	v1alpha1.WatchdogHardware
	onlyNode string
}

func typeOf(node string, hardware v1alpha1.WatchdogHardware) machineType {
	if hardware.Model == "" {
		return machineType{hardware, node}
	}
	return machineType{WatchdogHardware: hardware}
}

// tests holds the latest test of each type of machine.
type tests map[machineType]v1alpha1.HardwareTest

func testsIn(watchdogs ...*v1alpha1.NodeWatchdog) tests {
	all := tests{}
	for _, w := range watchdogs {
		if t := w.Spec.HardwareTest; t != nil {
			all.add(w.Name, *t)
		}
		if t := w.Spec.Test; t != nil {
			all.add(w.Name, v1alpha1.HardwareTest{NodeName: w.Name, Hardware: t.Hardware, FinishedAt: t.FinishedAt, Succeeded: t.Succeeded})
		}
	}
	return all
}

func (all tests) add(node string, test v1alpha1.HardwareTest) {
	kind := typeOf(node, test.Hardware)
	if known, found := all[kind]; !found || supersedes(test, known) {
		all[kind] = test
	}
}

// supersedes breaks ties, so that the order in which the tests are met does not matter.
func supersedes(a, b v1alpha1.HardwareTest) bool {
	switch {
	case !a.FinishedAt.Equal(&b.FinishedAt):
		return b.FinishedAt.Before(&a.FinishedAt)
	case a.Succeeded != b.Succeeded:
		return b.Succeeded
	default:
		return a.NodeName < b.NodeName
	}
}

// of returns the latest test of such a machine, or nil. The NodeWatchdog may have one that was noted after the others were gathered.
func (all tests) of(w *v1alpha1.NodeWatchdog) *v1alpha1.HardwareTest {
	own, kind := testsIn(w), typeOf(w.Name, w.Status.Hardware)
	if test, found := all[kind]; found {
		own.add(w.Name, test)
	}
	switch test, found := own[kind]; {
	case found:
		return &test
	case w.Status.Hardware == v1alpha1.WatchdogHardware{}:
		// The agent has not said what the machine is, and this may be the last copy of its test.
		return w.Spec.HardwareTest
	default:
		return nil
	}
}
