package check_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestCheckShowsTheWatchdogs(t *testing.T) {
	w := reporttest.NewWorld()
	w.Values[settings.NameDryRun] = "true"
	w.AddWatchdogs()
	golden.Match(t, "check-watchdogs", reporttest.Text(checkOf(w, func(f report.Finding) bool {
		return f.Area == report.WatchdogsArea || f.Area == report.DevicesArea
	})))
}

var rackServer = v1alpha1.WatchdogHardware{Model: "Acme R1", Firmware: "2.1", Driver: "iTCO_wdt"}

// withWatchdogs gives each node an agent that is ready to arm a tested watchdog.
func withWatchdogs() *reporttest.World {
	w := reporttest.NewWorld()
	for name, node := range w.Nodes {
		node.Watchdog = &v1alpha1.NodeWatchdog{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: v1alpha1.NodeWatchdogSpec{HardwareTest: &v1alpha1.HardwareTest{
				NodeName: "worker-9", Hardware: rackServer, FinishedAt: metav1.NewMicroTime(reporttest.Now.Add(-time.Hour)), Succeeded: true,
			}},
			Status: v1alpha1.NodeWatchdogStatus{
				State: v1alpha1.WatchdogDisarmed, Hardware: rackServer, Voter: &v1alpha1.Voter{Key: v1alpha1.PublicKey(name)},
			},
		}
	}
	return w
}

func TestCheckAndPlanTrustOnlyAWatchdogThatCanBringAProof(t *testing.T) {
	type watchdog = v1alpha1.NodeWatchdog
	untested := func(w *watchdog) { w.Spec.HardwareTest = nil }
	ranOn := func(w *watchdog) {
		w.Status.Failure = &v1alpha1.WatchdogFailure{Lease: "old", At: metav1.NewTime(reporttest.Now)}
	}
	unprovable := func(w *watchdog) { w.Spec.Unprovable, w.Spec.Withheld = true, true }
	var all []string
	for _, c := range []struct {
		name   string
		change func(*watchdog)
		resets bool
	}{
		{"tested", func(*watchdog) {}, true},
		{"untested", untested, false},
		{"untested, and allowed", func(w *watchdog) { untested(w); w.Status.UntestedAllowed = true }, true},
		{"new firmware", func(w *watchdog) { w.Status.Hardware.Firmware = "2.2" }, false},
		{"a failed test", func(w *watchdog) {
			w.Spec.HardwareTest.Succeeded, w.Status.UntestedAllowed = false, true
		}, false},
		{"ran on", ranOn, false},
		{"ran on, and tested since", func(w *watchdog) {
			ranOn(w)
			w.Spec.Test = &v1alpha1.WatchdogTest{FenceResult: v1alpha1.FenceResult{Succeeded: true}, Supersedes: "old"}
		}, true},
		{"unprovable", unprovable, false},
		{"unprovable, and yet to disarm", func(w *watchdog) { unprovable(w); w.Status.Lease = &v1alpha1.WatchdogLease{} }, false},
	} {
		w := withWatchdogs()
		c.change(w.Nodes["worker-1"].Watchdog)
		plan, err := report.NewPlan(w.Cluster(), "worker-1")
		if err != nil || plan.Resets != c.resets {
			t.Errorf("%s: the plan has a reset: %t (%v)", c.name, plan.Resets, err)
		}
		all = append(all, "--- "+c.name, reporttest.Text(checkOf(w, func(f report.Finding) bool {
			return f.Area == report.WatchdogsArea && slices.Contains(f.Subjects, "worker-1")
		})))
	}
	golden.Match(t, "watchdog-tests", strings.Join(all, "\n"))
}
