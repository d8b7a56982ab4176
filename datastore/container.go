package datastore

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// DetailPod keeps what decisions about requests read.
func DetailPod(pod *corev1.Pod) *cluster.DetailedPod {
	detailed := &cluster.DetailedPod{
		Pod: TrimPod(pod), IP: pod.Status.PodIP,
		Grace: time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second,
	}
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	for i, spec := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		c := cluster.Container{Name: spec.Name, Init: i >= len(pod.Spec.Containers), Ports: spec.Ports}
		// OnFailure is not enough, since many programs exit with 0 on SIGTERM.
		if spec.RestartPolicy != nil {
			c.Restartable = *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
		} else {
			c.Restartable = !c.Init && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
		}
		if spec.Lifecycle != nil {
			c.PreStop = spec.Lifecycle.PreStop
		}
		if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); at >= 0 {
			s := statuses[at]
			c.ID, c.RestartCount, c.Running, c.Ready = s.ContainerID, s.RestartCount, s.State.Running != nil, s.Ready
			if last := s.LastTerminationState.Terminated; last != nil {
				c.ID = cmp.Or(c.ID, last.ContainerID)
			}
		}
		detailed.Containers = append(detailed.Containers, c)
	}
	return detailed
}

// containerDigest changes with every part of the containers' statuses that DetailPod keeps.
func containerDigest(pod *corev1.Pod) uint64 {
	digest := fnv.New64a()
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for _, s := range statuses {
			_, _ = fmt.Fprintln(digest, s.ContainerID, s.RestartCount, s.State.Running != nil, s.Ready)
		}
	}
	return digest.Sum64()
}

func gateOf(pod *corev1.Pod) cluster.Gate {
	if !slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: cluster.ContainerReadyGate}) {
		return cluster.GateUndeclared
	}
	switch at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == cluster.ContainerReadyGate }); {
	case at < 0:
		return cluster.GateUnset
	case pod.Status.Conditions[at].Status == corev1.ConditionTrue:
		return cluster.GateOpen
	default:
		return cluster.GateClosed
	}
}

// LiveDetailedPod returns nil only if the API server says that there is no such pod.
func (c *Client) LiveDetailedPod(ctx context.Context, name cluster.PodName) (*cluster.DetailedPod, error) {
	// A request can name anything, and client-go refuses to ask for some names.
	if len(content.IsPathSegmentName(name.Name)) > 0 {
		return nil, nil
	}
	pod, err := c.kube.CoreV1().Pods(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	return Trimmed(pod, Wrap(err, "reading pod", name.String()), DetailPod)
}

// SetGate opens or closes the readiness gate of this very pod.
func (c *Client) SetGate(ctx context.Context, pod *cluster.Pod, gate cluster.Gate) error {
	condition := corev1.PodCondition{
		Type:               cluster.ContainerReadyGate,
		Status:             corev1.ConditionTrue,
		LastTransitionTime: metav1.NewTime(c.Now().Server),
	}
	if gate == cluster.GateClosed {
		condition.Status = corev1.ConditionFalse
	}
	status := corev1.PodStatus{Conditions: []corev1.PodCondition{condition}}
	body := patch[guard, none, corev1.PodStatus]{Metadata: guardFor(pod.Meta), Status: status}
	_, err := c.kube.CoreV1().Pods(pod.Namespace).
		Patch(ctx, pod.Name, k8stypes.StrategicMergePatchType, body.bytes(), metav1.PatchOptions{}, "status")
	return Wrap(err, "setting the readiness gate of pod", pod.Key())
}

// CachedGatedPods returns the running pods that declare our readiness gate.
func (s *Store) CachedGatedPods() []*cluster.Pod {
	return cache.SortByName(s.CachedPodsWhere(func(p *cluster.Pod) bool { return p.Gate != cluster.GateUndeclared && p.Live() }))
}
