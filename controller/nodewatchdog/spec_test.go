package nodewatchdog

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func (w *world) record(node string) *v1alpha1.NodeFailover {
	record := &v1alpha1.NodeFailover{Spec: v1alpha1.NodeFailoverSpec{NodeName: node}}
	w.records = append(w.records, record)
	return record
}

func TestTheTimeoutThatAutoStandsFor(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   time.Duration
	}{
		"the defaults":   {func(*world) {}, 5 * time.Minute},
		"heartbeat-lost": {func(w *world) { w.cfg.Trigger = settings.HeartbeatLost }, time.Minute},
		"node-not-ready": {func(w *world) { w.cfg.Trigger = settings.NodeNotReady }, time.Minute},
		"one fast pod":   {func(w *world) { w.run("n00").NamespaceTrigger = cluster.TriggerHeartbeatLost }, time.Minute},
		"a fast pod that needs no watchdog": {func(w *world) {
			pod := w.run("n00")
			pod.NamespaceTrigger, pod.AllowDeletion = cluster.TriggerHeartbeatLost, cluster.AllowDeletionFalse
		}, 5 * time.Minute},
		"a short toleration":  {func(w *world) { w.run("n00").Eviction.ToleratedSeconds = 120 }, 2 * time.Minute},
		"no toleration":       {func(w *world) { w.run("n00").Eviction = cluster.Eviction{} }, time.Minute},
		"never evicted":       {func(w *world) { w.pods["n00"][0].Eviction = cluster.Eviction{Never: true} }, 10 * time.Minute},
		"a long grace period": {func(w *world) { w.pods["n00"][0].Eviction.GraceSeconds = 3600 }, 10 * time.Minute},
		"that, cut short": {func(w *world) {
			w.pods["n00"][0].Eviction.GraceSeconds, w.cfg.MaxTerminationWait = 3600, time.Minute
		}, 6 * time.Minute},
		"a slow device": {func(w *world) { w.deviceTimeout = time.Minute }, 3 * time.Minute},
		"a set timeout": {func(w *world) { w.cfg.SelfFenceTimeout = 15 * time.Second }, 15 * time.Second},
	} {
		w := newWorld(t, 3)
		w.run("n00")
		c.change(w)
		if w.expectArmed("n00"); w.spec("n00").SelfFenceTimeout.Duration != c.want {
			t.Errorf("%s: the timeout is %s, want %s", name, w.spec("n00").SelfFenceTimeout.Duration, c.want)
		}
	}
}

func TestTheTimeoutIsSteady(t *testing.T) {
	w := newWorld(t, 3)
	w.run("n00")
	w.settle()
	for name, change := range map[string]func(){
		"a pod that is due a little sooner": func() { w.run("n00").Eviction.GraceSeconds = 10 },
		"a pod that is due later":           func() { w.run("n00").Eviction.ToleratedSeconds = 900 },
		"a pod that is being deleted":       func() { w.run("n00").Deletion = &cluster.Deletion{} },
		"a broken watch": func() {
			for i := range w.pods["n00"] {
				w.pods["n00"][i].BrokenWatch = "statefulsets"
			}
		},
	} {
		change()
		if w.settle(); w.armings["n00"] != 1 {
			t.Fatalf("%s costs a new lease, of %s", name, w.spec("n00").SelfFenceTimeout)
		}
	}
}

func TestARequestArmsTheWatchdogWhateverThePods(t *testing.T) {
	type want struct {
		needed, testing bool
		timeout         time.Duration
	}
	idle := want{false, false, time.Minute}
	for name, c := range map[string]struct {
		change func(*world, *v1alpha1.NodeFailover)
		want   want
	}{
		"a test": {func(*world, *v1alpha1.NodeFailover) {}, want{true, true, 15 * time.Second}},
		"no test": {func(w *world, r *v1alpha1.NodeFailover) {
			w.run("n00")
			r.Spec.Request.Test = false
		}, want{true, false, 15 * time.Second}},
		"a shorter setting": {func(w *world, _ *v1alpha1.NodeFailover) {
			w.cfg.SelfFenceTimeout = 5 * time.Second
		}, want{true, true, 5 * time.Second}},
		"a failed test":    {func(w *world, _ *v1alpha1.NodeFailover) { w.test("n00", 1, false) }, want{true, true, 15 * time.Second}},
		"for the device":   {func(_ *world, r *v1alpha1.NodeFailover) { r.Spec.Request.Fence = v1alpha1.ByDevice }, idle},
		"with its result":  {func(_ *world, r *v1alpha1.NodeFailover) { r.Status.RequestResult = &v1alpha1.FenceResult{} }, idle},
		"dry-run":          {func(w *world, _ *v1alpha1.NodeFailover) { w.cfg.DryRun = true }, idle},
		"paused":           {func(w *world, _ *v1alpha1.NodeFailover) { w.cfg.Paused = true }, idle},
		"invalid settings": {func(w *world, _ *v1alpha1.NodeFailover) { w.cfg.Problems = []settings.Problem{{}} }, idle},
		"maintenance":      {func(w *world, _ *v1alpha1.NodeFailover) { w.nodes["n00"].Maintenance = types.MaintenanceAnnotation }, idle},
	} {
		w := newWorld(t, 3)
		record := w.record("n00")
		record.Spec.Request = &v1alpha1.FenceRequest{Fence: v1alpha1.ByWatchdog, Test: true}
		c.change(w, record)
		w.settle()
		spec := w.spec("n00")
		if got := (want{spec.Needed, spec.Testing, spec.SelfFenceTimeout.Duration}); got != c.want {
			t.Errorf("%s: the spec has %+v, want %+v", name, got, c.want)
		}
	}
}

