package nodewatchdog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestWhoVotes(t *testing.T) {
	// Each node is listed with what sets it apart.
	for nodes, want := range map[string]string{
		"a b":                            "",
		"a b c:new":                      "",
		"a b c d e":                      "a b c d e",
		"a:control b c d":                "b c d",
		"a:control b:control c":          "a b c",
		"a:down b c":                     "a b c",
		"a:down b c d e:control":         "b c d",
		"a:stopped b c d:control":        "b c d",
		"a:rebooted b c d":               "b c d",
		"a:deleted b c":                  "",
		"a:west b:west c:west d:control": "a b c",
	} {
		w := newWorld(t, 0)
		for entry := range strings.FieldsSeq(nodes) {
			name, trait, _ := strings.Cut(entry, ":")
			w.add(name)
			switch node, status := w.nodes[name], &w.watchdogs[name].Status; trait {
			case "new":
				status.Voter = nil
			case "control":
				node.Labels["node-role.kubernetes.io/control-plane"] = ""
			case "down":
				node.Ready = corev1.ConditionUnknown
			case "stopped":
				status.State = v1alpha1.WatchdogStopped
			case "rebooted":
				node.BootID = "another"
			case "deleted":
				delete(w.nodes, name)
			default:
				node.Labels["rack"] = trait
			}
		}
		if w.reconcile(); strings.Join(w.votersOf("b"), " ") != want {
			t.Errorf("of %q the voters are %q, want %q", nodes, w.votersOf("b"), want)
		}
	}
}

func TestTheVotersAreSpreadOverTheRacks(t *testing.T) {
	for racks, most := range map[int]int{3: 2, 6: 1} {
		w := newWorld(t, 30)
		for i, name := range w.names() {
			w.nodes[name].Labels["rack"] = fmt.Sprint(i * racks / 30)
		}
		w.reconcile()
		inRack := map[string]int{}
		for _, voter := range w.votersOf("n00") {
			inRack[w.nodes[voter].Labels["rack"]]++
		}
		for rack, voters := range inRack {
			if voters > most {
				t.Errorf("of %d racks, rack %s has %d voters", racks, rack, voters)
			}
		}
	}
}

// Five nodes in a row share a rack, and nothing says so. By chance, one rack in about 25 clusters has a majority.
func TestWithoutLabelsTheVotersDoNotFollowTheNames(t *testing.T) {
	crowded := 0
	for site := range 100 {
		w := newWorld(t, 0)
		for i := range 35 {
			w.add(fmt.Sprintf("site%d-rack%d-%d", site, i/5, i%5))
		}
		first := w.names()[0]
		w.run(first)
		w.reconcile()
		voters, inRack := w.votersOf(first), map[string]int{}
		for _, voter := range voters {
			rack := voter[:len(voter)-2]
			if inRack[rack]++; inRack[rack] == 3 {
				crowded++
			}
		}
		w.restartManager()
		if w.reconcile(); !slices.Equal(w.votersOf(first), voters) {
			t.Fatalf("one manager chooses %q, and the next %q", voters, w.votersOf(first))
		}
	}
	if crowded > 20 {
		t.Errorf("one rack has a majority in %d of 100 clusters", crowded)
	}
}

func (w *world) silence(voters ...string) {
	w.hears = func(_, voter string) bool { return !slices.Contains(voters, voter) }
}

func TestVotersThatCrashOrAreFirewalledAreReplaced(t *testing.T) {
	for _, c := range []struct{ nodes, holders, silent int }{{12, 12, 3}, {12, 1, 3}, {12, 12, 1}, {12, 12, 5}, {6, 6, 3}, {4, 4, 1}} {
		w := newWorld(t, c.nodes)
		holders := w.names()[:c.holders]
		w.run(holders...)
		w.expectArmed(holders...)
		failed := w.votersOf("n00")[:c.silent]
		w.silence(failed...)
		w.expectArmed(holders...)
		w.restartManager()
		w.expectArmed(holders...)
		for _, holder := range holders {
			if voters := w.votersOf(holder); slices.ContainsFunc(voters, func(v string) bool { return slices.Contains(failed, v) }) {
				t.Errorf("%+v: %q have failed, and %s has the voters %q", c, failed, holder, voters)
			}
			if w.armings[holder] != 2 {
				t.Errorf("%+v: %s was armed %d times", c, holder, w.armings[holder])
			}
		}
	}
}

