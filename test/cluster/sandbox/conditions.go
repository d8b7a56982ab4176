package sandbox

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
)

// AwaitRunning waits until the workload has a Ready pod on the node that is not
// being deleted, and returns it.
func (s *Sandbox) AwaitRunning(workload string, node *kubelet.Node) *corev1.Pod {
	s.t.Helper()
	var pod *corev1.Pod
	s.Eventually(workload+" to run on "+node.Name, func(ctx context.Context) (err error) {
		pod, err = s.runningPod(ctx, workload, node)
		return err
	})
	return pod
}

// Running holds while the workload has a Ready pod on the node that is not being
// deleted.
func (s *Sandbox) Running(workload string, node *kubelet.Node) await.Condition {
	return func(ctx context.Context) error {
		_, err := s.runningPod(ctx, workload, node)
		return err
	}
}

func (s *Sandbox) runningPod(ctx context.Context, workload string, node *kubelet.Node) (*corev1.Pod, error) {
	selector := objects.WorkloadLabel + "=" + workload
	pods, err := s.Cluster.Client.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var others []string
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == node.Name && pod.DeletionTimestamp == nil && podIsReady(&pod) {
			return &pod, nil
		}
		others = append(others, describePod(&pod))
	}
	return nil, fmt.Errorf("the pods of %s are %q", workload, others)
}

// Terminating holds while that very pod exists and is being deleted.
func (s *Sandbox) Terminating(pod *corev1.Pod) await.Condition {
	return func(ctx context.Context) error {
		live, err := s.Cluster.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		switch {
		case err != nil:
			return err
		case live.UID != pod.UID:
			return fmt.Errorf("it was replaced by %s", describePod(live))
		case live.DeletionTimestamp == nil:
			return fmt.Errorf("found %s", describePod(live))
		}
		return nil
	}
}

// Gone holds once that very pod no longer exists. Another may have its name.
func (s *Sandbox) Gone(pod *corev1.Pod) await.Condition {
	return func(ctx context.Context) error {
		live, err := s.Cluster.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil && live.UID == pod.UID {
			return fmt.Errorf("found %s", describePod(live))
		}
		return ignoreNotFound(err)
	}
}

// Attached holds while the volume's attachment to the node says attached, and is
// not being deleted.
func (s *Sandbox) Attached(v objects.Volume, node *kubelet.Node) await.Condition {
	return func(ctx context.Context) error {
		attachment, err := s.Cluster.Client.StorageV1().VolumeAttachments().Get(ctx, v.AttachmentName(node.Name), metav1.GetOptions{})
		if err == nil && (!attachment.Status.Attached || attachment.DeletionTimestamp != nil) {
			return fmt.Errorf("found %s", describeAttachment(attachment))
		}
		return err
	}
}

// Detached holds while the volume has no attachment to the node at all.
func (s *Sandbox) Detached(v objects.Volume, node *kubelet.Node) await.Condition {
	return func(ctx context.Context) error {
		attachment, err := s.Cluster.Client.StorageV1().VolumeAttachments().Get(ctx, v.AttachmentName(node.Name), metav1.GetOptions{})
		if err == nil {
			return fmt.Errorf("found %s", describeAttachment(attachment))
		}
		return ignoreNotFound(err)
	}
}

// NodeReady holds while the node's Ready condition has that status.
func (s *Sandbox) NodeReady(node *kubelet.Node, status corev1.ConditionStatus) await.Condition {
	return s.NodeMatches(node, func(node *corev1.Node) bool { return readyStatus(node) == status })
}

// InUse holds while the node's volumesInUse lists the volume.
func (s *Sandbox) InUse(v objects.Volume, node *kubelet.Node) await.Condition {
	return s.NodeMatches(node, func(node *corev1.Node) bool { return slices.Contains(node.Status.VolumesInUse, v.UniqueName()) })
}

// NotInUse holds while the node's volumesInUse does not list the volume.
func (s *Sandbox) NotInUse(v objects.Volume, node *kubelet.Node) await.Condition {
	return s.NodeMatches(node, func(node *corev1.Node) bool { return !slices.Contains(node.Status.VolumesInUse, v.UniqueName()) })
}

// NodeMatches holds while the Node exists and match is true of it.
func (s *Sandbox) NodeMatches(node *kubelet.Node, match func(*corev1.Node) bool) await.Condition {
	return func(ctx context.Context) error {
		live, err := s.Cluster.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err == nil && !match(live) {
			return fmt.Errorf("found %s", describeNode(live))
		}
		return err
	}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
