package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
)

const (
	namespaces = 200
	// replicas is how many pods a workload has.
	replicas = 5
	// renewalPeriod is a stock kubelet's.
	renewalPeriod = 10 * time.Second
)

// fleet adds nodes with their pods, and renews their Leases.
type fleet struct {
	etcd
	templates
	// stateless and stateful count the pods so far, and owners holds their workloads.
	stateless, stateful int
	owners              map[bool]metav1.OwnerReference

	mu       sync.Mutex
	leases   []*coordinationv1.Lease
	silenced map[string]bool
	renewals atomic.Int64
}

func renamed[T controlplane.Object](object T, namespace, name string) T {
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetUID(uuid.NewUUID())
	return object
}

func namespaceName(i int) string { return fmt.Sprintf("team-%03d-production", i%namespaces) }

// add stores a node. A workload's pods follow one another, so most share a node, which
// makes no difference to a cache.
func (f *fleet) add(ctx context.Context, name string, statelessPods, statefulPods int) error {
	node, lease := renamed(f.node.DeepCopy(), "", name), renamed(f.lease.DeepCopy(), corev1.NamespaceNodeLease, name)
	var all []controlplane.Object
	for range statelessPods {
		all = append(all, f.statelessPod(name)...)
	}
	for range statefulPods {
		all = append(all, f.statefulPod(node)...)
	}
	if err := f.put(ctx, append(all, node, lease)...); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leases = append(f.leases, lease)
	return nil
}

func owner(kind, name string) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: "apps/v1", Kind: kind, Name: name, UID: uuid.NewUUID(),
		Controller: new(true), BlockOwnerDeletion: new(true),
	}
}

func (f *fleet) statelessPod(node string) (all []controlplane.Object) {
	workload := f.stateless / replicas
	if f.stateless%replicas == 0 {
		deployment := fmt.Sprintf("checkout-service-%d", workload)
		set := renamed(f.replicaSet.DeepCopy(), namespaceName(workload), deployment+"-"+rand.String(10))
		set.OwnerReferences = []metav1.OwnerReference{owner("Deployment", deployment)}
		reference := owner("ReplicaSet", set.Name)
		reference.UID = set.UID
		f.owners[false], all = reference, append(all, set)
	}
	f.stateless++
	pod := renamed(f.pod.DeepCopy(), namespaceName(workload), f.owners[false].Name+"-"+rand.String(5))
	pod.Spec.NodeName, pod.OwnerReferences = node, []metav1.OwnerReference{f.owners[false]}
	return append(all, pod)
}

func (f *fleet) statefulPod(node *corev1.Node) (all []controlplane.Object) {
	workload, ordinal := f.stateful/replicas, f.stateful%replicas
	if f.stateful++; ordinal == 0 {
		set := renamed(f.statefulSet.DeepCopy(), namespaceName(workload), fmt.Sprintf("orders-database-%d", workload))
		reference := owner("StatefulSet", set.Name)
		reference.UID = set.UID
		f.owners[true], all = reference, append(all, set)
	}
	pod := renamed(f.pod.DeepCopy(), namespaceName(workload), fmt.Sprintf("%s-%d", f.owners[true].Name, ordinal))
	claim := renamed(f.claim.DeepCopy(), pod.Namespace, "data-"+pod.Name)
	volume, handle := renamed(f.volume.DeepCopy(), "", "pvc-"+string(claim.UID)), "vol-"+string(uuid.NewUUID())
	attachment := renamed(f.attachment.DeepCopy(), "", objects.AttachmentName(driver, handle, node.Name))

	pod.Spec.NodeName, pod.OwnerReferences = node.Name, []metav1.OwnerReference{f.owners[true]}
	pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}
	claim.Spec.VolumeName, claim.Status.Phase = volume.Name, corev1.ClaimBound
	volume.Spec.CSI.VolumeHandle, volume.Status.Phase = handle, corev1.VolumeBound
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	attachment.Spec.NodeName, attachment.Spec.Source.PersistentVolumeName, attachment.Status.Attached = node.Name, &volume.Name, true
	// It is older than the pod's last report, or the pod would need a remount.
	attachment.CreationTimestamp = pod.CreationTimestamp
	name := objects.UniqueVolumeName(driver, handle)
	node.Status.VolumesInUse = append(node.Status.VolumesInUse, name)
	node.Status.VolumesAttached = append(node.Status.VolumesAttached, corev1.AttachedVolume{Name: name})
	return append(all, volume, claim, attachment, pod)
}

// renew spreads the renewals evenly over the period, until the context ends.
func (f *fleet) renew(ctx context.Context) error {
	const turns = 200
	ticker := time.NewTicker(renewalPeriod / turns)
	defer ticker.Stop()
	for turn := 0; ; turn = (turn + 1) % turns {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		var due []controlplane.Object
		f.mu.Lock()
		for i := turn; i < len(f.leases); i += turns {
			if lease := f.leases[i]; !f.silenced[lease.Name] {
				lease.Spec.RenewTime, lease.ManagedFields[0].Time = new(metav1.NowMicro()), new(metav1.Now())
				due = append(due, lease)
			}
		}
		f.mu.Unlock()
		if err := f.put(ctx, due...); err != nil && ctx.Err() == nil {
			return fmt.Errorf("renewing Leases: %w", err)
		}
		f.renewals.Add(int64(len(due)))
	}
}

func (f *fleet) silence(nodes []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range nodes {
		f.silenced[node] = true
	}
}
