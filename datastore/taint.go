package datastore

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Each write here fails if the Node has changed since it was read, and returns the new version.
// Each also ends a cordon of ours that it does not ask for.

// SetFailedOverTaint adds or removes our taint.
func (c *Client) SetFailedOverTaint(ctx context.Context, node *cluster.Node, present bool) (*cluster.Node, error) {
	if present {
		return c.patchTaint(ctx, node, &corev1.Taint{Effect: corev1.TaintEffectNoSchedule}, nil)
	}
	return c.patchTaint(ctx, node, nil, map[string]*string{types.RemountingAnnotation: nil})
}

// CordonInsteadOfTaint cordons the node, and leaves our taint on it as a mark that keeps no pod away.
func (c *Client) CordonInsteadOfTaint(ctx context.Context, node *cluster.Node) (*cluster.Node, error) {
	taint := &corev1.Taint{Effect: corev1.TaintEffectPreferNoSchedule}
	if before := node.Taint(types.FailedOverTaint); before != nil {
		taint.TimeAdded = before.TimeAdded
	}
	return c.patchTaint(ctx, node, taint, nil)
}

// TaintForRemount adds our taint, and notes the volumes that the node must unmount before it goes.
func (c *Client) TaintForRemount(ctx context.Context, node *cluster.Node, volumes []cluster.VolumeName) (*cluster.Node, error) {
	text, err := json.Marshal(slices.Compact(slices.Sorted(slices.Values(slices.Concat(node.Remounting, volumes)))))
	if err != nil {
		return nil, err
	}
	annotations := map[string]*string{types.RemountingAnnotation: new(string(text))}
	return c.patchTaint(ctx, node, &corev1.Taint{Effect: corev1.TaintEffectNoSchedule}, annotations)
}

func (c *Client) patchTaint(
	ctx context.Context, node *cluster.Node, taint *corev1.Taint, annotations map[string]*string,
) (*cluster.Node, error) {
	type spec struct {
		Taints        []corev1.Taint `json:"taints"`
		Unschedulable *bool          `json:"unschedulable,omitempty"`
	}
	change := &spec{Taints: node.TaintsWithout(types.FailedOverTaint, types.AutoscalerTaint)}
	ours := taint != nil && taint.Effect == corev1.TaintEffectPreferNoSchedule && !node.CordonedByOthers()
	if ours != node.CordonedByUs {
		cordoned := map[string]*string{types.CordonedAnnotation: nil}
		if ours {
			cordoned[types.CordonedAnnotation] = new("true")
		}
		maps.Copy(cordoned, annotations)
		annotations = cordoned
	}
	if taint != nil {
		if taint.Key = types.FailedOverTaint; taint.TimeAdded == nil {
			taint.TimeAdded = new(metav1.NewTime(c.Now().Server))
		}
		change.Taints = append(change.Taints, *taint, corev1.Taint{Key: types.AutoscalerTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	}
	if cordon := ours || node.CordonedByOthers(); cordon != node.Unschedulable {
		change.Unschedulable = &cordon
	}
	body := patch[annotating, *spec, none]{Metadata: annotating{guardFor(node.Meta), annotations}, Spec: change}
	patched, err := c.kube.CoreV1().Nodes().Patch(ctx, node.Name, k8stypes.MergePatchType, body.bytes(), metav1.PatchOptions{})
	if err != nil {
		return nil, Wrap(err, "changing the taints of node", node.Name)
	}
	return TrimNode(patched), nil
}
