package plan_test

import (
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func (w *world) expectProofs(pod string, want ...v1alpha1.Proof) {
	w.t.Helper()
	same(w.t, "proofs of pod "+pod, want, w.entry(pod).Proofs)
}

// detachingWorld has db's attachment held and deleted, and an attacher that does nothing.
func detachingWorld(t *testing.T) *world {
	t.Helper()
	w := downWorld(t, pod("db", using(data)))
	w.hung = []string{"data"}
	w.expectWrites("taint", "hold data", "detach data")
	w.expectReason("db", reason.Detaching)
	return w
}

func TestAttachmentThatCannotGiveProofIsNotTouched(t *testing.T) {
	for want, spoil := range map[reason.Reason]func(*world){
		reason.NoAttachment:        func(w *world) { w.removeAttachment(data) },
		reason.NoAttacherFinalizer: func(w *world) { w.attachment(data).AttacherFinalizer = false },
		reason.AttachIncomplete:    func(w *world) { w.attachment(data).Attached = false },
		reason.AttachmentNotHeld:   func(w *world) { w.attachment(data).Deleting, w.hung = true, []string{"data"} },
	} {
		t.Run(string(want), func(t *testing.T) {
			w := downWorld(t, pod("db", using(data, logs)))
			spoil(w)
			w.expectWrites()
			w.expectReason("db", want, "data", "unmoor confirm-off "+nodeName)

			w.confirmOff()
			w.settle()
			w.expectReason("db", reason.AwaitingReplacement)
		})
	}
}

func TestDetachThatIsNoProof(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*world)
		want reason.Reason
	}{
		"it hangs":                   {func(*world) {}, reason.DetachStuck},
		"the status never follows":   {func(w *world) { w.attachment(data).AttacherFinalizer = false }, reason.DetachUnconfirmed},
		"the finalizer stays":        {func(w *world) { w.attachment(data).Attached = false }, reason.DetachStuck},
		"it vanishes unseen":         {func(w *world) { w.removeAttachment(data) }, reason.AttachmentVanished},
		"someone takes our hold off": {func(w *world) { w.attachment(data).Held = false }, reason.AttachmentNotHeld},
		"the detached one is another": {func(w *world) {
			a := w.attachment(data)
			a.UID, a.Attached, a.AttacherFinalizer = "another", false, false
		}, reason.NoAttacherFinalizer},
	} {
		t.Run(name, func(t *testing.T) {
			w := detachingWorld(t)
			c.then(w)
			w.expectWrites()
			w.wait(day)
			w.expectWrites()
			w.expectReason("db", c.want, data.AttachmentName(nodeName), "unmoor confirm-off "+nodeName)
			w.expectPhase(v1alpha1.PhaseHeld)
		})
	}
}

func TestHungDetachHoldsOnlyItsOwnPod(t *testing.T) {
	w := downWorld(t, pod("db", using(data)), pod("web", using(logs)))
	w.hung = []string{"data"}
	w.expectWrites("taint", "hold data", "detach data", "hold logs", "detach logs",
		"fail web", "force-delete web", "unlist logs", "let go logs")
	same(t, "next check", 30*time.Second, w.nextCheck.Round(time.Millisecond))
	w.wait(w.nextCheck)
	w.expectWrites()
	w.expectReason("db", reason.DetachStuck)
	w.hung = nil
	w.expectWrites("fail db", "force-delete db", "unlist data", "let go data")
	w.expectProofs("db", v1alpha1.ProofDetach)
}

func TestAttachmentThatReappearsIsFencedAgain(t *testing.T) {
	for after, want := range map[string][]string{
		"detach data":     {"hold data", "detach data", "fail db", "force-delete db", "unlist data", "let go data"},
		"force-delete db": {"hold data", "detach data", "unlist data", "let go data"},
		"let go data":     {"hold data", "detach data", "let go data"},
	} {
		t.Run("after "+after, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data)))
			w.runUntil(after)
			w.removeAttachment(data)
			w.attach(data)
			w.writers["data"] = true
			w.expectWrites(want...)
		})
	}
}

func TestOneVolumeWithoutProofLeavesAllUntouched(t *testing.T) {
	w := downWorld(t, pod("db", using(data, unfenced)))
	w.expectWrites()
	w.expectReason("db", reason.NoFencing, "unfenced", unlisted)
}