var rackServer = v1alpha1.WatchdogHardware{Model: "Acme R1", Firmware: "2.1", Driver: "iTCO_wdt"}

func fleetOfOneModel(t *testing.T, hardware v1alpha1.WatchdogHardware) *world {
	w := newWorld(t, 4)
	for _, own := range w.watchdogs {
		own.Status.Hardware = hardware
	}
	return w
}

func (w *world) test(node string, hour int, succeeded bool) {
	result := v1alpha1.FenceResult{FinishedAt: metav1.NewMicroTime(time.Unix(int64(hour)*3600, 0)), Succeeded: succeeded}
	w.watchdogs[node].Spec.Test = &v1alpha1.WatchdogTest{FenceResult: result, Hardware: w.watchdogs[node].Status.Hardware}
}

func (w *world) expectTested(want ...string) {
	w.t.Helper()
	w.settle()
	tested := slices.DeleteFunc(w.names(), func(name string) bool { return !w.watchdogs[name].Tested() })
	if !slices.Equal(tested, want) {
		w.t.Fatalf("%q count as tested, want %q", tested, want)
	}
}

func TestATestCountsForEqualMachinesAndOutlastsItsNode(t *testing.T) {
	w := fleetOfOneModel(t, rackServer)
	w.watchdogs["n03"].Status.Hardware.Firmware = "2.2"
	w.expectTested()
	w.test("n00", 1, true)
	if w.expectTested("n00", "n01", "n02"); w.spec("n00").Test == nil || w.spec("n01").HardwareTest.Hardware != rackServer {
		t.Fatalf("the specs are %+v and %+v", w.spec("n00"), w.spec("n01"))
	}
	w.remove("n00")
	w.restartManager()
	w.add("n04")
	w.watchdogs["n04"].Status.Hardware = rackServer
	if w.expectTested("n01", "n02", "n04"); w.spec("n04").HardwareTest.NodeName != "n00" {
		t.Errorf("the test is %+v", w.spec("n04").HardwareTest)
	}
	w.watchdogs["n01"].Status.Hardware.Firmware = "2.2"
	w.expectTested("n02", "n04")
}

func TestALaterFailedTestCountsForEqualMachinesAndOutlastsItsNode(t *testing.T) {
	w := fleetOfOneModel(t, rackServer)
	w.add("n04")
	w.run("n02")
	w.test("n00", 1, true)
	w.expectArmed("n02")
	w.test("n01", 2, false)
	w.expectTested()
	w.expectArmed()
	w.remove("n01")
	w.restartManager()
	w.expectTested()
	w.test("n03", 3, true)
	w.expectTested("n00", "n02", "n03")
	w.expectArmed("n02")
}

func TestAMachineWithNoModelIsLikeNoOther(t *testing.T) {
	w := fleetOfOneModel(t, v1alpha1.WatchdogHardware{Driver: "iTCO_wdt"})
	w.test("n00", 1, true)
	w.test("n01", 2, false)
	w.expectTested("n00")
}

func TestATestOfAnotherMachineWakesThisOne(t *testing.T) {
	w := fleetOfOneModel(t, rackServer)
	w.settle()
	w.test("n00", 1, true)
	if _, err := w.reconciler.Reconcile(t.Context(), VotersKey); err != nil || !w.woken["n01"] {
		t.Errorf("%v are woken: %v", w.woken, err)
	}
}
