package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// postPodStatus reports every container in the given state, unless the stored
// status says so already. It thereby also restores the Ready condition that the
// node lifecycle controller clears during an outage.
func (b *boot) postPodStatus(
	ctx context.Context, stored *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState, ready bool,
) error {
	pod, now, running := stored.DeepCopy(), b.timestamp(), state.Running != nil
	pod.Status.Phase, pod.Status.HostIP = phase, b.Address.String()
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &now
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: state, Ready: ready, Started: &running,
			ContainerID: "simulated://" + string(pod.UID) + "-" + container.Name,
		})
	}
	setPodCondition(pod, corev1.PodInitialized, true, now)
	setPodCondition(pod, corev1.ContainersReady, ready, now)
	setPodCondition(pod, corev1.PodReady, ready, now)

	if equality.Semantic.DeepEqual(pod.Status, stored.Status) {
		return nil
	}
	_, err := b.fleet.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (b *boot) postExit(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, exit corev1.ContainerStateTerminated) error {
	exit.FinishedAt = b.timestamp()
	return b.postPodStatus(ctx, pod, phase, corev1.ContainerState{Terminated: &exit}, false)
}

func setPodCondition(pod *corev1.Pod, conditionType corev1.PodConditionType, holds bool, now metav1.Time) {
	condition := corev1.PodCondition{Type: conditionType, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	switch i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType }); {
	case i < 0:
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	case pod.Status.Conditions[i].Status != condition.Status:
		pod.Status.Conditions[i] = condition
	}
}

// timestamp has whole seconds, as the API stores them, so that it equals what is
// read back.
func (n *Node) timestamp() metav1.Time { return metav1.NewTime(n.now()).Rfc3339Copy() }
