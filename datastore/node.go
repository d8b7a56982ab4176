package datastore

import (
	"context"
	"encoding/json"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

var nodeResource = cache.Resource[*corev1.Node, cluster.Node]{
	Name: "nodes", Essential: true,
	Example: &corev1.Node{}, Trim: TrimNode, Same: cache.SameButForVersion[cluster.Node],
	Indexes: []cache.Index[cluster.Node]{snapshot.NodesByVolume},
}

// TrimNode keeps what decisions read.
func TrimNode(node *corev1.Node) *cluster.Node {
	n := &cluster.Node{
		Meta:          cache.MetaOf(node),
		Labels:        make(map[string]string, len(node.Labels)),
		BootID:        node.Status.NodeInfo.BootID,
		SystemUUID:    node.Status.NodeInfo.SystemUUID,
		ProviderID:    node.Spec.ProviderID,
		Windows:       node.Status.NodeInfo.OperatingSystem == string(corev1.Windows),
		Unschedulable: node.Spec.Unschedulable,
		Taints:        node.Spec.Taints,
		Allocatable:   resourcesOf(node.Status.Allocatable),
		VolumesInUse:  node.Status.VolumesInUse,
	}
	for key, value := range node.Labels {
		n.Labels[cache.Intern(key)] = cache.Intern(value)
	}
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
	n.Sources = csiaddons.SourcesOf(node, n.Addresses)
	if port := node.Status.DaemonEndpoints.KubeletEndpoint.Port; len(n.Addresses) > 0 && port > 0 && port <= math.MaxUint16 {
		n.Kubelet = netip.AddrPortFrom(n.Addresses[0], uint16(port))
	}
	// Kubernetes writes this list in no fixed order.
	slices.Sort(n.VolumesAttached)
	if entry := setsField(node.ManagedFields, "taints"); entry != nil && entry.Time != nil {
		n.TaintsWritten = entry.Time.Time
	}
	_, n.CordonedByUs = node.Annotations[types.CordonedAnnotation]
	if text, present := node.Annotations[types.RemountingAnnotation]; present {
		// Text that cannot be read names no volume to wait for.
		_ = json.Unmarshal([]byte(text), &n.Remounting)
	}
	n.LabelsEtcd = metav1.HasAnnotation(node.ObjectMeta, "k3s.io/node-args") || metav1.HasAnnotation(node.ObjectMeta, "rke2.io/node-args")
	trimMaintenance(node, n)
	return n
}

// LiveNode returns nil only if the API server says that there is no such Node.
func (c *Client) LiveNode(ctx context.Context, name string) (*cluster.Node, error) {
	node, err := c.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	return Trimmed(node, Wrap(err, "reading node", name), TrimNode)
}

// UnlistVolumes removes volumes from status.volumesInUse, unless the Node has changed
// since it was read, and returns the new version.
func (c *Client) UnlistVolumes(ctx context.Context, node *cluster.Node, volumes []cluster.VolumeName) (*cluster.Node, error) {
	remaining := slices.DeleteFunc(slices.Clone(node.VolumesInUse), func(v cluster.VolumeName) bool { return slices.Contains(volumes, v) })
	return c.setVolumesInUse(ctx, node, remaining)
}

// RelistVolumes undoes UnlistVolumes.
func (c *Client) RelistVolumes(ctx context.Context, node *cluster.Node, volumes []cluster.VolumeName) (*cluster.Node, error) {
	return c.setVolumesInUse(ctx, node, slices.Concat(node.VolumesInUse, volumes))
}

func (c *Client) setVolumesInUse(ctx context.Context, node *cluster.Node, volumes []cluster.VolumeName) (*cluster.Node, error) {
	type status struct {
		VolumesInUse []cluster.VolumeName `json:"volumesInUse"`
	}
	body := patch[guard, none, *status]{Metadata: guardFor(node.Meta), Status: &status{volumes}}
	patched, err := c.kube.CoreV1().Nodes().Patch(ctx, node.Name, k8stypes.MergePatchType, body.bytes(), metav1.PatchOptions{}, "status")
	if err != nil {
		return nil, Wrap(err, "editing volumesInUse of node", node.Name)
	}
	return TrimNode(patched), nil
}

var csiNodeResource = cache.Resource[*storagev1.CSINode, snapshot.CSINode]{
	Name:    "csinodes",
	Example: &storagev1.CSINode{}, Same: cache.SameButForVersion[snapshot.CSINode],
	Trim: func(node *storagev1.CSINode) *snapshot.CSINode {
		limits := map[string]int32{}
		for _, driver := range node.Spec.Drivers {
			limits[cache.Intern(driver.Name)] = ptr.Deref(ptr.Deref(driver.Allocatable, storagev1.VolumeNodeResources{}).Count, 0)
		}
		return &snapshot.CSINode{Meta: cache.MetaOf(node), AttachLimits: limits}
	},
}
