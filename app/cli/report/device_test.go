package report_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestTheCommandsShowTheDevice(t *testing.T) {
	w := reporttest.NewWorld()
	w.AddDevices()
	plan, err := report.NewPlan(w.Cluster(), "worker-1")
	if err != nil {
		t.Fatal(err)
	}
	explanation, err := report.NewExplanation(w.Cluster(), cluster.PodName{Namespace: "shop", Name: "queue-0"})
	if err != nil {
		t.Fatal(err)
	}
	at := func(seconds time.Duration) *metav1.MicroTime {
		return new(metav1.NewMicroTime(reporttest.Now.Add(seconds * time.Second)))
	}
	record := &v1alpha1.NodeFailover{Spec: v1alpha1.NodeFailoverSpec{NodeName: "worker-1"}, Status: v1alpha1.NodeFailoverStatus{
		Phase: v1alpha1.PhaseRecovered, DownAt: at(0), Device: &v1alpha1.DeviceReport{Name: "worker-1-bmc", Power: v1alpha1.PowerStateOff},
		PowerFences: []v1alpha1.PowerFence{
			{Device: "worker-1-bmc", RequestedAt: *at(1)},
			{Device: "worker-1-bmc", RequestedAt: *at(200), OffAt: at(203), PowerOnRequestedAt: at(205), OnAt: at(207)},
			{Device: "worker-1-bmc", RequestedAt: *at(900), OffAt: at(903), LeftOff: v1alpha1.LeftOffRepeated},
		},
	}}
	history := report.NewHistory([]*v1alpha1.NodeFailover{record}, 0)
	texts := []string{reporttest.Text(plan), reporttest.Text(explanation), reporttest.Text(history)}
	golden.Match(t, "devices", strings.Join(texts, "\n---\n"))
}
