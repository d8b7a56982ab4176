// Package detach is the fence for drivers whose detach revokes a node's access.
package detach

import (
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// statusPatience covers the attacher's two writes: its finalizer, then the status.
const statusPatience = 5 * time.Second

type fence struct{ *fencing.Outage }

// New returns the fence for one decision.
func New(o *fencing.Outage) fencing.Fence { return fence{o} }

// Track follows the attachments of all volumes, since every method ends with a detach.
func (f fence) Track() {
	for i := range f.Status.Volumes {
		volume := &f.Status.Volumes[i]
		if !f.Status.VolumeInProgress(volume.Name) {
			continue
		}
		a := f.Attachment(volume.Attachment)
		another := a != nil && a.UID != volume.AttachmentUID
		if volume.DetachRequestedAt != nil && (a == nil || a.Deleting || another) {
			volume.Touched = true
		}
		if another {
			// The name is reused, and nothing learnt of the earlier attachment holds for this one.
			volume.AttachmentUID, volume.AttacherSeen = a.UID, false
			volume.DetachRequestedAt, volume.AttacherDoneAt, volume.FreedAt = nil, nil, nil
			if volume.Proof == v1alpha1.ProofDetach || volume.Proof == v1alpha1.ProofNeverMounted {
				f.SetProof(volume, "")
			}
		}
		if a != nil && a.Deleting && volume.AttacherSeen && !a.AttacherFinalizer {
			f.Clock.Stamp(&volume.AttacherDoneAt)
		}
	}
}

// Assess accepts one sequence on one attachment: attached with the attacher's
// finalizer, then held and deleted, then without that finalizer and no longer attached.
func (f fence) Assess(volume *v1alpha1.VolumeRecord) fencing.Assessment {
	unprovable := func(r reason.Reason, format string, args ...any) fencing.Assessment {
		return fencing.Assessment{Verdict: f.Unproven(r, format, args...)}
	}
	stuck := func(r reason.Reason, format string, args ...any) fencing.Assessment {
		return fencing.Assessment{Verdict: f.Unproven(r, format, args...), Request: f.Detach}
	}
	a, subject := f.Attachment(volume.Attachment), fmt.Sprintf("Attachment %s of volume %s", volume.Attachment, volume.Label())
	seen := a != nil && volume.AttacherSeen && volume.AttachmentUID == a.UID
	switch {
	case f.mayMissTheNode(volume):
		return unprovable(reason.DetachNeedsNode,
			"The Node is gone, and %s reports a detach as done when it cannot find a node or its machine. "+
				"So a detach of volume %s proves nothing. To go on,",
			volume.Driver, volume.Label())
	case a == nil && volume.AttachmentUID != "":
		return unprovable(reason.AttachmentVanished, "%s disappeared. Wait for Kubernetes to attach it there again, or", subject)
	case a == nil:
		return unprovable(reason.NoAttachment,
			"Volume %s has no attachment on the node, so no detach can cut it off. Choose another method for %s in %s, or",
			volume.Label(), volume.Driver, settings.NameDriverFencing)
	case a.Deleting && !a.Held:
		return unprovable(reason.AttachmentNotHeld,
			"%s was deleted before unmoor held it, so its detach cannot be confirmed. "+
				"Wait for Kubernetes to attach it there again, or", subject)
	case seen && Confirmed(a):
		return fencing.Assessment{Proof: v1alpha1.ProofDetach}
	case a.Deleting && seen && !a.AttacherFinalizer:
		if !f.Clock.ServerElapsed(volume.AttacherDoneAt, statusPatience) {
			return f.Detaching(volume)
		}
		return stuck(reason.DetachUnconfirmed,
			"%s lost its attacher's finalizer but still says attached, and the attacher does not try again. To go on,", subject)
	case !a.AttacherFinalizer:
		return unprovable(reason.NoAttacherFinalizer,
			"%s has no attacher's finalizer, so deleting it would call no driver. Choose another method for %s in %s, or",
			subject, volume.Driver, settings.NameDriverFencing)
	case !a.Attached && !seen:
		return unprovable(reason.AttachIncomplete,
			"%s is not marked attached, so a detach could not be confirmed. Repair the driver's attacher, or", subject)
	case a.Deleting && a.DetachError != "":
		return stuck(reason.DetachStuck, "%s fails to detach: %q. Repair %s and leave its finalizer alone, or",
			subject, a.DetachError, volume.Driver)
	case a.Deleting && f.Clock.ServerElapsed(volume.DetachRequestedAt, fencing.StuckAfter):
		return stuck(reason.DetachStuck, "%s has waited over %s for its attacher. Repair %s and leave its finalizer alone, or",
			subject, fencing.StuckAfter, volume.Driver)
	default:
		return f.Detaching(volume)
	}
}

// Confirmed reports whether the driver has finished the detach of an attachment that was attached, with its attacher's finalizer.
func Confirmed(a *cluster.Attachment) bool { return a.Deleting && !a.AttacherFinalizer && !a.Attached }

// mayMissTheNode reports that the driver may find no machine to detach from, or the wrong one, and call that success. The
// attacher names the machine by the CSINode, which a new Node of the same name replaces. The Node is read after the
// attachments, so if it still exists, it existed during the detach. A proof that was taken while it existed stays valid.
func (f fence) mayMissTheNode(volume *v1alpha1.VolumeRecord) bool {
	if volume.Proof == v1alpha1.ProofDetach {
		return false
	}
	needsDeletedNode := f.Node == nil && profile.Named(profile.Name(volume.Profile)).NeedsNode
	return f.Health.Replaced || needsDeletedNode
}
