package datastore

import (
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestWhatANodeShowsOfPlannedWork(t *testing.T) {
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	for name, c := range map[string]struct {
		condition  corev1.NodeCondition
		annotation string
		want       cluster.Node
	}{
		"a graceful shutdown": {
			condition: corev1.NodeCondition{Type: corev1.NodeReady, Status: no, Message: "[PLEG is not healthy, node is shutting down]"},
			want:      cluster.Node{ShuttingDown: true},
		},
		"another trouble": {condition: corev1.NodeCondition{Type: corev1.NodeReady, Status: no, Message: "container runtime is down"}},
		"work under way": {
			condition: corev1.NodeCondition{Type: corev1.NodeMaintenanceInProgress, Status: yes},
			want:      cluster.Node{WorkCondition: corev1.NodeMaintenanceInProgress},
		},
		"work that is over":         {condition: corev1.NodeCondition{Type: corev1.NodeMaintenanceInProgress, Status: no}},
		"work that is only planned": {condition: corev1.NodeCondition{Type: corev1.NodeMaintenancePlanned, Status: yes}},
		"a note":                    {annotation: "until 2030-01-02T03:04Z", want: cluster.Node{Maintenance: types.MaintenanceAnnotation}},
		"the command's window": {annotation: `{"until":"2030-01-02T03:04:05Z","reason":"disk"}`, want: cluster.Node{
			Maintenance:       types.MaintenanceAnnotation,
			MaintenanceWindow: types.MaintenanceWindow{Until: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Reason: "disk"},
		}},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{c.condition}}}
		if c.annotation != "" {
			node.Annotations = map[string]string{types.MaintenanceAnnotation: c.annotation}
		}
		var got cluster.Node
		trimMaintenance(node, &got)
		if diff := cmp.Diff(c.want, got, cmp.Comparer(func(a, b netip.AddrPort) bool { return a == b })); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
