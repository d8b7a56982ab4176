package plan_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
)

func TestCleanup(t *testing.T) {
	const taintRisk = "the taint on node " + nodeName
	everyMark := []string{"let go data", "untaint"}
	for name, c := range map[string]struct {
		prepare func(*world)
		writes  []string
		// unsafe holds a phrase from each risk.
		unsafe []string
	}{
		"no marks":                       {func(*world) {}, nil, nil},
		"held, not deleted":              {func(w *world) { w.runUntil("hold data") }, everyMark, []string{taintRisk}},
		"the pod still wants the volume": {func(w *world) { w.runUntil("detach data") }, everyMark, []string{"pod shop/db", taintRisk}},
		"the detach is not confirmed": {
			func(w *world) { w.runUntil("detach data"); w.removePod("db") }, everyMark, []string{"not confirmed", taintRisk},
		},
		"moved, and the node is away": {func(w *world) { w.settle() }, []string{"untaint"}, []string{taintRisk}},
		"moved, and the node is off":  {func(w *world) { w.settle(); w.confirmOff() }, []string{"untaint"}, nil},
		"moved, and the word is void": {func(w *world) { w.settle(); w.confirmOff(); w.renew() }, []string{"untaint"}, []string{taintRisk}},
		"back with the volume": {
			func(w *world) { w.settle(); w.comeBack(); w.listInUse(data) }, []string{"untaint"}, []string{taintRisk},
		},
		"back and clean":      {func(w *world) { w.settle(); w.comeBack() }, []string{"untaint"}, nil},
		"away with no record": {func(w *world) { w.settle(); w.Records = nil }, []string{"untaint"}, []string{taintRisk}},
		"the Node is deleted": {func(w *world) { w.runUntil("force-delete db"); w.Node = nil }, []string{"let go data"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data)))
			c.prepare(w)
			w.expectCleanup(c.writes, c.unsafe)
		})
	}
}

func TestCleanupOfANetworkFence(t *testing.T) {
	const taintRisk, fenceRisk, goneRisk = "the taint on node", "Reboot that machine", "Its Node is gone"
	lift, bothRisks := []string{"lift east"}, []string{taintRisk, fenceRisk}
	for name, c := range map[string]struct {
		prepare        func(*world)
		writes, unsafe []string
	}{
		"away":                        {func(*world) {}, lift, bothRisks},
		"away, though still Ready":    {func(w *world) { w.Node.Ready = corev1.ConditionTrue }, lift, bothRisks},
		"away with no record":         {func(w *world) { w.Records = nil }, lift, bothRisks},
		"off":                         {(*world).confirmOff, lift, nil},
		"off by a void word":          {func(w *world) { w.confirmOff(); w.renew() }, lift, bothRisks},
		"back with the volume":        {func(w *world) { w.comeBack(); w.listInUse(image) }, lift, bothRisks},
		"back with it, and no record": {func(w *world) { w.comeBack(); w.listInUse(image); w.Records = nil }, lift, bothRisks},
		"back and clean":              {(*world).comeBack, lift, nil},
		"rebooted, and away again":    {func(w *world) { w.reboot(); w.goDown(); w.Records = nil }, lift, []string{taintRisk}},
		"the Node is deleted":         {func(w *world) { w.Node = nil }, lift, []string{goneRisk}},
		"the Node is deleted and off": {func(w *world) { w.Node = nil; w.confirmOff() }, lift, nil},
		"another Node has the name":   {(*world).replaceNode, lift, []string{goneRisk}},
		"that other Node is off":      {func(w *world) { w.replaceNode(); w.Records = nil; w.confirmOff() }, lift, []string{goneRisk}},
		"being lifted":                {func(w *world) { w.reboot(); w.runUntil("lift east") }, nil, nil},
		"lifted": {
			func(w *world) { w.reboot(); w.runUntil("lift east"); w.runAddons() }, []string{"untaint", "delete fence east"}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := movedWorld(t)
			c.prepare(w)
			w.expectCleanup(c.writes, c.unsafe)
		})
	}
}

// expectCleanup takes a phrase from each risk.
func (w *world) expectCleanup(want, unsafe []string) {
	w.t.Helper()
	plan := plan.NewCleanup(w.Snapshot, w.clocks())
	var writes []string
	for _, write := range w.writesOf(plan.Actions) {
		writes = append(writes, write.name)
	}
	same(w.t, "writes", want, writes)
	if len(plan.Unsafe) != len(unsafe) {
		w.t.Fatalf("the risks are %q, want ones about %q", plan.Unsafe, unsafe)
	}
	for i, phrase := range unsafe {
		if !strings.Contains(plan.Unsafe[i], phrase) {
			w.t.Errorf("the risk %q lacks %q", plan.Unsafe[i], phrase)
		}
	}
}
