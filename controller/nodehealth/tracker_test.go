package nodehealth_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

var epoch = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// watch feeds a tracker of the five healthy nodes a to e.
type watch struct {
	*nodehealth.Tracker
	t        *testing.T
	now      time.Time
	version  int
	occupied map[string]bool
	load     func(node string) nodehealth.DownNodeFacts
	cfg      settings.Settings
}

func emptyWatch(t *testing.T) *watch {
	w := &watch{t: t, now: epoch, occupied: map[string]bool{}, cfg: settings.Defaults()}
	w.load = func(string) nodehealth.DownNodeFacts { return nodehealth.DownNodeFacts{Selected: true} }
	w.Tracker = nodehealth.NewTracker(func() settings.Settings { return w.cfg }, func(node string) bool { return w.occupied[node] },
		func(node string) nodehealth.DownNodeFacts { return w.load(node) })
	return w
}

func newWatch(t *testing.T) *watch {
	w := emptyWatch(t)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		w.report(name, corev1.ConditionTrue)
		w.renew(name)
	}
	w.ConfirmConnection(w.now)
	return w
}

// pass lets time go by while the API server answers.
func (w *watch) pass(seconds int) {
	for range seconds {
		w.now = w.now.Add(time.Second)
		w.ConfirmConnection(w.now)
	}
}

func (w *watch) meta(name string) cluster.Meta {
	w.version++
	return cluster.Meta{Name: name, UID: k8stypes.UID(name), ResourceVersion: strconv.Itoa(w.version)}
}

func (w *watch) report(name string, ready corev1.ConditionStatus) *cluster.Node {
	node := &cluster.Node{Meta: w.meta(name), Ready: ready}
	w.SeeNode(name, node, w.now)
	return node
}

// renew uses a node's clock that runs backwards, since none may be trusted.
func (w *watch) renew(name string) *cluster.Lease {
	lease := &cluster.Lease{Meta: w.meta(name), Renewed: epoch.Add(-time.Duration(w.version) * time.Hour)}
	w.SeeLease(lease, w.now)
	return lease
}

const ready = -1

// expectWaits compares for how many seconds node a has been silent, and not Ready.
func (w *watch) expectWaits(silent, notReady int) {
	w.t.Helper()
	seen := w.Observation("a", w.now)
	got := [2]int{int(w.now.Sub(seen.SilentSince).Seconds()), ready}
	if !seen.NotReadySince.IsZero() {
		got[1] = int(w.now.Sub(seen.NotReadySince).Seconds())
	}
	same(w.t, "seconds silent and not Ready", [2]int{silent, notReady}, got)
}

func (w *watch) expectCount(down, all int) {
	w.t.Helper()
	seen := w.Observation("a", w.now)
	same(w.t, "down and all nodes", [2]int{down, all}, [2]int{seen.DownNodes, seen.AllNodes})
}

func (w *watch) expectBrake(on, moved bool) {
	w.t.Helper()
	gotOn, gotMoved := w.OverLimit(w.now)
	same(w.t, "the brake is on, and has moved", [2]bool{on, moved}, [2]bool{gotOn, gotMoved})
}

func TestTrackerTimesSilenceAndUnreadiness(t *testing.T) {
	w := newWatch(t)
	w.pass(40)
	w.expectWaits(40, ready)
	w.report("a", corev1.ConditionFalse)
	w.pass(5)
	w.report("a", corev1.ConditionUnknown)
	w.pass(5)
	w.expectWaits(50, 10)
	same(t, "renewed while not Ready", false, w.Observation("a", w.now).RenewedWhileNotReady)

	lease := *w.renew("a")
	same(t, "renewed while not Ready", true, w.Observation("a", w.now).RenewedWhileNotReady)
	w.pass(3)
	// A write to the Lease that is no renewal, and its absence, are no signs of life.
	lease.Meta = w.meta("a")
	w.SeeLease(&lease, w.now)
	w.SeeLease(nil, w.now)
	w.expectWaits(3, 13)
	w.report("a", corev1.ConditionTrue)
	w.expectWaits(3, ready)
}

func TestTrackerCountsNoTimeWithoutSight(t *testing.T) {
	for name, lose := range map[string]func(*watch){
		"the API server fails": func(w *watch) {
			same(w.t, "news of the loss, twice", []bool{true, false}, []bool{w.LoseConnection(), w.LoseConnection()})
		},
		"the manager is frozen": func(w *watch) { w.now = w.now.Add(6 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatch(t)
			w.report("a", corev1.ConditionUnknown)
			w.pass(60)
			lose(w)
			w.expectWaits(0, 0)
			same(t, "regained, twice", []bool{true, false}, []bool{w.ConfirmConnection(w.now), w.ConfirmConnection(w.now)})
			w.pass(4)
			w.expectWaits(4, 4)
		})
	}
}

