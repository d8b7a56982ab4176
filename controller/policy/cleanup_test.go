package policy_test

import (
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/controller/policy"
)

func TestPlanCleanup(t *testing.T) {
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
		"the detach is not confirmed":    {func(w *world) { w.runUntil("detach data"); w.removePod("db") }, everyMark, []string{"not confirmed", taintRisk}},
		"moved, and the node is away":    {func(w *world) { w.settle() }, []string{"untaint"}, []string{taintRisk}},
		"moved, and the node is off":     {func(w *world) { w.settle(); w.confirmOff() }, []string{"untaint"}, nil},
		"moved, and the word is void":    {func(w *world) { w.settle(); w.confirmOff(); w.renew() }, []string{"untaint"}, []string{taintRisk}},
		"back with the volume":           {func(w *world) { w.settle(); w.comeBack(); w.listInUse(data) }, []string{"untaint"}, []string{taintRisk}},
		"back and clean":                 {func(w *world) { w.settle(); w.comeBack() }, []string{"untaint"}, nil},
		"away with no record":            {func(w *world) { w.settle(); w.Records = nil }, []string{"untaint"}, []string{taintRisk}},
		"the Node is deleted":            {func(w *world) { w.runUntil("force-delete db"); w.Node = nil }, []string{"let go data"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data)))
			c.prepare(w)
			plan := policy.PlanCleanup(w.Snapshot, w.clocks())
			var writes []string
			for _, write := range w.writesOf(plan.Actions) {
				writes = append(writes, write.name)
			}
			same(t, "writes", c.writes, writes)
			if len(plan.Unsafe) != len(c.unsafe) {
				t.Fatalf("the risks are %q, want ones about %q", plan.Unsafe, c.unsafe)
			}
			for i, phrase := range c.unsafe {
				if !strings.Contains(plan.Unsafe[i], phrase) {
					t.Errorf("the risk %q lacks %q", plan.Unsafe[i], phrase)
				}
			}
		})
	}
}
