package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// describe lists what is in the sandbox, to explain a failure. What cannot be read
// is left out.
func (s *Sandbox) describe(ctx context.Context) string {
	client := s.Cluster.Client
	var lines []string
	for _, node := range s.Nodes {
		if live, err := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{}); err == nil {
			lines = append(lines, describeNode(live))
		}
		if err := node.LastError(); err != nil {
			lines = append(lines, fmt.Sprintf("kubelet of %s, last error: %v", node.Name, err))
		}
	}
	if pods, err := client.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, pod := range pods.Items {
			lines = append(lines, describePod(&pod))
		}
	}
	if attachments, err := s.attachments(ctx); err == nil {
		for _, attachment := range attachments {
			lines = append(lines, describeAttachment(&attachment))
		}
	}
	if events, err := client.CoreV1().Events(s.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		for _, event := range events.Items {
			lines = append(lines, fmt.Sprintf("event %s %s %s: %s",
				event.CreationTimestamp.Format("15:04:05"), event.InvolvedObject.Name, event.Reason, event.Message))
		}
	}
	return strings.Join(lines, "\n")
}

func describeNode(node *corev1.Node) string {
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	return fmt.Sprintf("node %s: Ready=%s taints=%v volumesInUse=%v", node.Name, readyStatus(node), taints, node.Status.VolumesInUse)
}

func describePod(pod *corev1.Pod) string {
	return fmt.Sprintf("pod %s (%.8s): node=%s phase=%s ready=%t terminating=%t finalizers=%v",
		pod.Name, pod.UID, pod.Spec.NodeName, pod.Status.Phase, podIsReady(pod), pod.DeletionTimestamp != nil, pod.Finalizers)
}

func describeAttachment(a *storagev1.VolumeAttachment) string {
	volume := ptr.Deref(a.Spec.Source.PersistentVolumeName, "an inline volume")
	return fmt.Sprintf("attachment of %s to %s: attached=%t deleting=%t finalizers=%v",
		volume, a.Spec.NodeName, a.Status.Attached, a.DeletionTimestamp != nil, a.Finalizers)
}

func readyStatus(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return ""
}

func podIsReady(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