func TestReleaseOfTheBrakeRestartsTheWaits(t *testing.T) {
	w := newWatch(t)
	w.report("a", corev1.ConditionUnknown)
	w.report("b", corev1.ConditionUnknown)
	w.expectBrake(false, false)
	w.report("c", corev1.ConditionUnknown)
	w.expectBrake(true, true)
	w.pass(60)
	w.expectBrake(true, false)
	w.expectCount(3, 5)

	w.report("c", corev1.ConditionTrue)
	w.expectBrake(false, true)
	w.pass(2)
	w.expectWaits(2, 2)
}

func TestBrakeThatOnlyADecisionSawStillWakesTheNodes(t *testing.T) {
	w := newWatch(t)
	w.report("a", corev1.ConditionUnknown)
	w.report("b", corev1.ConditionUnknown)
	w.report("c", corev1.ConditionFalse)
	w.expectBrake(false, false)
	w.pass(11)
	w.expectCount(3, 5)
	w.renew("c")
	w.expectBrake(false, true)
}

func TestDeletedNodeCountsWhileItHasPods(t *testing.T) {
	w := newWatch(t)
	w.occupied["a"] = true
	w.SeeNode("a", nil, w.now)
	w.SeeNode("b", nil, w.now)
	w.pass(7)
	w.expectCount(1, 4)
	w.expectWaits(7, 7)
}

func TestTrackerIgnoresOlderVersions(t *testing.T) {
	w := newWatch(t)
	healthy, earlier := w.report("a", corev1.ConditionTrue), w.renew("a")
	w.renew("a")
	w.report("a", corev1.ConditionUnknown)
	w.pass(9)
	w.SeeNode("a", healthy, w.now)
	w.SeeLease(earlier, w.now)
	w.expectWaits(9, 9)
}

func TestSlowReadDoesNotBringBackADeletedNode(t *testing.T) {
	w := newWatch(t)
	read := w.report("a", corev1.ConditionTrue)
	w.SeeNode("a", nil, w.now)
	w.SeeNode("a", read, w.now)
	w.pass(9)
	w.expectWaits(9, 9)
}

func TestRenewalsCountAfterEtcdIsRestoredToOlderVersions(t *testing.T) {
	w := newWatch(t)
	w.version = 1000
	w.report("a", corev1.ConditionFalse)
	w.renew("a")
	w.LoseConnection()
	w.version = 100
	w.pass(30)
	w.renew("a")
	w.report("a", corev1.ConditionTrue)
	w.expectWaits(0, ready)
}

func TestNewUIDIsAnotherNode(t *testing.T) {
	w := newWatch(t)
	w.report("a", corev1.ConditionUnknown)
	w.pass(60)
	node := &cluster.Node{Meta: w.meta("a")}
	node.UID = "another"
	w.SeeNode("a", node, w.now)
	w.pass(2)
	w.expectWaits(2, 2)
}

func TestTheOutOfServiceTaintIsDatedOnlyByWhatWasSeen(t *testing.T) {
	off, unreachable := corev1.Taint{Key: types.OutOfServiceTaint}, corev1.Taint{Key: corev1.TaintNodeUnreachable}
	shutdown := corev1.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown"}
	valued := corev1.Taint{Key: types.OutOfServiceTaint, Value: "nodeshutdown"}
	earlier, later := epoch.Add(time.Minute), epoch.Add(time.Hour)
	for name, c := range map[string]struct {
		before, after []corev1.Taint
		want          time.Time
	}{
		"it was the only change":       {[]corev1.Taint{unreachable}, []corev1.Taint{unreachable, off}, later},
		"a version may have been lost": {nil, []corev1.Taint{off, unreachable}, earlier},
		"it was there from the outset": {[]corev1.Taint{off}, []corev1.Taint{off, unreachable}, time.Time{}},
		"a cloud repeats its own word": {[]corev1.Taint{shutdown}, []corev1.Taint{shutdown, off}, time.Time{}},
		"a cloud's is left behind":     {[]corev1.Taint{shutdown, off}, []corev1.Taint{off}, time.Time{}},
		"a person adds to the cloud's": {[]corev1.Taint{shutdown}, []corev1.Taint{shutdown, valued}, later},
		"a person rewrites the copy":   {[]corev1.Taint{shutdown, off}, []corev1.Taint{shutdown, valued}, later},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWatch(t)
			w.SeeNode("a", &cluster.Node{Meta: w.meta("a"), Taints: c.before, TaintsWritten: earlier}, w.now)
			w.SeeNode("a", &cluster.Node{Meta: w.meta("a"), Taints: c.after, TaintsWritten: later}, w.now)
			same(t, "its age", c.want, w.Observation("a", w.now).OutOfService.NotBefore)
			w.SeeNode("a", &cluster.Node{Meta: w.meta("a"), TaintsWritten: later}, w.now)
			same(t, "its age once it is gone", c.want, w.Observation("a", w.now).OutOfService.NotBefore)
		})
	}
}
