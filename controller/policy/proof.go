package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// These waits decide only when a fence is reported as stuck. It is never given up on.
const (
	detachPatience = 30 * time.Second
	// statusPatience covers the attacher's two writes: its finalizer, then the status.
	statusPatience = 5 * time.Second
)

// assessment says whether the node can still write to one volume.
type assessment struct {
	// proof is empty if it can.
	proof v1alpha1.Proof
	// byDetach is true if holding and detaching the attachment can bring the proof.
	byDetach bool
	// verdict explains a missing proof.
	verdict types.Verdict
}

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
		return detaching(&volume)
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

// assess judges a writable volume by its driver's method.
func (o *outage) assess(volume *v1alpha1.VolumeRecord) assessment {
	method, listed := o.cfg.Fencing.MethodFor(volume.Driver, volume.MultiNode)
	var result assessment
	switch {
	case method == settings.None:
		return assessment{proof: v1alpha1.ProofAccepted}
	case method == settings.Detach:
		result = o.assessDetach(volume)
	case listed:
		result = o.unproven(reason.NodeNotKnownOff, fmt.Sprintf("Volume %s (%s) moves only once the node is known to be off. Let a power fence set the out-of-service taint, or",
			volumeLabel(volume), volume.Driver))
	default:
		result = o.unproven(reason.NoFencing, fmt.Sprintf("Nothing shows that the node has stopped writing to volume %s: %s has no entry in %s for it. Add one with: %s. Or",
			volumeLabel(volume), volume.Driver, settings.NameDriverFencing, o.cfg.AddFencingAdvice(volume.Driver)))
	}
	if result.proof == "" && o.off {
		return assessment{proof: v1alpha1.ProofNodeOff}
	}
	return result
}

// assessDetach accepts one sequence on one attachment: attached with the attacher's
// finalizer, then held and deleted, then without that finalizer and no longer attached.
func (o *outage) assessDetach(volume *v1alpha1.VolumeRecord) assessment {
	a := o.attachments[volume.Attachment]
	if a == nil {
		if volume.AttachmentUID != "" {
			return o.unproven(reason.AttachmentVanished, fmt.Sprintf("Attachment %s of volume %s disappeared. Wait for Kubernetes to attach it there again, or", volume.Attachment, volumeLabel(volume)))
		}
		return o.unproven(reason.NoAttachment, fmt.Sprintf("Volume %s has no attachment on the node, so no detach can cut it off. Choose another method for %s in %s, or",
			volumeLabel(volume), volume.Driver, settings.NameDriverFencing))
	}

	subject := fmt.Sprintf("Attachment %s of volume %s", a.Name, volumeLabel(volume))
	seen := volume.AttacherSeen && volume.AttachmentUID == a.UID
	switch {
	case a.Deleting && !a.Held:
		return o.unproven(reason.AttachmentNotHeld, subject+" was deleted before unmoor held it, so its detach cannot be confirmed. Wait for Kubernetes to attach it there again, or")
	case a.Deleting && seen && !a.AttacherFinalizer && !a.Attached:
		return assessment{proof: v1alpha1.ProofDetach}
	case a.Deleting && seen && !a.AttacherFinalizer:
		if !o.lasted(volume.AttacherDoneAt, statusPatience) {
			return detaching(volume)
		}
		return o.stuck(reason.DetachUnconfirmed, subject+" lost its attacher's finalizer but still says attached, and the attacher does not try again. To go on,")
	case !a.AttacherFinalizer:
		return o.unproven(reason.NoAttacherFinalizer, fmt.Sprintf("%s has no attacher's finalizer, so deleting it would call no driver. Choose another method for %s in %s, or",
			subject, volume.Driver, settings.NameDriverFencing))
	case !a.Attached && !seen:
		return o.unproven(reason.AttachIncomplete, subject+" is not marked attached, so a detach could not be confirmed. Repair the driver's attacher, or")
	case a.Deleting && a.DetachError != "":
		return o.stuck(reason.DetachStuck, fmt.Sprintf("%s fails to detach: %q. Repair %s and leave its finalizer alone, or", subject, a.DetachError, volume.Driver))
	case a.Deleting && o.lasted(volume.DetachRequestedAt, detachPatience):
		return o.stuck(reason.DetachStuck, fmt.Sprintf("%s has waited over %s for its attacher. Repair %s and leave its finalizer alone, or", subject, detachPatience, volume.Driver))
	default:
		return detaching(volume)
	}
}

func detaching(volume *v1alpha1.VolumeRecord) assessment {
	return assessment{byDetach: true, verdict: verdict(reason.Detaching, fmt.Sprintf("Waiting for %s to confirm the detach.", volume.Driver))}
}

// unproven ends the message with the way out that every missing proof shares.
func (o *outage) unproven(r reason.Reason, lead string) assessment {
	return assessment{verdict: verdict(r, lead+" "+o.confirmOffAdvice())}
}

func (o *outage) stuck(r reason.Reason, lead string) assessment {
	result := o.unproven(r, lead)
	result.byDetach = true
	return result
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
