//go:build e2e && linux

// Package qemu_test runs the watchdog's feeder, and `unmoor watchdog` itself, on a real kernel's driver. Each test boots a
// machine that runs one scenario of ./guest.
package qemu_test

import (
	"testing"
	"time"
)

func TestTheMachineIsResetAfterTheDeadline(t *testing.T) {
	// The voters count on this: a second for the last ping, and twice the timeout.
	const latest = time.Second + 2*5*time.Second
	for _, scenario := range []string{"deadline", "stall"} {
		t.Run(scenario, func(t *testing.T) {
			m := boot(t, scenario)
			deadline := m.expect("deadline")
			delay := m.expect(reset).Sub(deadline)
			t.Logf("the reset came %s after the deadline", delay.Round(10*time.Millisecond))
			if delay > latest {
				t.Errorf("want it within %s", latest)
			}
		})
	}
}

func TestACleanStopResetsNothing(t *testing.T) {
	boot(t, "clean-stop").expect("passed")
}

func TestUnfitDevicesAreRefusedWithoutBeingStarted(t *testing.T) {
	boot(t, "refusals").expect("passed")
}

func TestFullProcessorsAndMemoryResetNothing(t *testing.T) {
	boot(t, "pressure").expect("passed")
}

// In the agent's scenarios, the guest fails as soon as the voters' lists amount to a proof.

func TestTheAgentsWatchdogResetsARevokedMachine(t *testing.T) {
	bootWith(t, "agent", "reset").expect(reset)
}

func TestTheAgentRestartsAMachineWhoseWatchdogDoesNotFire(t *testing.T) {
	m := bootWith(t, "agent", "none")
	m.expect(ranOut)
	m.expect("failure on record")
	m.expect(restarted)
}

func TestATestOfAWatchdogThatDoesNotFireRestartsNothing(t *testing.T) {
	m := bootWith(t, "agent-test", "none")
	m.expect(ranOut)
	m.expect("failure on record")
	m.expect("passed")
}

func TestAWatchdogThatWillNotStopIsFed(t *testing.T) {
	boot(t, "unstoppable").expect("passed")
}
