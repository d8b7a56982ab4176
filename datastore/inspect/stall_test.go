package inspect

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestAStallIsTheMostTellingPartOfAStatus(t *testing.T) {
	waiting := func(name, reason, message string) []corev1.ContainerStatus {
		state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
		return []corev1.ContainerStatus{{Name: name, State: state}}
	}
	for name, c := range map[string]struct {
		status corev1.PodStatus
		want   *cluster.Stall
	}{
		"running": {corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "app"}}}, nil},
		"no node fits": {
			corev1.PodStatus{Conditions: []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "0/3"},
			}},
			&cluster.Stall{By: "scheduler", Reason: "Unschedulable", Message: "0/3"},
		},
		"refused": {
			corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu", Message: "full"},
			&cluster.Stall{By: "kubelet", Reason: "OutOfcpu", Message: "full"},
		},
		"mounting": {
			corev1.PodStatus{ContainerStatuses: waiting("app", "ContainerCreating", "")},
			&cluster.Stall{By: "kubelet", Reason: "ContainerCreating"},
		},
		"one container of two has a cause": {
			corev1.PodStatus{
				InitContainerStatuses: waiting("init", "PodInitializing", ""),
				ContainerStatuses:     waiting("app", "ErrImagePull", "not found"),
			},
			&cluster.Stall{By: "kubelet", Reason: "ErrImagePull", Message: "container app: not found"},
		},
	} {
		if diff := cmp.Diff(c.want, stallOf(&corev1.Pod{Status: c.status})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestTheLatestWarningIsNotTheSchedulersOnceThePodHasANode(t *testing.T) {
	event := func(by, reason string, second int64) corev1.Event {
		return corev1.Event{Source: corev1.EventSource{Component: by}, Reason: reason, LastTimestamp: metav1.NewTime(time.Unix(second, 0))}
	}
	events := []corev1.Event{
		event("kubelet", "FailedMount", 2),
		event("attachdetach-controller", "FailedAttachVolume", 1),
		event("default-scheduler", "FailedScheduling", 3),
	}
	got := latestWarning(&corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}}, events)
	if diff := cmp.Diff(&cluster.Stall{By: "kubelet", Reason: "FailedMount"}, got); diff != "" {
		t.Error(diff)
	}
}
