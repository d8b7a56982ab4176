package datastore

import (
	"context"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
)

var nodeResource = resource[*corev1.Node, types.Node]{
	example: &corev1.Node{}, trim: TrimNode, same: sameButForVersion[types.Node],
	indexes: indexes[types.Node]{
		byVolume: func(n *types.Node) []string {
			keys := make([]string, len(n.VolumesAttached))
			for i, name := range n.VolumesAttached {
				keys[i] = string(name)
			}
			return keys
		},
	},
}

// TrimNode keeps what decisions read.
func TrimNode(node *corev1.Node) *types.Node {
	n := &types.Node{Meta: metaOf(node), BootID: node.Status.NodeInfo.BootID, Taints: node.Spec.Taints, VolumesInUse: node.Status.VolumesInUse}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready, n.ReadyChanged, n.StatusHeartbeat = condition.Status, condition.LastTransitionTime.Time, condition.LastHeartbeatTime.Time
		}
	}
	for _, volume := range node.Status.VolumesAttached {
		n.VolumesAttached = append(n.VolumesAttached, volume.Name)
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, address := range node.Status.Addresses {
			if ip, err := netip.ParseAddr(address.Address); err == nil && address.Type == kind {
				n.Addresses = append(n.Addresses, ip)
			}
		}
	}
	if port := node.Status.DaemonEndpoints.KubeletEndpoint.Port; len(n.Addresses) > 0 && port > 0 && port <= math.MaxUint16 {
		n.Kubelet = netip.AddrPortFrom(n.Addresses[0], uint16(port))
	}
	// Kubernetes writes this list in no fixed order.
	slices.Sort(n.VolumesAttached)
	for _, key := range []string{types.KuredAnnotation, types.MaintenanceAnnotation} {
		// The value is often a note or a time, so anything but a clear "no" counts.
		if text, present := node.Annotations[key]; present {
			if on, isBool := types.ParseBool(text); on || !isBool {
				n.Maintenance = key
			}
		}
	}
	return n
}

// LiveNode returns nil only if the API server says that there is no such Node.
func (c *Client) LiveNode(ctx context.Context, name string) (*types.Node, error) {
	node, err := c.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	return trimmed(node, wrap(err, "reading node", name), TrimNode)
}

// OnNodeChange reports changes to what decisions read of Nodes.
func (s *Store) OnNodeChange(fn func(Change[types.Node])) { s.nodes.onChange(fn) }

// SetFailedOverTaint adds or removes our taint, unless the Node has changed since it was
// read, and returns the new version.
func (c *Client) SetFailedOverTaint(ctx context.Context, node *types.Node, present bool) (*types.Node, error) {
	type spec struct {
		Taints []corev1.Taint `json:"taints"`
	}
	taints := slices.DeleteFunc(slices.Clone(node.Taints), func(t corev1.Taint) bool { return t.Key == types.FailedOverTaint })
	if present {
		taints = append(taints, corev1.Taint{Key: types.FailedOverTaint, Effect: corev1.TaintEffectNoSchedule})
	}
	body := patch[guard, *spec, none]{Metadata: guardFor(node.Meta), Spec: &spec{taints}}
	patched, err := c.kube.CoreV1().Nodes().Patch(ctx, node.Name, k8stypes.MergePatchType, body.bytes(), metav1.PatchOptions{})
	if err != nil {
		return nil, wrap(err, "changing the taints of node", node.Name)
	}
	return TrimNode(patched), nil
}

// UnlistVolumes removes volumes from status.volumesInUse, unless the Node has changed
// since it was read, and returns the new version.
func (c *Client) UnlistVolumes(ctx context.Context, node *types.Node, volumes []types.VolumeName) (*types.Node, error) {
	type status struct {
		VolumesInUse []types.VolumeName `json:"volumesInUse"`
	}
	kept := slices.DeleteFunc(slices.Clone(node.VolumesInUse), func(v types.VolumeName) bool { return slices.Contains(volumes, v) })
	body := patch[guard, none, *status]{Metadata: guardFor(node.Meta), Status: &status{kept}}
	patched, err := c.kube.CoreV1().Nodes().Patch(ctx, node.Name, k8stypes.MergePatchType, body.bytes(), metav1.PatchOptions{}, "status")
	if err != nil {
		return nil, wrap(err, "editing volumesInUse of node", node.Name)
	}
	return TrimNode(patched), nil
}
