package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
)

//go:embed pod.yaml
var podManifest []byte

const (
	driver = "disk.csi.example.com"
	// imagesPerNode is half of what a kubelet reports at most.
	imagesPerNode = 25
)

// templates are objects that have been through the API server, and so have its defaults and managed fields.
type templates struct {
	node        *corev1.Node
	lease       *coordinationv1.Lease
	pod         *corev1.Pod
	replicaSet  *appsv1.ReplicaSet
	statefulSet *appsv1.StatefulSet
	volume      *corev1.PersistentVolume
	claim       *corev1.PersistentVolumeClaim
	attachment  *storagev1.VolumeAttachment
}

func makeTemplates(ctx context.Context, client kubernetes.Interface, kubelet netip.AddrPort) (t templates, err error) {
	var errs [10]error
	core, meta, create := client.CoreV1(), metav1.ObjectMeta{Name: "template"}, metav1.CreateOptions{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	_, errs[0] = core.ServiceAccounts(corev1.NamespaceDefault).Create(ctx, account, create)
	_, errs[1] = client.StorageV1().CSIDrivers().Create(ctx, objects.CSIDriver(driver, true), create)
	if t.node, errs[2] = core.Nodes().Create(ctx, node(meta, kubelet), create); errs[2] == nil {
		// Admission taints a new node as not ready, and no node controller runs to lift that.
		t.node.Spec.Taints = nil
	}
	lease := &coordinationv1.Lease{ObjectMeta: meta, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: &meta.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro()),
	}}
	t.lease, errs[3] = client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(ctx, lease, create)

	var pod corev1.Pod
	if err := yaml.UnmarshalStrict(podManifest, &pod); err != nil {
		return t, err
	}
	if t.pod, errs[4] = core.Pods(pod.Namespace).Create(ctx, &pod, create); errs[4] == nil {
		t.pod.Status = pod.Status
		t.pod, errs[4] = core.Pods(pod.Namespace).UpdateStatus(ctx, t.pod, metav1.UpdateOptions{FieldManager: "kubelet"})
	}
	replicaSet := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}
	t.replicaSet, errs[5] = client.AppsV1().ReplicaSets(pod.Namespace).Create(ctx, replicaSet, create)

	sets := client.AppsV1().StatefulSets(pod.Namespace)
	t.statefulSet, errs[9] = sets.Create(ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
		Selector: t.replicaSet.Spec.Selector, Template: t.replicaSet.Spec.Template,
		Replicas: new(int32(replicas)), PodManagementPolicy: appsv1.ParallelPodManagement,
	}}, create)

	volume := objects.Volume{Namespace: pod.Namespace, Name: meta.Name, Driver: driver}
	pv := volume.PV()
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"zone-a"}},
		},
	}}}}
	t.volume, errs[6] = core.PersistentVolumes().Create(ctx, pv, create)
	t.claim, errs[7] = core.PersistentVolumeClaims(pod.Namespace).Create(ctx, volume.Claim(), create)
	meta.Finalizers = []string{attacher.Finalizer(driver)}
	attachment := &storagev1.VolumeAttachment{ObjectMeta: meta, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: driver, NodeName: meta.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &pv.Name},
	}}
	t.attachment, errs[8] = client.StorageV1().VolumeAttachments().Create(ctx, attachment, create)
	return t, errors.Join(errs[:]...)
}

func node(meta metav1.ObjectMeta, kubelet netip.AddrPort) *corev1.Node {
	meta.Labels = map[string]string{
		corev1.LabelHostname: meta.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelTopologyZone: "zone-a", corev1.LabelTopologyRegion: "region", corev1.LabelInstanceTypeStable: "standard-16",
	}
	n := &corev1.Node{ObjectMeta: meta}
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: kubelet.Addr().String()}}
	n.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Port())
	n.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi")}
	n.Status.NodeInfo.BootID = "0b9d7f6e-5c4b-4a39-8271-6f5e4d3c2b1a"
	kinds := []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}
	for _, kind := range kinds {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNoPressure",
			LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		})
	}
	n.Status.Conditions[0].Status, n.Status.Conditions[0].Reason = corev1.ConditionTrue, "KubeletReady"
	for i := range imagesPerNode {
		name := fmt.Sprintf("registry.example.com/shop/service-%d", i)
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{
			Names:     []string{fmt.Sprintf("%s@sha256:%064x", name, i), name + ":4.12.7"},
			SizeBytes: 1 << 27,
		})
	}
	return n
}