func TestAHolderThatIsFirewalledOrLiesChangesNobodyElsesVoters(t *testing.T) {
	for name, hears := range map[string]func(voters []string, voter string) bool{
		"it hears none":     func([]string, string) bool { return false },
		"it hears just one": func(voters []string, voter string) bool { return voter == voters[0] },
	} {
		w := newWorld(t, 40)
		w.run("n00", "n01")
		w.settle()
		voters := w.votersOf("n00")
		w.hears = func(holder, voter string) bool { return holder == "n00" || hears(voters, voter) }
		w.expectArmed("n00")
		if !slices.Equal(w.votersOf("n00"), voters) || w.armings["n00"] != 1 {
			t.Errorf("%s: another node's voters go from %q to %q, in %d leases", name, voters, w.votersOf("n00"), w.armings["n00"])
		}
		if unheard := len(w.spec("n01").UnheardVoters); unheard > 20 {
			t.Errorf("%s: it has gone through %d voters", name, unheard)
		}
		w.silence()
		w.expectArmed("n00", "n01")
	}
}

func TestASmallClusterKeepsItsVotersThroughABlackout(t *testing.T) {
	w := newWorld(t, 5)
	w.run("n00")
	w.settle()
	w.hears = func(holder, voter string) bool { return holder == voter }
	w.expectArmed()
	w.silence()
	if w.expectArmed("n00"); len(w.votersOf("n00")) != 5 {
		t.Errorf("the voters are %q", w.votersOf("n00"))
	}
}

func TestAnAgentThatRestartsIsNotBlamedForItsLastRun(t *testing.T) {
	w := newWorld(t, 3)
	w.run("n00")
	w.silence("n00", "n01")
	w.expectArmed()
	w.watchdogs["n01"].Status.Voter.Key = "again"
	if w.reconcile(); !slices.Equal(w.spec("n00").UnheardVoters, []v1alpha1.PublicKey{"n00"}) {
		t.Errorf("%q count as unheard", w.spec("n00").UnheardVoters)
	}
}

func TestANodeIsArmedOnlyWhileItsLossCouldBeProven(t *testing.T) {
	w := newWorld(t, 3)
	w.run("n00", "n01")
	w.expectArmed("n00", "n01")
	w.nodes["n00"].Ready = corev1.ConditionUnknown
	w.expectArmed("n00")
	if spec := w.spec("n01"); !spec.Unprovable || !spec.Withheld || !w.spec("n02").Unprovable || w.spec("n02").Withheld {
		t.Errorf("the specs are %+v and %+v", spec, w.spec("n02"))
	}
	w.nodes["n01"].Ready = corev1.ConditionUnknown
	if w.settle(); w.spec("n01").Needed {
		t.Error("it is needed again once it has lost the API server")
	}
	w.nodes["n01"].Ready = corev1.ConditionTrue
	w.add("n03")
	w.expectArmed("n00", "n01")
}

func TestALostNodeIsNotDisarmedForWantOfVoters(t *testing.T) {
	for name, lose := range map[string]func(*world){
		"not Ready": func(w *world) { w.nodes["n00"].Ready = corev1.ConditionUnknown },
		"revoked":   func(w *world) { w.watchdogs["n00"].Spec.Revocation = &v1alpha1.Revocation{Lease: "lease"} },
		"down on record": func(w *world) {
			w.record("n00").Status.DownAt = new(metav1.NowMicro())
		},
	} {
		w := newWorld(t, 3)
		w.run("n00")
		w.settle()
		lose(w)
		w.watchdogs["n01"].Status.State = v1alpha1.WatchdogStopped
		if w.reconcile(); !w.spec("n00").Needed {
			t.Errorf("a node that is %s is disarmed", name)
		}
	}
}
