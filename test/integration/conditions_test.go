package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func expect(holds bool, otherwise string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(otherwise, args...)
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q lacks %q", text, part)
		}
	}
	return nil
}

func settingObjects() dynamic.ResourceInterface {
	return shared.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.SettingsResource)).Namespace(types.DefaultNamespace)
}

// record returns the one record that a node should have.
func record(ctx context.Context, node string) (*v1alpha1.NodeFailover, error) {
	records, err := admin.LiveRecords(ctx, node)
	if err != nil || len(records) != 1 {
		return nil, errors.Join(err, fmt.Errorf("node %s has %d records", node, len(records)))
	}
	return records[0], nil
}

func entry(ctx context.Context, node string, pod *corev1.Pod) (v1alpha1.PodRecord, error) {
	r, err := record(ctx, node)
	if err != nil {
		return v1alpha1.PodRecord{}, err
	}
	i := slices.IndexFunc(r.Status.Pods, func(p v1alpha1.PodRecord) bool { return p.UID == pod.UID })
	if i < 0 {
		return v1alpha1.PodRecord{}, fmt.Errorf("the record lacks pod %s", pod.Name)
	}
	return r.Status.Pods[i], nil
}

func (f *fixture) record(node *kubelet.Node) *v1alpha1.NodeFailover {
	f.t.Helper()
	r, err := record(f.t.Context(), node.Name)
	must(f.t, err)
	return r
}

func (f *fixture) entry(pod *corev1.Pod) v1alpha1.PodRecord {
	f.t.Helper()
	e, err := entry(f.t.Context(), pod.Spec.NodeName, pod)
	must(f.t, err)
	return e
}

// because holds while the pod's entry has the reason, and its message has all the parts.
func because(pod *corev1.Pod, why reason.Reason, parts ...string) await.Condition {
	return func(ctx context.Context) error {
		e, err := entry(ctx, pod.Spec.NodeName, pod)
		if err != nil {
			return err
		}
		return errors.Join(expect(e.Reason == why, "pod %s has the reason %s: %s", pod.Name, e.Reason, e.Message), contains(e.Message, parts...))
	}
}

func recordMatches(node *kubelet.Node, match func(v1alpha1.NodeFailoverStatus) bool) await.Condition {
	return func(ctx context.Context) error {
		r, err := record(ctx, node.Name)
		if err != nil {
			return err
		}
		return expect(match(r.Status), "the record says %+v", r.Status)
	}
}

func completed(node *kubelet.Node) await.Condition {
	return recordMatches(node, func(s v1alpha1.NodeFailoverStatus) bool { return s.Phase == v1alpha1.PhaseCompleted })
}

func noRecord(node *kubelet.Node) await.Condition {
	return func(ctx context.Context) error {
		records, err := admin.LiveRecords(ctx, node.Name)
		return errors.Join(err, expect(len(records) == 0, "there is a record"))
	}
}

func (f *fixture) tainted(node *kubelet.Node, key string, present bool) await.Condition {
	return f.NodeMatches(node, func(n *corev1.Node) bool {
		return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }) == present
	})
}

// held holds while the volume's attachment is being deleted and has our finalizer.
func held(volume objects.Volume, node *kubelet.Node) await.Condition {
	return func(ctx context.Context) error {
		va, err := shared.Client.StorageV1().VolumeAttachments().Get(ctx, volume.AttachmentName(node.Name), metav1.GetOptions{})
		if err != nil {
			return err
		}
		return expect(va.DeletionTimestamp != nil && slices.Contains(va.Finalizers, types.HoldFinalizer), "the attachment has %v", va.Finalizers)
	}
}

// untouched holds while the manager has written nothing to the pod or to the volumes' attachments.
func (f *fixture) untouched(pod *corev1.Pod, volumes ...objects.Volume) await.Condition {
	parts := []string{"/" + pod.Namespace + "/pods/" + pod.Name}
	for _, volume := range volumes {
		parts = append(parts, volume.AttachmentName(pod.Spec.NodeName))
	}
	return func(context.Context) error {
		writes := f.manager.writes(parts...)
		return expect(len(writes) == 0, "the manager wrote %v", writes)
	}
}

// eventCount counts the Events with the reason about the object of that name.
func eventCount(ctx context.Context, namespace, name, why string) (int, error) {
	selector := "regarding.name=" + name + ",reason=" + why
	events, err := shared.Client.EventsV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return 0, err
	}
	count := len(events.Items)
	for _, event := range events.Items {
		if event.Series != nil {
			count += int(event.Series.Count) - 1
		}
	}
	return count, nil
}

func oneEvent(namespace, name string, why reason.Reason) await.Condition {
	return func(ctx context.Context) error {
		count, err := eventCount(ctx, namespace, name, string(why))
		return errors.Join(err, expect(count == 1, "%s has %d Events with the reason %s", name, count, why))
	}
}
