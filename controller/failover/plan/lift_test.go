package plan_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types/reason"
)

// expectReminder also checks that the manager will be back to repeat it before the Event expires.
func (w *world) expectReminder(mention string) {
	w.t.Helper()
	if len(w.reminders) != 1 || w.reminders[0].Reason != reason.StillFenced || !strings.Contains(w.reminders[0].Text(), mention) {
		w.t.Fatalf("the reminders are %v, want one about %q", w.reminders, mention)
	}
	if every := w.reminders[0].Every; w.nextCheck == 0 || w.nextCheck > every || every >= time.Hour {
		w.t.Errorf("the reminder is for every %s, and the next check is in %s", every, w.nextCheck)
	}
}

func TestNetworkFenceIsLiftedAfterAReboot(t *testing.T) {
	w := movedWorld(t)
	same(t, "reminders during the outage", 0, len(w.reminders))
	w.comeBack()
	w.expectWrites()
	w.returnClean()
	w.wait(100 * day)
	w.expectWrites()
	w.expectReminder("Reboot that node")

	w.reboot()
	w.expectWrites("lift east", "untaint", "delete fence east")
	same(t, "the storage refuses the node", false, w.storage.refuses("image"))
	same(t, "reminders", 0, len(w.reminders))
}

func TestNetworkFenceStays(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*world)
		mention string
	}{
		"with no boot ID on the Node":  {func(w *world) { w.Node.BootID = "" }, "Reboot"},
		"with no boot ID on the fence": {func(w *world) { w.Fences[0].BootID = "" }, "Reboot"},
		"for another Node of the name": {func(w *world) { w.replaceNode(); w.Node.BootID = "another" }, "--force"},
		"until the new boot is Ready":  {func(w *world) { w.reboot(); w.turnNotReady(corev1.ConditionFalse); w.runUntil("cordon") }, "keeps"},
	} {
		t.Run(name, func(t *testing.T) {
			w := movedWorld(t)
			w.returnClean()
			c.change(w)
			w.expectWrites()
			w.expectReminder(c.mention)
		})
	}
}

func TestUnfenceThatIsStuckIsReported(t *testing.T) {
	t.Run("at once if it fails", func(t *testing.T) {
		w := movedWorld(t)
		w.storage.failing = []string{"east"}
		w.reboot()
		w.expectWrites("lift east")
		w.expectReminder("no quorum")
		same(t, "patience", 0, w.reminders[0].After)
	})
	t.Run("after a while if it hangs", func(t *testing.T) {
		w := movedWorld(t)
		w.storage.hung = []string{"east"}
		w.reboot()
		w.expectWrites("lift east")
		w.wait(w.nextCheck)
		w.expectWrites("cordon")
		w.expectReminder("has not been lifted")
		same(t, "patience and next check",
			[]time.Duration{30 * time.Second, 30 * time.Second}, []time.Duration{w.reminders[0].After, w.nextCheck})
	})
}

func TestRebootAtAnyStepLeavesNoFence(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		w.reboot()
		// Each manager in turn gets one write done.
		for crashed := true; crashed; {
			_, crashed = w.crashAfter(1)
		}
		w.recover()
		same(w.t, "fences", 0, len(w.Fences))
		for route, open := range w.storage.open {
			same(w.t, "the way to "+route.system+" is open", true, open)
		}
	})
}
