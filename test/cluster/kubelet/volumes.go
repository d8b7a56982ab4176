package kubelet

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/test/cluster/objects"
)

// volume is a CSI volume. Every other kind counts as mounted at once.
type volume struct {
	driver, handle string
	// attachable volumes are the only ones that a kubelet lists in volumesInUse.
	attachable bool
	// attachment is the one through which the volume was mounted.
	attachment types.UID
}

func (v volume) name() corev1.UniqueVolumeName { return objects.UniqueVolumeName(v.driver, v.handle) }

// volumesOf fails while one of the pod's claims is missing or unbound.
func (f *Fleet) volumesOf(pod *corev1.Pod) ([]volume, error) {
	var volumes []volume
	for _, source := range pod.Spec.Volumes {
		var claimName string
		switch {
		case source.PersistentVolumeClaim != nil:
			claimName = source.PersistentVolumeClaim.ClaimName
		case source.Ephemeral != nil:
			claimName = ephemeral.VolumeClaimName(pod, &source)
		default:
			continue
		}
		claim, err := f.claims.PersistentVolumeClaims(pod.Namespace).Get(claimName)
		if err != nil {
			return nil, err
		}
		if claim.Status.Phase != corev1.ClaimBound {
			return nil, fmt.Errorf("claim %s is not bound", claimName)
		}
		pv, err := f.volumes.Get(claim.Spec.VolumeName)
		if err != nil {
			return nil, err
		}
		if csi := pv.Spec.CSI; csi != nil {
			volumes = append(volumes, volume{driver: csi.Driver, handle: csi.VolumeHandle, attachable: f.attaches(csi.Driver)})
		}
	}
	return volumes, nil
}

// attaches is true of a driver with no CSIDriver object too.
func (f *Fleet) attaches(driverName string) bool {
	driver, err := f.drivers.Get(driverName)
	return err != nil || driver.Spec.AttachRequired == nil || *driver.Spec.AttachRequired
}

// mount makes a real kubelet's three checks: it has reported the volume in
// use, the attach/detach controller lists it as attached, and the attachment agrees.
func (b *boot) mount(v *volume) bool {
	if b.fleet.config.Strict && !b.machine.hasDriver(v.driver) {
		return false
	}
	if !v.attachable {
		return true
	}
	node, err := b.fleet.nodes.Get(b.Name)
	if err != nil || !slices.Contains(b.reported, v.name()) {
		return false
	}
	if !slices.ContainsFunc(node.Status.VolumesAttached, func(a corev1.AttachedVolume) bool { return a.Name == v.name() }) {
		return false
	}
	attachment, err := b.fleet.attachments.Get(objects.AttachmentName(v.driver, v.handle, b.Name))
	if err != nil || !attachment.Status.Attached || attachment.DeletionTimestamp != nil {
		return false
	}
	v.attachment = attachment.UID
	return true
}

func (f *Fleet) hasConfigMaps(pod *corev1.Pod) bool {
	for _, source := range pod.Spec.Volumes {
		if source.ConfigMap == nil || ptr.Deref(source.ConfigMap.Optional, false) {
			continue
		}
		if _, err := f.configMaps.ConfigMaps(pod.Namespace).Get(source.ConfigMap.Name); err != nil {
			return false
		}
	}
	return true
}
