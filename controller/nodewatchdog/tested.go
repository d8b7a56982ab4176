package nodewatchdog

import "github.com/unmoor-io/unmoor/types/v1alpha1"

// machineType is what one test speaks for. A machine that does not say what model it is may be like no other.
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

// tests holds the latest test of each type of machine. One that is known only from a spec.tested has no node and no time.
type tests map[machineType]v1alpha1.HardwareTest

func testsIn(watchdogs ...*v1alpha1.NodeWatchdog) tests {
	all := tests{}
	for _, w := range watchdogs {
		if hardware := w.Spec.Tested; hardware != nil {
			all.add(w.Name, v1alpha1.HardwareTest{Hardware: *hardware, Succeeded: true})
		}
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

// of returns what the spec of a NodeWatchdog is to say. That may be newer than the tests.
func (all tests) of(w *v1alpha1.NodeWatchdog) (tested *v1alpha1.WatchdogHardware, latest *v1alpha1.HardwareTest) {
	own, kind := testsIn(w), typeOf(w.Name, w.Status.Hardware)
	if test, found := all[kind]; found {
		own.add(w.Name, test)
	}
	test, found := own[kind]
	if !found && w.Status.Hardware == (v1alpha1.WatchdogHardware{}) {
		// The agent has not said what the machine is, and this may be the last copy of its test.
		return w.Spec.Tested, w.Spec.HardwareTest
	}
	if test.Succeeded {
		tested = &test.Hardware
	}
	if test.NodeName != "" {
		latest = &test
	}
	return tested, latest
}
