package policy_test

import (
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

var offSigns = map[string]func(*world){
	"out-of-service": func(w *world) { w.powerOff(types.OutOfServiceTaint) },
	"cloud shutdown": func(w *world) { w.powerOff(types.CloudShutdownTaint) },
	"confirm-off":    (*world).confirmOff,
}

func TestKnownOffIsProofWithNoFurtherWait(t *testing.T) {
	for name, sign := range offSigns {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, pod("db", using(unfenced)))
			w.wait(missedRenewal)
			w.partition()
			sign(w)
			w.expectWrites(fullMove("db", "unfenced")...)
			w.expectProofs("db", v1alpha1.ProofNodeOff)
		})
	}
}

func TestKnownOffEndsAHungDetach(t *testing.T) {
	w := detachingWorld(t)
	w.confirmOff()
	w.expectWrites("fail db", "force-delete db", "unlist data", "let go data")
}

func TestRenewalVoidsTheOffProofForGood(t *testing.T) {
	for name, sign := range offSigns {
		for moment, before := range map[string]func(*world){
			"while paused":     func(w *world) { w.set(values{settings.NamePaused: "true"}); w.expectWrites() },
			"after the intent": func(w *world) { w.runUntil(recordWrite) },
			"after the detach": func(w *world) { w.runUntil("detach unfenced") },
		} {
			t.Run(name+" "+moment, func(t *testing.T) {
				w := downWorld(t, pod("db", using(unfenced)))
				sign(w)
				before(w)
				// The manager sees the heartbeat only when the node is down again.
				w.renew()
				w.goDown()
				w.set(values{settings.NamePaused: "false"})
				w.expectWrites()
				w.expectReason("db", reason.NoFencing)
			})
		}
	}
}

func TestOffTaintThatTheNodeOutlivedBeforeAnyRecord(t *testing.T) {
	for name, outlive := range map[string]func(*world){
		"by the API server's clock": func(w *world) { w.powerOff(types.OutOfServiceTaint); w.renew() },
		"as the manager saw": func(w *world) {
			w.powerOff(types.CloudShutdownTaint)
			w.renew()
			w.Seen.OutlivedTaints = []string{types.CloudShutdownTaint}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, pod("db", using(unfenced)))
			outlive(w)
			w.goDown()
			w.expectWrites()
			w.expectReason("db", reason.NoFencing)

			w.Node.Taints = nil
			w.powerOff(types.OutOfServiceTaint)
			w.expectWrites(fullMove("db", "unfenced")...)
		})
	}
}

func TestConfirmOffStaysVoidWhenTheNextNodeOfTheNameIsDeleted(t *testing.T) {
	w := downWorld(t, pod("db", using(unfenced)))
	w.confirmOff()
	w.runUntil("detach unfenced")
	w.replaceNode()
	w.poweredOff = false
	w.expectWrites()
	w.goDown()
	w.Node, w.Lease = nil, nil
	w.expectWrites()
	w.expectReason("db", reason.NoFencing)
}

func TestVoidTaintIsRememberedAndNeverRemoved(t *testing.T) {
	w := downWorld(t, pod("db", using(unfenced)))
	w.powerOff(types.CloudShutdownTaint)
	w.runUntil("taint")
	w.comeBack()
	w.expectWrites("untaint")
	same(t, "the other's taint is there", true, w.Node.HasTaint(types.CloudShutdownTaint))

	w.goDown()
	w.expectWrites()
	w.expectReason("db", reason.NoFencing)

	w.comeBack()
	w.Node.Taints = nil
	w.expectWrites()
	w.expectPhase(v1alpha1.PhaseCompleted)
}

func TestSignWithNoHeartbeatIsVoidIfTheDeletedLeaseWasWrittenAfterIt(t *testing.T) {
	loseLease := func(w *world) {
		w.Seen.LastLease, w.Lease, w.Seen.LeaseGoneSince = w.Lease, nil, w.clocks().Local
		w.wait(time.Minute)
	}
	t.Run("a taint that the node outlived under another manager", func(t *testing.T) {
		w := newWorld(t, pod("db", using(unfenced)))
		w.powerOff(types.OutOfServiceTaint)
		w.renew()
		w.partition()
		w.restartWaits()
		loseLease(w)
		w.expectWrites()
		w.expectReason("db", reason.NoFencing)
	})
	t.Run("a word that was given while there was no Lease", func(t *testing.T) {
		w := downWorld(t, pod("db", using(unfenced)))
		w.expectWrites()
		w.Lease = nil
		w.confirmOff()
		w.renew()
		w.goDown()
		w.Seen.LastLease, w.Node, w.Lease = w.Lease, nil, nil
		w.expectWrites()
		w.expectReason("db", reason.NoFencing)
	})
	t.Run("but not if it was written before", func(t *testing.T) {
		w := downWorld(t, pod("db", using(unfenced)))
		loseLease(w)
		w.confirmOff()
		w.expectWrites(fullMove("db", "unfenced")...)
	})
}

func TestConfirmOffIsVoidIfTheDeletedLeaseWasLastSeenWithAnotherHeartbeat(t *testing.T) {
	w := downWorld(t, pod("db", using(unfenced)))
	w.confirmOff()
	// No manager sees this as a renewal: the next one finds the Lease as it is.
	w.renew()
	w.goDown()
	w.Seen.LastLease, w.Node, w.Lease = w.Lease, nil, nil
	w.expectWrites()
	w.expectReason("db", reason.NoFencing)
}
