package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
)

var outages = map[string]func(*testing.T) *world{
	"detach": func(t *testing.T) *world { return downWorld(t, pod("db", using(data))) },
	"group": func(t *testing.T) *world {
		return downWorld(t, pod("a", using(data)), pod("b", using(data, logs)))
	},
	"node off": func(t *testing.T) *world {
		w := downWorld(t, pod("db", using(data, unfenced)))
		w.powerOff(types.CloudShutdownTaint)
		return w
	},
	"never mounted": func(t *testing.T) *world {
		w := downWorld(t, pod("db", using(data), pending))
		w.attachment(data).Attached = false
		return w
	},
	"network fence": func(t *testing.T) *world { return downWorld(t, pod("db", using(image))) },
	"network fence of two systems": func(t *testing.T) *world {
		w := downWorld(t, pod("a", using(image)), pod("b", using(backup)))
		w.addStorage("west")
		return w
	},
	"leftover, network fence": func(t *testing.T) *world { return leftoverWorld(t, image) },
	"leftover":                func(t *testing.T) *world { return leftoverWorld(t, data) },
	"leftover, node off": func(t *testing.T) *world {
		w := leftoverWorld(t, unfenced)
		w.confirmOff()
		return w
	},
}

// afterEveryWrite runs each outage up to each of its writes, and hands it to then. Besides
// what then asserts, the world checks each forced write and each fixed point.
func afterEveryWrite(t *testing.T, then func(w *world, done, all []string)) {
	afterEveryWriteOf(t, outages, then)
}

func afterEveryWriteOf(t *testing.T, outages map[string]func(*testing.T) *world, then func(w *world, done, all []string)) {
	for name, begin := range outages {
		all := begin(t).settle()
		for writes, crashed := 1, true; crashed; writes++ {
			t.Run(fmt.Sprint(name, " after write ", writes), func(t *testing.T) {
				w := begin(t)
				var done []string
				crashed = false // Ends the loop if the run is fatal.
				done, crashed = w.crashAfter(writes)
				then(w, done, all)
			})
		}
	}
}

// recover brings the node back for good, with a kubelet that finishes deletions, and
// expects the outage to end with no mark left.
func (w *world) recover() {
	w.t.Helper()
	w.comeBack()
	for _, taint := range w.Node.OffTaints() {
		w.removeTaint(taint.Key)
	}
	w.settle()
	w.Pods = slices.DeleteFunc(w.Pods, func(p types.Workload) bool { return p.Deletion != nil })
	var mounts []types.Mount
	for _, p := range w.Pods {
		if p.Live() {
			mounts = append(mounts, p.Mounts...)
		}
	}
	w.listInUse(mounts...)
	w.settle()
	w.wait(time.Hour)
	w.settle()

	same(w.t, "open record", nil, w.OpenRecord())
	same(w.t, "taints", nil, w.Node.Taints)
	same(w.t, "an attachment is held", false, slices.ContainsFunc(w.Attachments, func(a *types.Attachment) bool { return a.Held }))
}

func TestNewLeaderFinishesTheWorkOnce(t *testing.T) {
	afterEveryWrite(t, func(w *world, done, all []string) {
		w.restartWaits()
		done = append(done, w.settle()...)
		w.wait(downDelay)
		done = append(done, w.settle()...)
		// A new leader decides again what has not been fenced, and may drop a hold meanwhile.
		if i := slices.IndexFunc(done, func(name string) bool { return strings.HasPrefix(name, "let go") }); i == 2 {
			done = slices.Delete(done, 1, 3)
		}
		slices.Sort(done)
		same(w.t, "writes of both leaders", slices.Sorted(slices.Values(all)), done)
		same(w.t, "records", 1, len(w.Records))
		w.recover()
	})
}

func TestNodeReturnsAtAnyStep(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		w.renew()
		w.settle()
		w.recover()
	})
}

func TestNodeReturnsAtAnyStepAndDiesAgain(t *testing.T) {
	for name, seen := range map[string]bool{"seen": true, "unseen": false} {
		t.Run(name, func(t *testing.T) {
			afterEveryWrite(t, func(w *world, _, _ []string) {
				w.comeBack()
				if seen {
					w.settle()
				}
				w.goDown()
				w.settle()
				w.confirmOff()
				w.settle()
				same(w.t, "live pods", false, slices.ContainsFunc(w.Pods, func(p types.Workload) bool { return p.Live() }))
				w.recover()
			})
		})
	}
}

func TestVetoAtAnyStepTouchesNoPod(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		w.set(values{settings.NameNamespaceBlacklist: "*"})
		before := w.podStates()
		w.settle()
		w.recover()
		same(w.t, "pods", before, w.podStates())
	})
}

func (w *world) podStates() (states []string) {
	for _, p := range w.Pods {
		states = append(states, fmt.Sprint(p.Name, p.Phase, p.Deletion))
	}
	return states
}

func TestDryRunAtAnyStepWritesNothing(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		w.set(values{settings.NameDryRun: "true"})
		w.expectWrites()
		w.comeBack()
		w.expectWrites()
		w.set(values{settings.NameDryRun: "false"})
		w.recover()
	})
}

func TestInvalidGuardAtAnyStepForcesNothing(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		invalid(settings.NameNamespaceBlacklist)(w)
		same(w.t, "writes other than letting go", nil, slices.DeleteFunc(w.settle(), func(name string) bool { return strings.HasPrefix(name, "let go") }))
		w.cfg.Problems = nil
		w.settle()
		same(w.t, "pods", nil, w.podStates())
	})
}

func TestRecordIsDeletedAtAnyStep(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		w.Records = nil
		w.settle()
		w.recover()
	})
}

func TestNodeIsDeletedAtAnyStep(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		w.Node, w.Lease = nil, nil
		w.confirmOff()
		w.settle()
		w.wait(time.Hour)
		w.settle()
		same(w.t, "pods", nil, w.podStates())
		same(w.t, "attachments", nil, w.Attachments)
		same(w.t, "open record", nil, w.OpenRecord())
	})
}
