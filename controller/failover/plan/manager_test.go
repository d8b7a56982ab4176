package plan_test

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/fencing/network"
	"github.com/unmoor-io/unmoor/controller/fencing/power"
	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file plays the manager in a world: it carries out decisions one write at a time.

// bookkeeping names the writes to the record and to the device's finalizer, which tests do not list.
const bookkeeping = "bookkeeping"

type write struct {
	name string
	do   func()
}

// fullMove is the writes of the design's steps 2 to 5, for one pod with one volume.
func fullMove(pod, volume string) []string {
	return []string{
		"taint", "hold " + volume, "detach " + volume, "fail " + pod, "force-delete " + pod, "unlist " + volume, "let go " + volume,
	}
}

func (w *world) decide() []write {
	w.askDevice()
	before := w.OpenRecord().DeepCopy()
	d := plan.Decide(w.Snapshot, w.cfg, w.clocks())
	same(w.t, "the snapshot's record, which caches share, after Decide", before, w.OpenRecord())
	w.nextCheck, w.reminders = d.NextCheck, d.Reminders

	var writes []write
	if d.Record != nil && (d.Stored == nil || !equality.Semantic.DeepEqual(d.Record.Status, d.Stored.Status)) {
		writes = append(writes, write{bookkeeping, func() { w.store(d.Record) }})
	}
	writes = append(writes, w.writesOf(d.Actions)...)
	for _, record := range d.Expired {
		writes = append(writes, write{"expire", func() {
			w.Records = slices.DeleteFunc(w.Records, func(r *v1alpha1.NodeFailover) bool { return r == record })
		}})
	}
	return writes
}

