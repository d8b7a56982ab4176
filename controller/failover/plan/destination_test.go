package plan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

var (
	namingItsNode   = placed(cluster.Placement{NamesNode: true})
	toleratingAll   = placed(cluster.Placement{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})
	onlyOnFastNodes = placed(cluster.Placement{NodeSelector: map[string]string{"disk": "fast"}})
)

func TestAPodWithNowhereToGoIsLeftRunning(t *testing.T) {
	for name, c := range map[string]struct {
		option  podOption
		prepare func(*world)
		mention string
	}{
		"its nodeSelector":            {tiedToItsNode, func(*world) {}, "1 by the pod's nodeSelector"},
		"its nodeName":                {namingItsNode, func(*world) {}, "nodeName"},
		"it would come back":          {toleratingAll, func(*world) {}, "tolerates unmoor's taint"},
		"the other node is suspected": {using(), func(w *world) { w.Seen.Suspects = []string{"worker-2"} }, "not being Ready"},
		"there is no other node":      {using(), func(w *world) { w.OtherNodes = nil }, "no other node"},
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data), c.option))
			c.prepare(w)
			w.expectWrites()
			w.expectReason("db", reason.NowhereToGo, c.mention)
			w.confirmOff()
			w.expectWrites(fullMove("db", "data")...)
		})
	}
}

func TestTheHoldForWantOfANodeEnds(t *testing.T) {
	for name, end := range map[string]func(*world){
		"with the eviction": func(w *world) {
			w.pod("db").Deletion = &cluster.Deletion{Requested: w.now, Deadline: w.now.Add(time.Minute)}
		},
		"with a node": func(w *world) { w.OtherNodes[0].Labels = map[string]string{"disk": "fast"} },
	} {
		t.Run(name, func(t *testing.T) {
			w := downWorld(t, pod("db", using(data), onlyOnFastNodes))
			w.expectWrites()
			same(t, "it looks again", true, w.nextCheck > 0)
			end(w)
			w.expectWrites(fullMove("db", "data")...)
		})
	}
}

func TestPodsThatShareADiskNeedOneNodeThatFitsBoth(t *testing.T) {
	onlyOnGPUNodes := placed(cluster.Placement{NodeSelector: map[string]string{"gpu": "yes"}})
	w := downWorld(t, pod("a", using(data), onlyOnFastNodes), pod("b", using(data), onlyOnGPUNodes))
	w.OtherNodes[0].Labels = map[string]string{"disk": "fast"}
	w.OtherNodes = append(w.OtherNodes, &cluster.Node{Ready: corev1.ConditionTrue, Labels: map[string]string{"gpu": "yes"}})
	w.expectWrites()
	w.expectReason("a", reason.NowhereToGo)
}

func TestAReplacementThatKeepsLandingOnTheNodeIsNotDeletedInALoop(t *testing.T) {
	w := downWorld(t, pod("db", using(data), namingItsNode))
	w.confirmOff()
	deletes := 0
	for i := range 10 {
		if slices.Contains(w.settle(), "force-delete db") {
			deletes++
			w.wait(time.Second)
			createdNow := func(p *cluster.Workload) { p.UID, p.Created = k8stypes.UID(fmt.Sprint("db-", i)), w.now }
			w.schedule(pod("db", using(data), namingItsNode, pending, createdNow))
		}
	}
	same(t, "deletes", 2, deletes)
	w.expectReason("db", reason.ReplacedOnSameNode)
}

func TestNoWorkloadCanMakeTheRecordTooLargeToStore(t *testing.T) {
	pods := []cluster.Workload{pod("db", using(data))}
	for i := range 1500 {
		pods = append(pods, pod(fmt.Sprint(strings.Repeat("crowd", 45), i), namingItsNode, func(p *cluster.Workload) {
			p.Claims, p.Unresolved = []cluster.ClaimUse{{Name: "missing"}}, "claim missing is missing"
		}))
	}
	w := downWorld(t, pods...)
	w.expectWrites(fullMove("db", "data")...)
	status := w.record().Status
	encoded, err := json.Marshal(status)
	if err != nil || len(encoded) > 1<<20 {
		t.Errorf("the record has %d bytes: %v", len(encoded), err)
	}
	same(t, "held pods, and all pods", []int{1500, 1501}, []int{int(status.HeldPods), int(status.OmittedPods) + len(status.Pods)})
}

func TestAnEvictedPodIsNotFencedOffTheOnlyNodeThatFits(t *testing.T) {
	w := downWorld(t, pod("db", using(image), tiedToItsNode, terminating(time.Second)))
	w.set(values{settings.NameTrigger: "pod-terminating"})
	w.expectWrites()
	w.expectReason("db", reason.NowhereToGo)

	// An autoscaler could add a node for this one.
	w = downWorld(t, pod("db", using(image), terminating(time.Second)))
	w.OtherNodes = nil
	w.settle()
	w.expectReason("db", reason.AwaitingReplacement)
}
