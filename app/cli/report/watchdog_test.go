package report_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestTheCommandsShowTheWatchdogs(t *testing.T) {
	w := newWorld()
	// A dry run arms nothing, and the plan must show what would happen without it.
	w.values[settings.NameDryRun] = "true"
	for node, status := range map[string]v1alpha1.NodeWatchdogStatus{
		"worker-1": {State: v1alpha1.WatchdogDisarmed},
		"worker-2": {State: v1alpha1.WatchdogArmed, Lease: &v1alpha1.WatchdogLease{}},
		"worker-3": {State: v1alpha1.WatchdogUnable, Message: "The device is busy."},
		"worker-4": {State: v1alpha1.WatchdogDisarmed},
		"worker-5": {},
	} {
		needed := node == "worker-2" || node == "worker-3"
		w.nodes[node].Watchdog = &v1alpha1.NodeWatchdog{Spec: v1alpha1.NodeWatchdogSpec{Needed: needed}, Status: status}
		w.nodes[node].Watchdog.Spec.HardwareTest = &v1alpha1.HardwareTest{
			NodeName: "worker-1", Hardware: status.Hardware, FinishedAt: metav1.NewMicroTime(now), Succeeded: true,
		}
	}
	check := report.NewCheck(w.cluster(), report.CheckFacts{})
	check.Findings = slices.DeleteFunc(check.Findings, func(f report.Finding) bool {
		return f.Area != report.WatchdogsArea && f.Area != report.DevicesArea
	})
	plan, err := report.NewPlan(w.cluster(), "worker-1")
	if err != nil {
		t.Fatal(err)
	}
	down := metav1.NewMicroTime(now)
	record := &v1alpha1.NodeFailover{Spec: v1alpha1.NodeFailoverSpec{NodeName: "worker-1"}, Status: v1alpha1.NodeFailoverStatus{
		Phase: v1alpha1.PhaseRecovered, DownAt: &down,
		Watchdog: &v1alpha1.WatchdogFence{RevokedAt: down, ExpiredAt: new(metav1.NewMicroTime(now.Add(21 * time.Second)))},
	}}
	history := report.NewHistory([]*v1alpha1.NodeFailover{record}, 0)
	golden.Match(t, "watchdogs", strings.Join([]string{text(check), text(plan), text(history)}, "\n---\n"))
}

var rackServer = v1alpha1.WatchdogHardware{Model: "Acme R1", Firmware: "2.1", Driver: "iTCO_wdt"}

// withWatchdogs gives each node an agent that is ready to arm a tested watchdog.
func withWatchdogs() *world {
	w := newWorld()
	for name, node := range w.nodes {
		node.Watchdog = &v1alpha1.NodeWatchdog{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: v1alpha1.NodeWatchdogSpec{HardwareTest: &v1alpha1.HardwareTest{
				NodeName: "worker-9", Hardware: rackServer, FinishedAt: metav1.NewMicroTime(now.Add(-time.Hour)), Succeeded: true,
			}},
			Status: v1alpha1.NodeWatchdogStatus{
				State: v1alpha1.WatchdogDisarmed, Hardware: rackServer, Voter: &v1alpha1.Voter{Key: v1alpha1.PublicKey(name)},
			},
		}
	}
	return w
}

func (w *world) checkOf(keep func(report.Finding) bool) report.Check {
	check := report.NewCheck(w.cluster(), report.CheckFacts{})
	check.Findings = slices.DeleteFunc(check.Findings, func(f report.Finding) bool { return !keep(f) })
	return check
}

func TestCheckAndPlanTrustOnlyAWatchdogThatCanBringAProof(t *testing.T) {
	type watchdog = v1alpha1.NodeWatchdog
	untested := func(w *watchdog) { w.Spec.HardwareTest = nil }
	ranOn := func(w *watchdog) { w.Status.Failure = &v1alpha1.WatchdogFailure{Lease: "old", At: metav1.NewTime(now)} }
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
		c.change(w.nodes["worker-1"].Watchdog)
		plan, err := report.NewPlan(w.cluster(), "worker-1")
		if err != nil || plan.Resets != c.resets {
			t.Errorf("%s: the plan has a reset: %t (%v)", c.name, plan.Resets, err)
		}
		all = append(all, "--- "+c.name, text(w.checkOf(func(f report.Finding) bool {
			return f.Area == report.WatchdogsArea && slices.Contains(f.Subjects, "worker-1")
		})))
	}
	golden.Match(t, "watchdog-tests", strings.Join(all, "\n"))
}

func TestCheckFailsIfOneDomainHasAMajorityOfTheVoters(t *testing.T) {
	for racks, want := range map[string]string{
		"aabbc": "",
		"aaabc": "failed: rack=a has a majority of the voters of 5 nodes",
		"aaaaa": "",
		"aaaa":  "note: The voters are chosen at random",
		"aaab":  "failed: rack=a has a majority of the voters of 4 nodes",
	} {
		w := withWatchdogs()
		for i, name := range slices.Sorted(maps.Keys(w.nodes)) {
			if node := w.nodes[name]; i < len(racks) {
				node.Node.Labels["rack"], node.Watchdog.Spec.TopologyKey = racks[i:i+1], "rack"
			} else {
				node.Watchdog = nil
			}
		}
		var got string
		for _, f := range w.checkOf(func(f report.Finding) bool { return f.Topic == report.VotersTopic }).Findings {
			got += string(f.Level) + ": " + f.Summary
		}
		if got != want {
			t.Errorf("the racks %s give %q, want %q", racks, got, want)
		}
	}
}

func TestCheckCountsTheTimeoutThatAutoStandsFor(t *testing.T) {
	for timeout, want := range map[string]int{"auto": 78, "15s": 29} {
		w := withWatchdogs()
		w.values[settings.NameTrigger], w.values[settings.NameSelfFenceTimeout] = string(settings.HeartbeatLost), timeout
		findings := w.checkOf(func(f report.Finding) bool { return f.Topic == report.DurationTopic }).Findings
		if got := findings[len(findings)-1].Seconds; got != want {
			t.Errorf("%s gives %d s, want %d", timeout, got, want)
		}
	}
}

func TestHistoryShowsAResetThatNoFailoverAskedFor(t *testing.T) {
	var records []*v1alpha1.NodeFailover
	for _, confirmed := range []bool{true, false} {
		records = append(records, &v1alpha1.NodeFailover{
			ObjectMeta: metav1.ObjectMeta{Name: "worker-1-0a1b2c3d", CreationTimestamp: metav1.NewTime(now.Add(time.Minute))},
			Spec:       v1alpha1.NodeFailoverSpec{NodeName: "worker-1"},
			Status: v1alpha1.NodeFailoverStatus{
				Phase: v1alpha1.PhaseCompleted, Reset: &v1alpha1.WatchdogReset{BootedAt: metav1.NewTime(now), Confirmed: confirmed},
			},
		})
	}
	golden.Match(t, "history-resets", text(report.NewHistory(records, 0)))
}