// store passes the record through JSON, as the API server does.
func (w *world) store(record *v1alpha1.NodeFailover) {
	stored := &v1alpha1.NodeFailover{}
	encoded, err := json.Marshal(record)
	if err == nil {
		err = json.Unmarshal(encoded, stored)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	if i := slices.IndexFunc(w.Records, func(r *v1alpha1.NodeFailover) bool { return r.Name == record.Name }); i >= 0 {
		w.Records[i] = stored
	} else {
		w.Records = append(w.Records, stored)
	}
}

func (w *world) writesOf(actions plan.Actions) (writes []write) {
	add := func(name string, do func()) { writes = append(writes, write{name, do}) }
	if actions.Taint {
		add("taint", func() { w.setTaint(corev1.TaintEffectNoSchedule) })
	}
	for _, step := range actions.Moves {
		for _, write := range step.Fence {
			switch f := write.(type) {
			case network.Create:
				add("fence "+f.Class, func() { w.checkForce(); w.createFence(f.NetworkFence) })
			case power.Command:
				writes = append(writes, w.commandWrites(f)...)
			case watchdog.SaveSpec:
				add("revoke", func() { w.checkForce(); w.Watchdog = f.NodeWatchdog })
			}
		}
		for _, a := range step.Detach {
			if !a.Held {
				add("hold "+a.PersistentVolume, func() { a.Held = true })
			}
			add("detach "+a.PersistentVolume, func() { w.detach(a) })
		}
		for _, p := range step.Release {
			if p.Live() {
				add("fail "+p.Name, func() { w.fail(p) })
			}
			add("force-delete "+p.Name, func() { w.forceDelete(p) })
		}
	}
	for _, p := range actions.DeleteGracefully {
		add("evict "+p.Name, func() { p.Deletion = &cluster.Deletion{Requested: w.now, Deadline: w.now.Add(downDelay)} })
	}
	for _, name := range actions.Unlist {
		_, volume, _ := strings.Cut(string(name), "^")
		add("unlist "+volume, func() {
			w.checkForce(volume)
			w.Node.VolumesInUse = slices.DeleteFunc(w.Node.VolumesInUse, func(v cluster.VolumeName) bool { return v == name })
		})
	}
	for _, name := range actions.Relist {
		_, volume, _ := strings.Cut(string(name), "^")
		add("relist "+volume, func() { w.Node.VolumesInUse = append(w.Node.VolumesInUse, name) })
	}
	for _, a := range actions.RetryDetach {
		add("retry "+a.PersistentVolume, func() { a.Retried = w.now })
	}
	if actions.Cordon {
		add("cordon", func() { w.setTaint(corev1.TaintEffectPreferNoSchedule) })
	}
	for _, a := range actions.RemoveHold {
		add("let go "+a.PersistentVolume, func() { a.Held = false })
	}
	if actions.Untaint {
		add("untaint", func() {
			w.removeTaint(types.FailedOverTaint)
			w.Node.Unschedulable, w.Node.CordonedByUs, w.Node.Remounting = false, false, nil
		})
	}
	for _, write := range actions.Lift {
		switch f := write.(type) {
		case network.Unfence:
			add("lift "+f.Class, func() { f.Lifting, f.Done = true, false })
		case power.Command:
			writes = append(writes, w.commandWrites(f)...)
		case watchdog.SaveSpec:
			add(w.watchdogWrite(f), func() { w.Watchdog = f.NodeWatchdog })
		case power.Finalize:
			add(bookkeeping, func() { w.finalize(f) })
		case power.NoteTest:
			add("note the test", func() { w.Devices[0] = f.FenceDevice })
		case network.Delete:
			add("delete fence "+f.Class, func() { w.deleteFence(f.NetworkFence) })
		}
	}
	return writes
}

func (w *world) setTaint(effect corev1.TaintEffect) {
	taint := corev1.Taint{Key: types.FailedOverTaint, Effect: effect, TimeAdded: &metav1.Time{Time: w.now}}
	w.Node.Taints = append(w.Node.TaintsWithout(types.FailedOverTaint), taint)
	w.Node.Unschedulable = effect == corev1.TaintEffectPreferNoSchedule
	w.Node.CordonedByUs = w.Node.Unschedulable
}

// detach gives the volume up unless it is itself the fence, since a waiting replacement attaches once it ends.
func (w *world) detach(a *cluster.Attachment) {
	w.checkForce()
	if slices.Contains(w.storage.volumes, a.PersistentVolume) {
		w.checkForce(a.PersistentVolume)
	}
	a.Deleting = true
}

func (w *world) fail(p *cluster.Pod) {
	for _, claim := range p.Claims {
		w.checkForce(claim.Name)
	}
	p.Phase, p.WantsVolumes = corev1.PodFailed, false
}

func (w *world) forceDelete(p *cluster.Pod) {
	w.checkForce()
	p.Deletion = &cluster.Deletion{Requested: w.now, Deadline: w.now}
	if slices.Contains(w.finalized, p.Name) {
		p.Deletion.Finalizers = []string{"example.com/keep"}
	} else {
		w.removePod(p.Name)
	}
}

// checkForce holds every test to the guarantee, for a forced write that gives up these volumes.
func (w *world) checkForce(volumes ...string) {
	if w.alive {
		w.t.Error("a write was forced on a node that renews its Lease")
	}
	for _, volume := range volumes {
		if w.canWrite(volume) {
			w.t.Errorf("volume %s was given up while the old node can still write to it", volume)
		}
	}
	w.givenUp = append(w.givenUp, volumes...)
}

func (w *world) canWrite(volume string) bool {
	return w.writers[volume] && !w.poweredOff && !w.storage.refuses(volume)
}

// run lets the manager, the attacher and csi-addons work until stop says so, after a write, or none
// has anything left to do. It returns the writes, apart from the bookkeeping.
func (w *world) run(stop func(write string) bool) (names []string, stopped bool) {
	w.t.Helper()
	for range 30 {
		writes := w.decide()
		for _, write := range writes {
			write.do()
			if write.name != bookkeeping {
				names = append(names, write.name)
			}
			if stop(write.name) {
				return names, true
			}
		}
		if attacher, addons := w.runAttacher(), w.runAddons(); !attacher && !addons && len(writes) == 0 {
			w.checkAtRest()
			return names, false
		}
	}
	w.t.Fatalf("no fixed point after %v", names)
	return nil, false
}

// checkAtRest checks that time alone changes nothing before NextCheck. Otherwise a wake-up
// would be missed, or the record rewritten on every event.
func (w *world) checkAtRest() {
	w.t.Helper()
	now, next := w.now, w.nextCheck
	w.wait(cmp.Or(next, 100*day) - 1)
	if writes := w.decide(); len(writes) > 0 {
		w.t.Errorf("the write %q falls due before the next check, which is in %s", writes[0].name, next)
	}
	w.now, w.nextCheck = now, next
}

// crashAfter stops the manager after so many writes, those to the record included.
func (w *world) crashAfter(writes int) (names []string, crashed bool) {
	w.t.Helper()
	return w.run(func(string) bool { writes--; return writes == 0 })
}

func (w *world) settle() []string {
	w.t.Helper()
	names, _ := w.crashAfter(math.MaxInt)
	return names
}

// runUntil stops the manager right after the named write.
func (w *world) runUntil(last string) {
	w.t.Helper()
	if names, stopped := w.run(func(name string) bool { return name == last }); !stopped {
		w.t.Fatalf("the write %q never came, only %v", last, names)
	}
}

// expectWrites settles the world, and compares the writes that this takes.
func (w *world) expectWrites(want ...string) {
	w.t.Helper()
	same(w.t, "writes", want, w.settle())
}

// record returns the newest record.
func (w *world) record() *v1alpha1.NodeFailover {
	w.t.Helper()
	if len(w.Records) == 0 {
		w.t.Fatal("there is no record")
	}
	return w.Records[len(w.Records)-1]
}

func (w *world) entry(pod string) v1alpha1.PodRecord {
	w.t.Helper()
	for _, entry := range slices.Backward(w.record().Status.Pods) {
		if entry.Name == pod {
			return entry
		}
	}
	w.t.Fatalf("the record has no pod %s", pod)
	return v1alpha1.PodRecord{}
}

func (w *world) expectReason(pod string, want reason.Reason, mentions ...string) {
	w.t.Helper()
	entry := w.entry(pod)
	if entry.Reason != want {
		w.t.Errorf("pod %s has the reason %s, want %s. Its message: %s", pod, entry.Reason, want, entry.Message)
	}
	for _, text := range mentions {
		if !strings.Contains(entry.Message, text) {
			w.t.Errorf("the message of pod %s lacks %q: %s", pod, text, entry.Message)
		}
	}
}

func (w *world) expectPhase(want v1alpha1.FailoverPhase) {
	w.t.Helper()
	same(w.t, "phase", want, w.record().Status.Phase)
}
