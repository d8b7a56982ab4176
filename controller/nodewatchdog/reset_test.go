package nodewatchdog

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func (w *world) reset(lease v1alpha1.PublicKey) {
	w.watchdogs["n00"].Status.LastReset = &v1alpha1.WatchdogReset{Lease: lease}
}

// expectResets counts the finished records that tell of a reset, and the Events.
func (w *world) expectResets(what string, records, events int) {
	w.t.Helper()
	w.settle()
	told := 0
	for _, record := range w.records {
		if record.Status.Reset != nil && record.Status.FinishedAt != nil {
			told++
		}
	}
	if told != records || len(w.events) != events {
		w.t.Errorf("%s: there are %d records and %d Events, want %d and %d", what, told, len(w.events), records, events)
	}
}

func TestEachResetIsRecordedOnce(t *testing.T) {
	for _, refused := range []string{"", "record", "status", "spec"} {
		w := newWorld(t, 3)
		w.reset("first")
		w.refuse = refused
		if w.reconcile(); w.CachedOpenRecord("n00") != nil {
			t.Errorf("without the write of the %s, the failover loop finds an open record", refused)
		}
		w.refuse = ""
		w.restartManager()
		w.expectResets("after a failed write of the "+refused, 1, 1)
		w.reset("second")
		w.expectResets("after another reset", 2, 2)
		w.records = nil
		w.restartManager()
		w.expectResets("after the retention", 0, 2)
	}
}

func TestAResetGetsARecordOfItsOwnUnlessAFailoverShowsIt(t *testing.T) {
	now := new(metav1.NowMicro())
	for name, c := range map[string]struct {
		attempt   *v1alpha1.WatchdogFence
		requested bool
		want      int
	}{
		"it did not ask":          {want: 1},
		"it was of another lease": {attempt: &v1alpha1.WatchdogFence{Lease: "earlier", ExpiredAt: now}, want: 1},
		"it withdrew too late":    {attempt: &v1alpha1.WatchdogFence{Lease: "lease", WithdrawnAt: now}, want: 1},
		"it has its proof":        {attempt: &v1alpha1.WatchdogFence{Lease: "lease", ExpiredAt: now}},
		"a person asked for it":   {attempt: &v1alpha1.WatchdogFence{Lease: "lease"}, requested: true},
	} {
		w := newWorld(t, 3)
		record := w.record("n00")
		if record.Status.Watchdog = c.attempt; c.requested {
			record.Spec.Request = &v1alpha1.FenceRequest{}
		}
		w.reset("lease")
		w.expectResets(name, c.want, 1)
	}
}

func TestARecordThatIsRefusedKeepsNoWatchdogArmed(t *testing.T) {
	w := newWorld(t, 3)
	w.run("n00")
	w.expectArmed("n00")
	w.reset("first")
	w.refuse, w.cfg.Paused = "record", true
	w.expectArmed()
}
