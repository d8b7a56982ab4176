package datastore

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

// UniqueVolumeName is the name by which a Node's status lists an attachable volume.
func UniqueVolumeName(plugin, volume string) cluster.VolumeName {
	return cluster.VolumeName("kubernetes.io/" + plugin + "/" + volume)
}

func csiVolume(source *corev1.CSIPersistentVolumeSource) cluster.Volume {
	name := UniqueVolumeName("csi", source.Driver+"^"+source.VolumeHandle)
	return cluster.Volume{Name: name, Driver: source.Driver, Handle: source.VolumeHandle, ReadOnly: source.ReadOnly}
}

func inTree(kind, id string, readOnly bool) cluster.Volume {
	return cluster.Volume{Name: UniqueVolumeName(kind, id), Driver: kind, ReadOnly: readOnly}
}

func nfsVolume(s *corev1.NFSVolumeSource) cluster.Volume {
	return inTree("nfs", s.Server+"/"+s.Path, s.ReadOnly)
}

func iscsiVolume(portal, iqn string, lun int32, readOnly bool) cluster.Volume {
	return inTree("iscsi", fmt.Sprintf("%s:%s:%d", portal, iqn, lun), readOnly)
}

func fcVolume(s *corev1.FCVolumeSource) cluster.Volume {
	if len(s.TargetWWNs) > 0 && s.Lun != nil {
		return inTree("fc", fmt.Sprintf("%v:%d", s.TargetWWNs, *s.Lun), s.ReadOnly)
	}
	return inTree("fc", fmt.Sprintf("%v", s.WWIDs), s.ReadOnly)
}

// persistentVolumeSource identifies the storage behind a PersistentVolume. An in-tree
// volume goes by its migrated CSI driver, or else by its type.
func persistentVolumeSource(pv *corev1.PersistentVolume) cluster.Volume {
	multiNode := slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(pv.Spec.AccessModes, corev1.ReadOnlyMany)
	if translator := csitranslation.New(); translator.IsPVMigratable(pv) {
		if migrated, err := translator.TranslateInTreePVToCSI(klog.Background(), pv); err == nil {
			pv = migrated
		}
	}
	volume := identify(pv)
	volume.MultiNode = multiNode
	return withProfile(volume, ptr.Deref(pv.Spec.CSI, corev1.CSIPersistentVolumeSource{}).VolumeAttributes)
}

// withProfile names the volume's profile, so that the caches need not keep its attributes.
func withProfile(v cluster.Volume, attributes map[string]string) cluster.Volume {
	p := profile.Of(profile.Volume{Driver: v.Driver, Handle: v.Handle, Attributes: attributes, MultiNode: v.MultiNode})
	v.Profile, v.SharedFileSystem = p.Name, p.SharedFileSystem
	return v
}

func identify(pv *corev1.PersistentVolume) cluster.Volume {
	switch s := &pv.Spec; {
	case s.CSI != nil:
		return csiVolume(s.CSI)
	case s.NFS != nil:
		return nfsVolume(s.NFS)
	case s.ISCSI != nil:
		return iscsiVolume(s.ISCSI.TargetPortal, s.ISCSI.IQN, s.ISCSI.Lun, s.ISCSI.ReadOnly)
	case s.FC != nil:
		return fcVolume(s.FC)
	case s.Local != nil:
		return inTree("local", pv.Name, false)
	case s.HostPath != nil:
		return inTree("hostPath", pv.Name, false)
	case s.FlexVolume != nil:
		return inTree("flexVolume", pv.Name, s.FlexVolume.ReadOnly)
	default:
		return inTree(otherInTree, pv.Name, false)
	}
}

// otherInTree is the type of the in-tree volumes whose plugins Kubernetes has removed.
const otherInTree = "in-tree"

// inlineMount identifies a volume that is written into a pod's spec, and reports whether
// it outlives the node.
func inlineMount(pod *corev1.Pod, volume *corev1.Volume) (cluster.Mount, bool) {
	own := string(pod.UID) + "-" + volume.Name
	var v cluster.Volume
	var attributes map[string]string
	switch translator := csitranslation.New(); {
	case volume.NFS != nil:
		v = nfsVolume(volume.NFS)
	case volume.ISCSI != nil:
		v = iscsiVolume(volume.ISCSI.TargetPortal, volume.ISCSI.IQN, volume.ISCSI.Lun, volume.ISCSI.ReadOnly)
	case volume.FC != nil:
		v = fcVolume(volume.FC)
	case volume.FlexVolume != nil:
		v = inTree("flexVolume", own, volume.FlexVolume.ReadOnly)
	case volume.CSI != nil:
		// Most are scratch space or secrets, but SMB and NFS drivers mount shares this way.
		if ptr.Deref(volume.CSI.ReadOnly, false) || slices.Contains(profile.NodeLocalDrivers, volume.CSI.Driver) {
			return cluster.Mount{}, false
		}
		v = inTree("csi", own, false)
		v.Driver, attributes = volume.CSI.Driver, volume.CSI.VolumeAttributes
	case translator.IsInlineMigratable(volume):
		v = inTree(otherInTree, own, false)
		if volume.VsphereVolume != nil {
			// The translator panics on a storage policy, which has no part in naming the volume.
			volume = volume.DeepCopy()
			volume.VsphereVolume.StoragePolicyName = ""
		}
		if pv, err := translator.TranslateInTreeInlineVolumeToCSI(klog.Background(), volume, pod.Namespace); err == nil {
			v, attributes = csiVolume(pv.Spec.CSI), pv.Spec.CSI.VolumeAttributes
			v.MultiNode = slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany)
		}
	default:
		return cluster.Mount{}, false
	}
	// An inline volume's readOnly applies to this pod alone: other pods may write to the same storage.
	mount := cluster.Mount{Volume: withProfile(v, attributes), SourceReadOnly: v.ReadOnly}
	mount.ReadOnly = false
	return mount, true
}
