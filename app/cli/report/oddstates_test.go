package report_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/check"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// openRecord gives worker-1 an open record with these entries.
func openRecord(w *reporttest.World, pods ...v1alpha1.PodRecord) {
	node := w.Nodes["worker-1"]
	record := plan.RecordFor(*node)
	record.Status.Pods = pods
	node.Records = append(node.Records, record)
}

func explainPod(w *reporttest.World, name string) report.Explanation {
	return must(report.NewExplanation(w.Cluster(), cluster.PodName{Namespace: "shop", Name: name}))
}

func TestAPlanForANewNodeIgnoresTheRecordOfTheOldOne(t *testing.T) {
	w := reporttest.NewWorld()
	want := reporttest.Text(must(report.NewPlan(w.Cluster(), "worker-1")))
	openRecord(w)
	w.Nodes["worker-1"].Node.UID = "another"
	if got := reporttest.Text(must(report.NewPlan(w.Cluster(), "worker-1"))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAPlanCountsANodeThatStillRenewsTowardTheBrake(t *testing.T) {
	w := reporttest.NewWorld()
	w.Nodes["worker-1"].Node.Ready = corev1.ConditionFalse
	w.Lose("worker-2", 5*time.Minute)
	w.Lose("worker-3", 5*time.Minute)
	if pod := must(report.NewPlan(w.Cluster(), "worker-1")).Pods[0]; pod.Reason != reason.TooManyNodesDown {
		t.Errorf("as the third of five nodes to fail, its pod has %s", pod.Reason)
	}
}

func TestTheCureForTheBrakeNeverLowersTheLimit(t *testing.T) {
	w := reporttest.NewWorld()
	w.Lose("worker-1", time.Hour)
	// The manager also counts two nodes whose ports do not answer.
	openRecord(w, v1alpha1.PodRecord{Namespace: "shop", Name: "db-0", UID: "db-0", Reason: reason.TooManyNodesDown})
	if got := explainPod(w, "db-0").Decision.Commands; !slices.Equal(got, []types.Command{"unmoor settings set max-down-nodes 3"}) {
		t.Errorf("with a limit of 2 the cure is %q", got)
	}
}

func TestAPodDoesNotWaitForOneThatWasLeftAloneAndIsGone(t *testing.T) {
	w := reporttest.NewWorld()
	w.Lose("worker-1", time.Hour)
	openRecord(w, v1alpha1.PodRecord{Namespace: "shop", Name: "pg-2", UID: "old", Reason: reason.NotSelected})
	w.Pending = append(w.Pending, cluster.Workload{Pod: &cluster.Pod{
		Meta: cluster.Meta{Namespace: "shop", Name: "pg-2", UID: "new"}, Phase: corev1.PodPending,
	}})
	if e := explainPod(w, "pg-2"); e.Relation != report.Unaffected {
		t.Errorf("the relation is %s:\n%s", e.Relation, reporttest.Text(e))
	}
}

func TestAnInvalidSettingIsNotTakenForItsDefault(t *testing.T) {
	for name, untrue := range map[settings.Name]string{
		settings.NameDriverFencing: "settings set driver-fencing",
		settings.NamePolicy:        "No pod is selected",
		settings.NameDryRun:        "settings set dry-run false",
	} {
		w := reporttest.NewWorld()
		w.Values[name] += "=typo"
		for _, r := range []report.Report{check.Run(w.Cluster(), check.Facts{}), must(report.NewPlan(w.Cluster(), "worker-1"))} {
			if got := reporttest.Text(r); strings.Contains(got, untrue) || !r.Problem() {
				t.Errorf("with an invalid %s, %T says %q or sees no problem:\n%s", name, r, untrue, got)
			}
		}
	}
}

func TestHistoryTellsAReplacedNodeFromOneThatCameBack(t *testing.T) {
	record := outage()
	record.Status.Conditions = []metav1.Condition{{Type: v1alpha1.FailoverNodeDown, Reason: string(reason.NodeReplaced)}}
	got := reporttest.Text(report.NewHistory([]*v1alpha1.NodeFailover{record}, 0))
	if !strings.Contains(got, "A new Node") || strings.Contains(got, "was back") {
		t.Errorf("got\n%s", got)
	}
}