func TestOtherMethodsDetachOnlyOnceEveryVolumeIsProven(t *testing.T) {
	w := downWorld(t, pod("db", using(data, unfenced)))
	w.set(values{settings.NameDriverFencing: revoking + "=detach, *=none"})
	delete(w.writers, "unfenced")
	w.hung = []string{"data"}
	w.expectWrites("taint", "hold data", "detach data")
	w.hung = nil
	w.expectWrites("hold unfenced", "detach unfenced", "fail db", "force-delete db",
		"unlist data", "unlist unfenced", "let go data", "let go unfenced")
	w.expectProofs("db", v1alpha1.ProofDetach, v1alpha1.ProofAccepted)
	w.expectReason("db", reason.AwaitingReplacement, "Nothing was proved")
}

func TestADetachThatFailsIsNoProofAndIsRetriedAtABoundedRate(t *testing.T) {
	w := detachingWorld(t)
	w.attachment(data).DetachError = "timeout"
	for range 3 {
		w.expectWrites("retry data")
		w.expectReason("db", reason.DetachStuck, data.AttachmentName(nodeName), "unmoor confirm-off "+nodeName)
		same(t, "next check", 4*time.Second, w.nextCheck)
		w.wait(w.nextCheck)
	}
}

func TestReadOnlyVolumes(t *testing.T) {
	frozen, share := unfenced, unfenced
	frozen.ReadOnly, share.SkipsAttach = true, true

	t.Run("by the PersistentVolume", func(t *testing.T) {
		w := downWorld(t, pod("reader", using(frozen)))
		w.expectWrites(fullMove("reader", "unfenced")...)
		w.expectProofs("reader", v1alpha1.ProofReadOnly)
	})
	t.Run("by the source, with nothing to detach", func(t *testing.T) {
		w := downWorld(t, pod("reader", using(readOnlySource(share))))
		w.expectWrites("taint", "fail reader", "force-delete reader")
		w.expectProofs("reader", v1alpha1.ProofReadOnly)
	})
	t.Run("one of two readers is gone first", func(t *testing.T) {
		w := downWorld(t, pod("first", using(frozen)), pod("reader", using(frozen)))
		w.runUntil("force-delete first")
		w.expectWrites("fail reader", "force-delete reader", "unlist unfenced", "let go unfenced")
	})
	t.Run("a writer that someone force-deleted before there was a record", func(t *testing.T) {
		w := downWorld(t, pod("reader", using(readOnlySource(unfenced))), pod("writer", using(unfenced)))
		w.removePod("writer")
		w.expectWrites()
		w.expectReason("reader", reason.NoFencing)
	})
}

func TestPodScheduledToANodeThatWasAlreadyDead(t *testing.T) {
	t.Run("the attach succeeded", func(t *testing.T) {
		w := downWorld(t, pod("db", using(data), pending))
		w.expectWrites("taint", "hold data", "detach data", "fail db", "force-delete db", "let go data")
		w.expectProofs("db", v1alpha1.ProofDetach)
	})
	t.Run("the attach never succeeds", func(t *testing.T) {
		w := downWorld(t, pod("db", using(data), pending))
		w.attachment(data).Attached = false
		w.expectWrites("taint", "hold data", "detach data", "fail db", "force-delete db", "let go data")
		w.expectProofs("db", v1alpha1.ProofNeverMounted)
	})
	t.Run("Kubernetes has detached it again", func(t *testing.T) {
		w := downWorld(t, pod("db", using(data), pending, terminating(time.Second)))
		w.pod("db").WantsVolumes = false
		w.removeAttachment(data)
		w.expectWrites("taint", "fail db", "force-delete db")
		w.expectProofs("db", v1alpha1.ProofNeverMounted)
	})
	t.Run("after an earlier outage in the same record", func(t *testing.T) {
		for _, clean := range []bool{true, false} {
			w := downWorld(t, pod("old", using(data)))
			w.expectWrites(fullMove("old", "data")...)
			want := reason.NoAttachment
			if w.renew(); clean {
				w.comeBack()
				want = reason.AwaitingReplacement
			}
			w.settle()
			w.schedule(pod("db", using(data), pending, terminating(time.Second)))
			w.pod("db").WantsVolumes = false
			w.removeAttachment(data)
			w.goDown()
			w.settle()
			w.expectReason("db", want)
		}
	})
	t.Run("but the kubelet lists the volume", func(t *testing.T) {
		w := downWorld(t, pod("db", using(data), pending))
		w.attachment(data).Attached = false
		w.listInUse(data)
		w.expectWrites()
		w.expectReason("db", reason.AttachIncomplete)
	})
	t.Run("but the driver needs no attachment", func(t *testing.T) {
		direct := unfenced
		direct.SkipsAttach = true
		w := downWorld(t, pod("db", using(direct), pending, terminating(time.Second)))
		w.pod("db").WantsVolumes = false
		w.expectWrites()
		w.expectReason("db", reason.NoFencing)
	})
}
