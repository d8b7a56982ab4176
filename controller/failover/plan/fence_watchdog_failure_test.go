package plan_test

import (
	"slices"
	"testing"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestAnySignOfTheAgentsLifeVoidsAWatchdogsProof(t *testing.T) {
	lease := []v1alpha1.PublicKey{"first"}
	for name, sign := range map[string]func(*world){
		"it reports a failure":   func(w *world) { w.Watchdog.Status.Failure = &v1alpha1.WatchdogFailure{Lease: lease[0]} },
		"it votes":               func(w *world) { w.Watchdog.Status.ExpiredLeases = lease },
		"one voter has heard it": func(w *world) { w.Voters[2].Status.OverdueLeases = lease },
	} {
		for when, proven := range map[string]bool{"before the proof": false, "after it": true} {
			t.Run(name+" "+when, func(t *testing.T) {
				w := revokedWorld(t)
				if proven {
					w.expire(2)
					w.crashAfter(1)
				}
				sign(w)
				writes := w.settle()
				// The sign goes with the agent that has reported it.
				w.Watchdog.Status.Failure, w.Watchdog.Status.ExpiredLeases, w.Voters[2].Status.OverdueLeases = nil, nil, nil
				w.expire(2)
				w.wait(day)
				if writes = append(writes, w.settle()...); slices.Contains(writes, "fail db") {
					t.Errorf("the pod was released: %v", writes)
				}
			})
		}
	}
}

func TestAMachineThatOutlivesItsResetStaysRevokedUntilItsKubeletIsBack(t *testing.T) {
	w := revokedWorld(t)
	w.Watchdog.Status.Failure = &v1alpha1.WatchdogFailure{Lease: "first"}
	w.Seen.PortAnswers = true
	w.settle()
	same(t, "it is revoked while the node is lost", true, w.Watchdog.Revoked())
	w.renew()
	w.settle()
	same(t, "it is revoked after a renewal", false, w.Watchdog.Revoked())
}

func TestALeaseForATestGivesNoProof(t *testing.T) {
	w := revokedWorld(t)
	w.Watchdog.Status.Lease.ForTest = true
	w.resetByWatchdog()
	if writes := w.settle(); slices.Contains(writes, "fail db") {
		t.Errorf("the pod was released: %v", writes)
	}
}
