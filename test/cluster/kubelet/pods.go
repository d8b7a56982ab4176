package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// podState is a pod that the kubelet has taken on, and whose volumes it wants.
type podState struct {
	volumes   []volume
	startedAt metav1.Time
}

func (p *podState) running() bool { return !p.startedAt.IsZero() }

func (b *boot) syncPods(ctx context.Context) {
	bound, err := b.fleet.pods.ByIndex(podsByNode, b.Name)
	if err != nil {
		b.note(err)
		return
	}
	present := sets.New[types.UID]()
	for _, object := range bound {
		pod := object.(*corev1.Pod)
		present.Insert(pod.UID)
		// Either error means that the cache is behind, and an event is on its way.
		if err := b.syncPod(ctx, pod); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			b.note(fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	b.editPods(func() {
		maps.DeleteFunc(b.pods, func(uid types.UID, _ *podState) bool { return !present.Has(uid) })
	})
}

func (b *boot) syncPod(ctx context.Context, pod *corev1.Pod) error {
	switch {
	case pod.DeletionTimestamp != nil && b.deletionStuck.Load():
		return nil
	case pod.DeletionTimestamp != nil:
		b.editPods(func() { delete(b.pods, pod.UID) })
		return b.finishDeletion(ctx, pod)
	case ended(pod):
		b.editPods(func() { delete(b.pods, pod.UID) })
		return nil
	case b.notReady.Load():
		return nil
	default:
		return b.runPod(ctx, pod)
	}
}

func (b *boot) runPod(ctx context.Context, pod *corev1.Pod) error {
	state := b.pods[pod.UID]
	if state == nil {
		volumes, err := b.fleet.volumesOf(pod)
		if err != nil {
			return err
		}
		state = &podState{volumes: volumes}
		b.editPods(func() { b.pods[pod.UID] = state })
	}
	if !state.running() && !slices.ContainsFunc(state.volumes, func(v volume) bool { return !b.canMount(v) }) {
		b.editPods(func() { state.startedAt = b.timestamp() })
	}
	if state.running() {
		return b.postPodStatus(ctx, pod, corev1.PodRunning, corev1.ContainerState{
			Running: &corev1.ContainerStateRunning{StartedAt: state.startedAt},
		})
	}
	// A phase never goes back, so a pod that waits after a reboot stays Running.
	return b.postPodStatus(ctx, pod, pod.Status.Phase, corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"},
	})
}

// finishDeletion acts for containers that exit as soon as they are asked to.
func (b *boot) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	if !ended(pod) {
		phase := corev1.PodFailed
		if pod.Status.Phase == corev1.PodRunning {
			phase = corev1.PodSucceeded
		}
		exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: b.timestamp()}}
		if err := b.postPodStatus(ctx, pod, phase, exited); err != nil {
			return err
		}
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil // Only a finalizer keeps it.
	}
	return b.fleet.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (b *boot) editPods(edit func()) {
	b.podsMu.Lock()
	defer b.podsMu.Unlock()
	edit()
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
