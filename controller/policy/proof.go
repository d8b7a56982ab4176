package policy

import (
	"slices"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// assessMount assesses a volume that a pod uses or waits for. Every proof is worked out
// afresh from the snapshot, so one that no longer holds is not found.
func (o *outage) assessMount(mount types.Mount) assessment {
	volume := o.describe(mount)
	switch {
	case pinnedTo(mount.Volume, o.NodeName):
		return assessment{proof: v1alpha1.ProofNodeLocal}
	case o.readOnly(mount):
		return assessment{proof: v1alpha1.ProofReadOnly}
	}
	result := o.assess(&volume)
	if result.proof != "" || mount.Handle == "" || mount.SkipsAttach || !o.neverMounted(&volume) {
		return result
	}

	// This is a pod that was scheduled to a node that had already died. Kubernetes attaches
	// and detaches its volumes unobserved, or the attach never succeeds, so there is no
	// detach to witness. But a kubelet cannot mount without a usable attachment.
	a := o.attachments[volume.Attachment]
	switch {
	case a == nil && !o.wanted(mount.Name) && !slices.Contains(o.Node.VolumesAttached, mount.Name):
		return assessment{proof: v1alpha1.ProofNeverMounted}
	case a == nil || a.Attached || volume.AttacherSeen:
		return result
	case a.Held && a.Deleting:
		return assessment{proof: v1alpha1.ProofNeverMounted}
	case !a.Deleting && a.AttacherFinalizer:
		return o.detaching(&volume)
	default:
		return result
	}
}

// readOnly reports whether no pod on the node could ever write to the volume.
func (o *outage) readOnly(mount types.Mount) bool {
	users := o.users[mount.Name]
	if len(users) == 0 || o.mayHaveLostWriter(mount.Name) {
		// How the pod that is gone mounted it is unknown.
		return mount.ReadOnly
	}
	return !slices.ContainsFunc(users, func(pod types.Workload) bool {
		return slices.ContainsFunc(pod.Mounts, func(m types.Mount) bool {
			return m.Name == mount.Name && !m.ReadOnly && !m.SourceReadOnly
		})
	})
}

// mayHaveLostWriter reports whether a pod that used the volume has left the API, and perhaps
// not the machine, before the volume was found to be read-only.
func (o *outage) mayHaveLostWriter(name types.VolumeName) bool {
	if volume := o.findVolume(name); volume != nil && volume.Proof == v1alpha1.ProofReadOnly && o.claimed(name) {
		return false
	}
	return slices.ContainsFunc(o.status.Pods, func(entry v1alpha1.PodRecord) bool {
		return !entry.Waiter && slices.Contains(entry.Volumes, name) &&
			!slices.ContainsFunc(o.users[name], func(pod types.Workload) bool { return pod.UID == entry.UID })
	})
}

// neverMounted rests on the kubelet listing a volume as in use before it mounts it.
func (o *outage) neverMounted(volume *v1alpha1.VolumeRecord) bool {
	users := o.users[volume.Name]
	return o.Node != nil && !o.Node.Uses(volume.Name) && !volume.Unlisted && len(users) > 0 &&
		!slices.ContainsFunc(users, func(pod types.Workload) bool { return pod.Started })
}

func (o *outage) wanted(volume types.VolumeName) bool {
	return slices.ContainsFunc(o.users[volume], func(pod types.Workload) bool { return pod.WantsVolumes })
}

func volumeLabel(volume *v1alpha1.VolumeRecord) string {
	return types.Volume{Name: volume.Name, PersistentVolume: volume.PersistentVolume}.String()
}

// DriversWithoutFencing lists the drivers of those writable volumes that need an entry in
// driver-fencing and have none.
func DriversWithoutFencing(volumes []types.Volume, cfg settings.Settings) []string {
	var drivers []string
	for _, volume := range volumes {
		if _, listed := cfg.Fencing.MethodFor(volume.Driver, volume.MultiNode); !listed && !Pinned(volume) {
			drivers = appendNew(drivers, volume.Driver)
		}
	}
	return drivers
}

// DriversWithoutFenceClass lists the drivers of those volumes that are to be fenced by
// network, and cannot be.
func DriversWithoutFenceClass(volumes []types.Volume, classes []*types.FenceClass, cfg settings.Settings) []string {
	var drivers []string
	for _, volume := range volumes {
		if method, _ := cfg.Fencing.MethodFor(volume.Driver, volume.MultiNode); method == settings.NetworkFence && len(classesOf(volume.Driver, classes)) == 0 {
			drivers = appendNew(drivers, volume.Driver)
		}
	}
	return drivers
}
