package csidriver

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
)

// HandleParameter is the StorageClass parameter that gives its volumes their handle, so a class must have only one volume at a time.
const HandleParameter = "handle"

// Provision stands in for the external-provisioner of the classes with that handle, until the context ends.
func (d *Driver) Provision(ctx context.Context, handle string) {
	// Whatever fails is tried again in the next round.
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		d.createVolumes(ctx, handle)
		d.deleteVolumes(ctx, handle)
	}, 500*time.Millisecond)
}

func (d *Driver) createVolumes(ctx context.Context, handle string) {
	claims, err := d.api.Client.CoreV1().PersistentVolumeClaims("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, claim := range claims.Items {
		if claim.Spec.VolumeName != "" {
			continue
		}
		class, err := d.api.Client.StorageV1().StorageClasses().Get(ctx, ptr.Deref(claim.Spec.StorageClassName, ""), metav1.GetOptions{})
		if err == nil && class.Parameters[HandleParameter] == handle {
			_ = d.api.Create(ctx, volumeFor(&claim, class))
		}
	}
}

func (d *Driver) deleteVolumes(ctx context.Context, handle string) {
	volumes, err := d.api.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, pv := range volumes.Items {
		reclaimable := pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
		if pv.Spec.CSI.VolumeHandle == handle && reclaimable {
			_ = d.api.Client.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, metav1.DeleteOptions{})
		}
	}
}

func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "pvc-" + string(claim.UID),
			Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": class.Provisioner},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes,
			StorageClassName: class.Name, PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			ClaimRef: &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: class.Parameters[HandleParameter]},
			},
		},
	}
}
