package report_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func (w *world) addDevice(node string, ready metav1.ConditionStatus, why, message string) {
	w.nodes[node].Devices = []*v1alpha1.FenceDevice{{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-bmc", UID: "device"}, Spec: v1alpha1.FenceDeviceSpec{NodeName: node},
		Status: v1alpha1.FenceDeviceStatus{
			Power:      v1alpha1.PowerStateOn,
			Conditions: []metav1.Condition{{Type: v1alpha1.DeviceReady, Status: ready, Reason: why, Message: message}},
		},
	}}
}

func TestTheCommandsShowTheDevice(t *testing.T) {
	w := newWorld()
	w.addDevice("worker-1", metav1.ConditionTrue, "Verified", "")
	w.addDevice("worker-2", metav1.ConditionFalse, "Unauthorized", "The device refuses the credentials.")
	check := report.NewCheck(w.cluster(), report.CheckFacts{})
	check.Findings = slices.DeleteFunc(check.Findings, func(f report.Finding) bool { return f.Area != report.DevicesArea })
	plan, err := report.NewPlan(w.cluster(), "worker-1")
	if err != nil {
		t.Fatal(err)
	}
	explanation, err := report.NewExplanation(w.cluster(), cluster.PodName{Namespace: "shop", Name: "queue-0"})
	if err != nil {
		t.Fatal(err)
	}
	at := func(seconds time.Duration) *metav1.MicroTime {
		return new(metav1.NewMicroTime(now.Add(seconds * time.Second)))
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
	golden.Match(t, "devices", strings.Join([]string{text(check), text(plan), text(explanation), text(history)}, "\n---\n"))
}
