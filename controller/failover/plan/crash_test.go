package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func isLettingGo(write string) bool { return strings.HasPrefix(write, "let go") }

var outages = map[string]func(*testing.T) *world{
	"detach": func(t *testing.T) *world { return downWorld(t, pod("db", using(data))) },
	"group": func(t *testing.T) *world {
		return downWorld(t, pod("a", using(data)), pod("b", using(data, logs)))
	},
	"node off": func(t *testing.T) *world {
		w := downWorld(t, pod("db", using(data, unfenced)))
		w.taintByHand()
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

// returnClean brings the node back, with a kubelet that finishes deletions and unmounts.
func (w *world) returnClean() {
	w.t.Helper()
	w.comeBack()
	w.removeTaint(types.OutOfServiceTaint)
	w.settle()
	w.Pods = slices.DeleteFunc(w.Pods, func(p cluster.Workload) bool { return p.Deletion != nil })
	var mounts []cluster.Mount
	for _, p := range w.Pods {
		if p.Live() {
			mounts = append(mounts, p.Mounts...)
		}
	}
	w.listInUse(mounts...)
	w.settle()
	w.wait(time.Hour)
	w.settle()
}

// recover also reboots a node that is fenced, and expects the outage to end with no mark left.
func (w *world) recover() {
	w.t.Helper()
	if w.returnClean(); len(w.Fences) > 0 {
		same(w.t, "the fenced node is tainted", true, w.Node.HasTaint(types.FailedOverTaint))
		w.reboot()
		w.settle()
	}
	same(w.t, "open record", nil, w.OpenRecord())
	same(w.t, "taints", nil, w.Node.Taints)
	same(w.t, "an attachment is held", false, slices.ContainsFunc(w.Attachments, func(a *cluster.Attachment) bool { return a.Held }))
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
				same(w.t, "live pods", false, slices.ContainsFunc(w.Pods, func(p cluster.Workload) bool { return p.Live() }))
				w.recover()
			})
		})
	}
}

// cutsOff reports whether any of the writes takes a volume from its pod.
func cutsOff(writes []string) bool {
	return slices.ContainsFunc(writes, func(name string) bool { return strings.HasPrefix(name, "detach") || strings.HasPrefix(name, "fence") })
}

func TestAChangeOfMindAtAnyStepLeavesNoPodWithoutItsVolume(t *testing.T) {
	for name, change := range map[string]values{
		"veto": {settings.NameNamespaceBlacklist: "*"}, "dry run": {settings.NameDryRun: "true"}, "policy": {settings.NamePolicy: doNothing},
	} {
		t.Run(name, func(t *testing.T) {
			afterEveryWrite(t, func(w *world, done, _ []string) {
				w.set(change)
				want := w.podStates()
				if rest := w.settle(); cutsOff(done) {
					want = nil
				} else if len(want) > 0 || name == "dry run" {
					same(w.t, "writes other than letting go", nil, slices.DeleteFunc(rest, isLettingGo))
				}
				same(w.t, "pods", want, w.podStates())
				w.recover()
				same(w.t, "pods after the return", want, w.podStates())
			})
		})
	}
}

func TestADetachThatLandsAfterTheVetoIsStillFinished(t *testing.T) {
	w := downWorld(t, pod("db", using(data)))
	w.runUntil("hold data")
	w.pod("db").AllowDeletion = cluster.AllowDeletionFalse
	w.runUntil(bookkeeping)
	w.attachment(data).Deleting = true
	w.expectWrites("fail db", "force-delete db", "unlist data", "let go data")
}

func (w *world) podStates() (states []string) {
	for _, p := range w.Pods {
		states = append(states, fmt.Sprint(p.Name, p.Phase, p.Deletion))
	}
	return states
}

func TestInvalidGuardAtAnyStepForcesNothing(t *testing.T) {
	afterEveryWrite(t, func(w *world, _, _ []string) {
		invalid(settings.NameNamespaceBlacklist)(w)
		same(w.t, "writes other than letting go", nil, slices.DeleteFunc(w.settle(), isLettingGo))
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
		w.wait(time.Second)
		w.confirmOff()
		w.settle()
		w.wait(time.Hour)
		w.settle()
		same(w.t, "pods", nil, w.podStates())
		same(w.t, "attachments", nil, w.Attachments)
		same(w.t, "open record", nil, w.OpenRecord())
	})
}
