package workload

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
)

// ForeignNamespace has the neighbours that stand for other teams' pods.
const ForeignNamespace = "neighbours"

// neighbours returns the pods that close nodes to the workload, or that it must run beside. Nothing selects or evicts them.
func (t Twin) neighbours() (pods []controlplane.Object) {
	for _, place := range Places {
		if t.under(PodAffinity) && !t.closes(PodAffinity, place) {
			pods = append(pods, t.neighbour(PodAffinity, place))
		}
		for _, c := range []Constraint{AntiAffinity, ForeignAntiAffinity, Repelled, HostPort, Room, AttachLimit} {
			cannotMount := c == AttachLimit && t.closes(MissingDriver, place)
			if t.closes(c, place) && !cannotMount {
				pods = append(pods, t.neighbour(c, place))
			}
		}
	}
	return pods
}

// Witness returns a protected pod at home, which a stop of the machine takes down too.
func (t Twin) Witness() *corev1.Pod {
	pod := &corev1.Pod{Spec: plainPod(goodImage), ObjectMeta: metav1.ObjectMeta{
		Namespace: ForeignNamespace, Name: t.Namespace + "-witness", Annotations: map[string]string{annotation: "false"},
	}}
	pod.Spec.NodeName, pod.Spec.Tolerations = t.Site.Node(Home), tolerateOutage(nil)
	return pod
}

func (t Twin) neighbourFor(c Constraint) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{t.ownKey(): string(c)}}
}

func (t Twin) neighbour(c Constraint, place Place) *corev1.Pod {
	pod := &corev1.Pod{Spec: plainPod(goodImage), ObjectMeta: metav1.ObjectMeta{
		Namespace: ForeignNamespace,
		Name:      fmt.Sprintf("%s-%s-%s", t.Namespace, strings.ToLower(string(c)), place),
		Labels:    t.neighbourFor(c).MatchLabels,
	}}
	pod.Spec.NodeName, pod.Spec.Tolerations = t.Site.Node(place), tolerateOutage(nil)
	switch c {
	case PodAffinity, AntiAffinity:
		pod.Namespace = t.Namespace
	case Repelled:
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{sameNodeAs(t.selector(), t.Namespace)},
		}}
	case HostPort:
		t.takePort(&pod.Spec.Containers[0])
	case Room:
		t.takeRoom(&pod.Spec.Containers[0])
	case AttachLimit:
		mount(&pod.Spec, disk, ephemeralSource(t.diskSpec()))
	default:
	}
	return pod
}
