package simulation

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has the watchdog that counts down and resets nothing.

// failsToFire leaves the machine to its agent, which can stand in only while it runs and its clock is not slow.
// So the device fires after all once the agent ends or freezes: nothing could keep that proof from being false.
func (h *host) failsToFire() bool {
	a, armed, countdown := h.agent, h.running, h.countdown
	runs := func() bool { return h.agent == a && h.now >= a.frozenUntil }
	starved := h.feeder != nil && h.feeder.killed && h.feeder.agent == a
	if !starved || !runs() || h.rate != fastClock || !h.faults[dudDevice] {
		return false
	}
	h.note("the watchdog of %s does not fire", h.machine.name)
	h.count(dudDevice)
	armed.outlived = true
	var watch func()
	watch = func() {
		switch {
		case h.countdown != countdown || armed.restartHangs:
		case runs():
			h.after(50*time.Millisecond, watch)
		default:
			h.reset()
		}
	}
	watch()
	return true
}

func (h *host) KeptFailure() *v1alpha1.WatchdogFailure { return h.failure }

func (h *host) KeepFailure(failure *v1alpha1.WatchdogFailure) {
	h.failure = failure
	if a := h.running; a == nil || !a.outlived {
		h.violate(spared, "the agent on %s takes a sound watchdog for one that has failed", h.machine.name)
	} else {
		a.noticed = true
	}
}

// Restart hangs if every voter has heard the agent since it noticed. Nothing but that then stands in the way of a proof.
func (h *host) Restart() {
	a, boot := h.running, h.machine.boots
	if a != nil && a.lease != nil && !slices.ContainsFunc(a.lease.Voters, func(v v1alpha1.Voter) bool { return !a.heardBy[v.Address] }) {
		h.note("the restart of %s hangs", h.machine.name)
		a.restartHangs = true
		return
	}
	h.after(0, func() {
		if h.machine.boots == boot && h.machine.condition != off {
			h.count(restartedByAgent)
			h.reset()
		}
	})
}

// overdue is the arming whose agent knows that it has outlived its reset, or nil.
func (h *host) overdue() *arming {
	if h.running != nil && h.running.noticed {
		return h.running
	}
	return nil
}
