package datastore

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Exited is half of the proof Unmounted.
func TestOurOwnWordForAContainersEndIsNoProof(t *testing.T) {
	pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}}}
	pod.Status = releasedStatus(pod, metav1.Now())
	if TrimPod(pod).Exited {
		t.Error("a released pod counts as stopped by its kubelet")
	}
	pod.Status.ContainerStatuses[0].State.Terminated.Reason = "Error"
	if !TrimPod(pod).Exited {
		t.Error("the kubelet's word does not count")
	}
}
