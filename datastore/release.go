package datastore

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	// releaseReason is in the status of a released pod, in its DisruptionTarget condition and in its containers' states.
	releaseReason = "DeletionByUnmoor"
	// killedExitCode is what a kubelet reports of a container that it has lost.
	killedExitCode = 137
)

// MarkPodFailed gives the pod phase Failed and the DisruptionTarget condition, unless it
// has changed since it was read. Kubernetes then stops attaching its volumes even if a
// finalizer keeps the object, and a Job's podFailurePolicy can tell that it is not at fault.
func (c *Client) MarkPodFailed(ctx context.Context, pod *cluster.Pod) error {
	// A patch replaces the containers' statuses as a whole.
	whole, err := c.kube.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if err == nil {
		err = c.markFailed(ctx, whole, guardFor(pod.Meta), nil)
	}
	return Wrap(err, "marking as Failed pod", pod.Key())
}

func (c *Client) markFailed(ctx context.Context, pod *corev1.Pod, only guard, dryRun []string) error {
	body := patch[guard, none, corev1.PodStatus]{Metadata: only, Status: releasedStatus(pod, metav1.NewTime(c.Now().Server))}
	_, err := c.kube.CoreV1().Pods(pod.Namespace).
		Patch(ctx, pod.Name, k8stypes.StrategicMergePatchType, body.bytes(), metav1.PatchOptions{DryRun: dryRun}, "status")
	return err
}

// releasedStatus leaves nothing that a controller could take for success, or for a pod that runs.
func releasedStatus(pod *corev1.Pod, now metav1.Time) corev1.PodStatus {
	message := "unmoor: node " + pod.Spec.NodeName + " is down"
	state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: killedExitCode, Reason: releaseReason, Message: message, FinishedAt: now,
	}}
	if owner := controllerOf(pod); owner != nil && owner.Kind == cluster.KindJob {
		// A podFailurePolicy could fail the whole Job for an exit code that we had made up.
		state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: releaseReason, Message: message}}
	}
	stopped := func(containers []corev1.ContainerStatus) []corev1.ContainerStatus {
		containers = slices.Clone(containers)
		for i := range containers {
			if c := &containers[i]; c.State.Terminated == nil {
				c.State, c.Ready, c.Started = state, false, new(false)
			}
		}
		return containers
	}
	condition := func(kind corev1.PodConditionType, status corev1.ConditionStatus) corev1.PodCondition {
		return corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: now, Reason: releaseReason, Message: message}
	}
	return corev1.PodStatus{
		Phase: corev1.PodFailed, Reason: releaseReason, Message: message,
		Conditions: []corev1.PodCondition{
			condition(corev1.DisruptionTarget, corev1.ConditionTrue),
			condition(corev1.PodReady, corev1.ConditionFalse), condition(corev1.ContainersReady, corev1.ConditionFalse),
		},
		ContainerStatuses: stopped(pod.Status.ContainerStatuses), InitContainerStatuses: stopped(pod.Status.InitContainerStatuses),
	}
}

// ForceDeletePod deletes this very pod with no grace period.
func (c *Client) ForceDeletePod(ctx context.Context, pod *cluster.Pod) error {
	return Wrap(c.forceDelete(ctx, pod, nil), "force-deleting pod", pod.Key())
}

func (c *Client) forceDelete(ctx context.Context, pod *cluster.Pod, dryRun []string) error {
	options := metav1.NewDeleteOptions(0)
	options.Preconditions, options.DryRun = metav1.NewUIDPreconditions(string(pod.UID)), dryRun
	return c.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
}
