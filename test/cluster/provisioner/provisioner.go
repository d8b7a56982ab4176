// Package provisioner stands in for external-provisioner, for every StorageClass at once. It makes a CSI
// PersistentVolume for each claim, and deletes that when the claim is gone.
package provisioner

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// Provisioner serves all the claims of a cluster.
type Provisioner struct {
	client  kubernetes.Interface
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister
	// queue has claims, and volumes, which have no namespace.
	queue workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

// New returns a provisioner. Start the factory afterwards, and then call Run.
func New(client kubernetes.Interface, factory informers.SharedInformerFactory) (*Provisioner, error) {
	claims, volumes := factory.Core().V1().PersistentVolumeClaims(), factory.Core().V1().PersistentVolumes()
	p := &Provisioner{
		client: client, claims: claims.Lister(), volumes: volumes.Lister(), classes: factory.Storage().V1().StorageClasses().Lister(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[cache.ObjectName]()),
	}
	enqueue := func(object any) { p.queue.Add(cache.MetaObjectToName(object.(metav1.Object))) }
	handler := cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }}
	_, claimsErr := claims.Informer().AddEventHandler(handler)
	_, volumesErr := volumes.Informer().AddEventHandler(handler)
	return p, errors.Join(claimsErr, volumesErr)
}

// Run serves claims until ctx ends. Several goroutines may call it.
func (p *Provisioner) Run(ctx context.Context) {
	context.AfterFunc(ctx, p.queue.ShutDown)
	for name, shutDown := p.queue.Get(); !shutDown; name, shutDown = p.queue.Get() {
		sync := p.provision
		if name.Namespace == "" {
			sync = p.reclaim
		}
		if err := sync(ctx, name); err != nil && !apierrors.IsAlreadyExists(err) {
			p.queue.AddRateLimited(name)
		}
		p.queue.Done(name)
	}
}

func (p *Provisioner) provision(ctx context.Context, name cache.ObjectName) error {
	claim, err := p.claims.PersistentVolumeClaims(name.Namespace).Get(name.Name)
	// The controller manager sets this annotation once the claim is ready to be provisioned.
	if apierrors.IsNotFound(err) || claim.Spec.VolumeName != "" || claim.Annotations[volumehelpers.AnnStorageProvisioner] == "" {
		return nil
	}
	class, err := p.classes.Get(ptr.Deref(claim.Spec.StorageClassName, ""))
	if err != nil {
		return err
	}
	_, err = p.client.CoreV1().PersistentVolumes().Create(ctx, volumeFor(claim, class), metav1.CreateOptions{})
	return err
}

func (p *Provisioner) reclaim(ctx context.Context, name cache.ObjectName) error {
	pv, err := p.volumes.Get(name.Name)
	if apierrors.IsNotFound(err) || pv.Status.Phase != corev1.VolumeReleased || pv.DeletionTimestamp != nil {
		return nil
	}
	return p.client.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, metav1.DeleteOptions{})
}

func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{volumehelpers.AnnDynamicallyProvisioned: class.Provisioner},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			NodeAffinity:                  affinityFor(claim, class),
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: name},
			},
		},
	}
}

// affinityFor treats a WaitForFirstConsumer class as local storage, and ties the volume to the selected node.
// Otherwise it uses only the first of the class's allowed topologies.
func affinityFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.VolumeNodeAffinity {
	var topology corev1.TopologySelectorLabelRequirement
	switch node := claim.Annotations[volumehelpers.AnnSelectedNode]; {
	case node != "":
		topology.Key, topology.Values = corev1.LabelHostname, []string{node}
	case len(class.AllowedTopologies) > 0:
		topology = class.AllowedTopologies[0].MatchLabelExpressions[0]
	default:
		return nil
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: topology.Key, Operator: corev1.NodeSelectorOpIn, Values: topology.Values}},
	}}}}
}
