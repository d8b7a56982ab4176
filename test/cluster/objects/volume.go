// Package objects builds Kubernetes objects for tests. A builder covers the usual
// cases; for the rest, edit the object that it returns.
package objects

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CSIDriver returns a driver. Without attachRequired its volumes get no
// VolumeAttachments.
func CSIDriver(name string, attachRequired bool) *storagev1.CSIDriver {
	return &storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       storagev1.CSIDriverSpec{AttachRequired: &attachRequired},
	}
}

// Volume is a static CSI PersistentVolume and the claim that is bound to it.
type Volume struct {
	// Namespace and Name are the claim's.
	Namespace, Name string
	Driver          string
	// AccessMode is ReadWriteOnce unless set.
	AccessMode corev1.PersistentVolumeAccessMode
	// Nodes, if there are any, are the only ones that can use the volume.
	Nodes []string
	// ReadOnly is set on the PersistentVolume's source.
	ReadOnly bool
}

// PVName returns the name of the PersistentVolume.
func (v Volume) PVName() string { return v.Namespace + "-" + v.Name }

// VolumeHandle is the PersistentVolume's name.
func (v Volume) VolumeHandle() string { return v.PVName() }

// UniqueName returns the volume's name in a Node's status.
func (v Volume) UniqueName() corev1.UniqueVolumeName {
	return UniqueVolumeName(v.Driver, v.VolumeHandle())
}

// AttachmentName returns the name of the volume's VolumeAttachment to a node.
func (v Volume) AttachmentName(node string) string {
	return AttachmentName(v.Driver, v.VolumeHandle(), node)
}

// PV returns the PersistentVolume, reserved for the claim.
func (v Volume) PV() *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: v.PVName()},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:    size(),
			AccessModes: v.accessModes(),
			ClaimRef:    &corev1.ObjectReference{Namespace: v.Namespace, Name: v.Name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: v.Driver, VolumeHandle: v.VolumeHandle(), ReadOnly: v.ReadOnly},
			},
		},
	}
	if len(v.Nodes) > 0 {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: anyOf(v.Nodes)}
	}
	return pv
}

// Claim returns the PersistentVolumeClaim.
func (v Volume) Claim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.Namespace, Name: v.Name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      v.accessModes(),
			Resources:        corev1.VolumeResourceRequirements{Requests: size()},
			StorageClassName: new(""),
			VolumeName:       v.PVName(),
		},
	}
}

func (v Volume) accessModes() []corev1.PersistentVolumeAccessMode {
	return []corev1.PersistentVolumeAccessMode{cmp.Or(v.AccessMode, corev1.ReadWriteOnce)}
}

func size() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
}

// UniqueVolumeName returns a CSI volume's name in a Node's status. It does not
// call the product's own function, so that a mistake there cannot hide itself.
func UniqueVolumeName(driver, handle string) corev1.UniqueVolumeName {
	return corev1.UniqueVolumeName("kubernetes.io/csi/" + driver + "^" + handle)
}

// AttachmentName returns the name that Kubernetes gives a VolumeAttachment.
func AttachmentName(driver, handle, node string) string {
	return fmt.Sprintf("csi-%x", sha256.Sum256([]byte(handle+driver+node)))
}
