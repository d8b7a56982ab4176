package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	nodeutil "k8s.io/component-helpers/node/util"
)

const (
	// Without this annotation the attach/detach controller ignores a node.
	controllerManagedAttach = "volumes.kubernetes.io/controller-managed-attach-detach"
	// reportPeriod is how often a kubelet posts a status that has not changed.
	reportPeriod = 5 * time.Minute
)

var capacity = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("256"),
	corev1.ResourceMemory: resource.MustParse("1Ti"),
	corev1.ResourcePods:   resource.MustParse("500"),
}

func (b *boot) register(ctx context.Context) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:        b.Name,
		Labels:      labels.Merge(b.fleet.config.Labels, labels.Set{corev1.LabelHostname: b.Name, corev1.LabelOSStable: "linux"}),
		Annotations: map[string]string{controllerManagedAttach: "true"},
	}}
	node.Labels, node.Spec.Taints = labels.Merge(node.Labels, b.machine.Labels), b.machine.Taints
	b.describe(&node.Status)
	nodes := b.fleet.client.CoreV1().Nodes()
	node, err := nodes.Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		node, err = nodes.Get(ctx, b.Name, metav1.GetOptions{})
	}
	if err != nil {
		return fmt.Errorf("registering the Node: %w", err)
	}
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: b.Name, OwnerReferences: ownedBy(node)}}
	csiNode.Spec.Drivers = b.machine.Drivers
	csiNodes := b.fleet.client.StorageV1().CSINodes()
	if _, err := csiNodes.Create(ctx, csiNode, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("registering the CSINode: %w", err)
	}
	b.registered.Store(true)
	return nil
}

func ownedBy(node *corev1.Node) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
}

// syncStatus posts the status if the stored one differs from it, which also undoes
// anyone else's edit of volumesInUse.
func (b *boot) syncStatus() error {
	stored, err := b.fleet.nodes.Get(b.Name)
	if err != nil {
		return err
	}
	node := stored.DeepCopy()
	b.describe(&node.Status)
	if !equality.Semantic.DeepEqual(node.Status, stored.Status) || time.Since(b.postedAt) > reportPeriod {
		for i := range node.Status.Conditions {
			if condition := &node.Status.Conditions[i]; slices.ContainsFunc(b.conditions(), hasType(condition.Type)) {
				condition.LastHeartbeatTime = metav1.NewTime(b.now())
			}
		}
		if _, _, err := nodeutil.PatchNodeStatus(b.fleet.client.CoreV1(), types.NodeName(b.Name), stored, node); err != nil {
			return err
		}
		b.postedAt = time.Now()
	}
	b.reported = node.Status.VolumesInUse
	return nil
}

// describe sets the parts of a status that belong to the kubelet.
func (b *boot) describe(status *corev1.NodeStatus) {
	status.Capacity = capacity.DeepCopy()
	maps.Copy(status.Capacity, b.machine.Resources)
	status.Allocatable = status.Capacity.DeepCopy()
	status.NodeInfo.BootID, status.NodeInfo.OperatingSystem = b.id, "linux"
	status.NodeInfo.SystemUUID = b.SystemUUID
	status.DaemonEndpoints.KubeletEndpoint.Port = cmp.Or(b.port.Load(), closedPort)
	status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: b.Address.String()},
		{Type: corev1.NodeHostName, Address: b.Name},
	}
	status.VolumesInUse = b.volumeNames(func(_ *podState, v volume) bool { return v.attachable })
	if b.unmountStuck.Load() {
		status.VolumesInUse = slices.Compact(slices.Sorted(slices.Values(slices.Concat(status.VolumesInUse, b.reported))))
	}

	now := metav1.NewTime(b.now())
	for _, condition := range b.conditions() {
		condition.LastHeartbeatTime, condition.LastTransitionTime = now, now
		switch i := slices.IndexFunc(status.Conditions, hasType(condition.Type)); {
		case i < 0:
			status.Conditions = append(status.Conditions, condition)
		case status.Conditions[i].Status != condition.Status:
			status.Conditions[i] = condition
		}
	}
}

func (n *Node) conditions() []corev1.NodeCondition {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}
	if n.notReady.Load() {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "KubeletNotReady", "container runtime is down"
	}
	return []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		ready,
	}
}

func hasType(conditionType corev1.NodeConditionType) func(corev1.NodeCondition) bool {
	return func(condition corev1.NodeCondition) bool { return condition.Type == conditionType }
}

// joined holds once the node has a Lease, and the node lifecycle controller has
// lifted the taint that every new Node gets.
func (n *Node) joined(ctx context.Context) error {
	node, err := n.fleet.nodes.Get(n.Name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }) {
		return errors.New("it has the not-ready taint")
	}
	_, err = n.fleet.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, n.Name, metav1.GetOptions{})
	return err
}
