package report_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestTheCommandsShowTheWatchdogs(t *testing.T) {
	w := reporttest.NewWorld()
	// A dry run arms nothing, and the plan must show what would happen without it.
	w.Values[settings.NameDryRun] = "true"
	w.AddWatchdogs()
	plan, err := report.NewPlan(w.Cluster(), "worker-1")
	if err != nil {
		t.Fatal(err)
	}
	down := metav1.NewMicroTime(reporttest.Now)
	record := &v1alpha1.NodeFailover{Spec: v1alpha1.NodeFailoverSpec{NodeName: "worker-1"}, Status: v1alpha1.NodeFailoverStatus{
		Phase: v1alpha1.PhaseRecovered, DownAt: &down,
		Watchdog: &v1alpha1.WatchdogFence{RevokedAt: down, ExpiredAt: new(metav1.NewMicroTime(reporttest.Now.Add(21 * time.Second)))},
	}}
	history := report.NewHistory([]*v1alpha1.NodeFailover{record}, 0)
	golden.Match(t, "watchdogs", strings.Join([]string{reporttest.Text(plan), reporttest.Text(history)}, "\n---\n"))
}

func TestHistoryShowsAResetThatNoFailoverAskedFor(t *testing.T) {
	var records []*v1alpha1.NodeFailover
	for _, confirmed := range []bool{true, false} {
		records = append(records, &v1alpha1.NodeFailover{
			ObjectMeta: metav1.ObjectMeta{Name: "worker-1-0a1b2c3d", CreationTimestamp: metav1.NewTime(reporttest.Now.Add(time.Minute))},
			Spec:       v1alpha1.NodeFailoverSpec{NodeName: "worker-1"},
			Status: v1alpha1.NodeFailoverStatus{
				Phase: v1alpha1.PhaseCompleted, Reset: &v1alpha1.WatchdogReset{BootedAt: metav1.NewTime(reporttest.Now), Confirmed: confirmed},
			},
		})
	}
	golden.Match(t, "history-resets", reporttest.Text(report.NewHistory(records, 0)))
}
