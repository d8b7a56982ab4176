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
	name      types.NamespacedName
	volumes   []volume
	startedAt metav1.Time

	// unreported is set from the end of a partition until the pod's status has been posted. A pod that still runs
	// is then reported as Running, even if someone has marked it Failed.
	unreported bool
	// posted saves comparing the status of every pod at every step.
	posted report
}

// report is all that a pod's status is made from.
type report struct {
	resourceVersion string
	running, ready  bool
}

// The exit codes of containers that did not end by themselves.
const (
	exitTerminated = 143
	exitUnknown    = 255
)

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
	state := b.pods[pod.UID]
	unreported := state != nil && state.unreported
	ranInEarlierBoot := state == nil && pod.Status.Phase == corev1.PodRunning
	switch {
	case pod.DeletionTimestamp != nil && b.deletionStuck.Load():
		return nil
	case pod.DeletionTimestamp != nil:
		b.editPods(func() { delete(b.pods, pod.UID) })
		return b.finishDeletion(ctx, pod)
	case ended(pod) && !unreported:
		b.editPods(func() { delete(b.pods, pod.UID) })
		return nil
	case b.notReady.Load():
		return nil
	case ranInEarlierBoot && pod.Spec.RestartPolicy == corev1.RestartPolicyNever && b.fleet.config.Strict:
		return b.postExit(ctx, pod, corev1.PodFailed, corev1.ContainerStateTerminated{Reason: "Unknown", ExitCode: exitUnknown})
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
		state = &podState{name: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, volumes: volumes}
		b.editPods(func() { b.pods[pod.UID] = state })
	}
	if !state.running() {
		b.tryToStart(pod, state)
	}
	now := report{resourceVersion: pod.ResourceVersion, running: state.running(), ready: state.running() && b.fleet.passesProbe(pod)}
	if now == state.posted && !state.unreported {
		return nil
	}
	// A phase never goes back, so a pod that waits after a reboot stays Running.
	phase, containers := pod.Status.Phase, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	if now.running {
		phase, containers = corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: state.startedAt}}
	}
	if err := b.postPodStatus(ctx, pod, phase, containers, now.ready); err != nil {
		return err
	}
	state.posted, state.unreported = now, false
	return nil
}

func (b *boot) tryToStart(pod *corev1.Pod, state *podState) {
	if b.fleet.config.Strict && !b.fleet.hasConfigMaps(pod) {
		return
	}
	volumes := slices.Clone(state.volumes)
	for i := range volumes {
		if !b.mount(&volumes[i]) {
			return
		}
	}
	b.editPods(func() { state.volumes, state.startedAt = volumes, b.timestamp() })
	b.noteOverlaps(state)
}

// finishDeletion acts for containers that exit as soon as they are asked to.
func (b *boot) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	if !ended(pod) {
		phase, exit := corev1.PodFailed, corev1.ContainerStateTerminated{Reason: "Completed"}
		switch {
		case b.fleet.config.Strict && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
			exit = corev1.ContainerStateTerminated{Reason: "Error", ExitCode: exitTerminated}
		case pod.Status.Phase == corev1.PodRunning:
			phase = corev1.PodSucceeded
		}
		if err := b.postExit(ctx, pod, phase, exit); err != nil {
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
