package policy

import (
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// advance takes one group one step further, if all its members may move.
func (o *outage) advance(g group) {
	verdicts := make([]types.Verdict, len(g))
	for i, m := range g {
		o.present[m.key()] = true
		verdicts[i] = o.judge(m)
	}
	blocker := slices.IndexFunc(verdicts, types.Verdict.Objects)
	switch {
	case blocker >= 0:
		o.hold(g, verdicts, blocker)
	case o.cfg.DryRun:
		for _, m := range g {
			o.report(o.podEntry(m), verdict(reason.DryRun, "the pod's failover would start now."))
		}
	default:
		o.move(g)
	}
}

// judge objects unless the member may take its next forced step.
func (o *outage) judge(m member) types.Verdict {
	if v := Select(m.Workload, o.cfg); v.Objects() {
		return v
	}
	switch {
	case !o.underway(m):
		return o.mayStart(m)
	case !o.away():
		return o.handBack(m)
	case m.Unresolved != "":
		return unresolved(m)
	default:
		return types.Verdict{}
	}
}

// underway reports whether the member's failover is past the point where it can simply be
// dropped. Until then, every pass decides it again from the start.
func (o *outage) underway(m member) bool {
	entry := o.findPod(m)
	if entry == nil || entry.StartedAt == nil || o.settled(entry) {
		return false
	}
	return entry.FencedAt != nil && o.away() || slices.ContainsFunc(entry.Volumes, func(name types.VolumeName) bool {
		volume := o.findVolume(name)
		return volume != nil && volume.Touched
	})
}

// handBack deals with a pod whose node came back after a fence had begun. The pod cannot
// go on without its volume, and a live kubelet is the better judge of when it has stopped.
func (o *outage) handBack(m member) types.Verdict {
	if o.replaced {
		// The new kubelet would confirm the deletion without speaking for the old machine.
		for _, mount := range m.Mounts {
			if v := o.oldMachineVerdict(m, mount); v.Objects() {
				return v
			}
		}
	}
	if m.Deletion == nil {
		o.decision.Actions.Evict = append(o.decision.Actions.Evict, m.Pod)
	}
	return verdict(reason.DeletingGracefully, "The node came back after a fence had begun, so its kubelet stops the pod and unmounts the volumes.")
}

// oldMachineVerdict objects unless a volume of a replaced node has proof. Only a fence that
// has begun can still bring one: nothing is forced on the new node, and confirm-off would be about it.
func (o *outage) oldMachineVerdict(m member, mount types.Mount) types.Verdict {
	a, attachment := o.assessMount(mount), o.attachments[o.attachmentName(mount.Volume)]
	if a.proof != "" || a.verdict.Reason == reason.Detaching && attachment.Deleting || a.verdict.Reason == reason.Fencing && !a.wholeNode {
		return a.verdict
	}
	return verdict(reason.NodeNotKnownOff, fmt.Sprintf("A new Node has taken the name, and nothing shows that the old machine has stopped writing to volume %s. Make sure that it is off or was rebooted, and run: kubectl -n %s delete pod %s",
		mount, m.Namespace, m.Name))
}

// hold reports why a group stays. A veto also calls off a failover that is underway.
func (o *outage) hold(g group, verdicts []types.Verdict, blocker int) {
	vetoed := slices.ContainsFunc(verdicts, func(v types.Verdict) bool { return v.Reason.Outcome() == reason.Ignored })
	over := o.nodeVerdict().Reason.Outcome() == reason.Done
	for i, m := range g {
		if over && o.findPod(m) == nil {
			continue // The pod came after the outage.
		}
		v := verdicts[i]
		if !v.Objects() {
			v = verdict(reason.VolumeShared, fmt.Sprintf("The pod shares a volume with %s, which may not be moved yet (%s). They move together.",
				g[blocker].Key(), verdicts[blocker].Reason))
		}
		underway := o.underway(m)
		entry := o.podEntry(m)
		if m.waiter && entry.ReleasedAt != nil {
			o.present[m.key()] = false // A waiter that was served before keeps that history.
			continue
		}
		if !underway || vetoed && v.Reason != reason.DeletingGracefully {
			forgetProgress(entry)
		}
		if v.Reason.Outcome() == reason.Done {
			o.conclude(entry, v)
		} else {
			o.report(entry, v)
		}
	}
}

// move writes the group's intent, fences its volumes, and releases its pods once every
// volume is proven.
func (o *outage) move(g group) {
	assessments := map[types.VolumeName]assessment{}
	var volumes []types.VolumeName
	for _, m := range g {
		for _, mount := range m.Mounts {
			volumes = appendNew(volumes, mount.Name)
			o.takeCharge(mount)
		}
		o.begin(m)
	}
	var missing types.Verdict
	for _, m := range g {
		for _, mount := range m.Mounts {
			a := o.assessForStart(m, mount)
			// Two PersistentVolumes can share a handle, and the one with less proof counts.
			if earlier, twice := assessments[mount.Name]; !twice || earlier.proof != "" {
				assessments[mount.Name] = a
			}
			missing = worse(missing, a.verdict)
		}
	}

	var step types.Move
	for _, name := range volumes {
		volume, a := o.findVolume(name), assessments[name]
		o.setProof(volume, a.proof)
		switch {
		case a.raise != nil:
			a.raise(&step, volume)
		case !missing.Objects() && !g[0].waiter && a.proof != v1alpha1.ProofNodeLocal:
			// Where the detach is not the fence, it must wait for the proof: once it finishes, a
			// replacement that is already waiting can attach.
			o.detach(&step, volume)
		}
	}
	for _, m := range g {
		entry := o.podEntry(m)
		switch {
		case m.waiter:
			// The pod that had the volumes is gone, so what remains is the work for a departed pod.
			o.present[m.key()] = false
		case missing.Objects():
			entry.FencedAt, entry.Proofs = nil, nil
			o.report(entry, missing)
		default:
			o.markFenced(entry)
			o.report(entry, verdict(reason.Releasing, "The node can no longer write to the pod's volumes, so the pod is force-deleted."))
			step.Release = append(step.Release, m.Pod)
		}
	}
	o.take(step)
}

// takeCharge enters a volume in the record.
func (o *outage) takeCharge(mount types.Mount) {
	volume := o.describe(mount)
	volume.FreedAt = nil
	o.witness(o.storeVolume(volume))
}

func (o *outage) begin(m member) {
	entry := o.podEntry(m)
	if entry.FreedAt != nil {
		forgetProgress(entry)
	}
	o.stamp(&entry.StartedAt)
}

// forgetProgress lets a failover start from the beginning. Even a finished one may have
// to: a waiter can wait again, and a kubelet that returns can overwrite the phase Failed.
func forgetProgress(entry *v1alpha1.PodRecord) {
	entry.StartedAt, entry.FencedAt, entry.ReleasedAt, entry.FreedAt, entry.Proofs = nil, nil, nil, nil, nil
}

// witness notes the first half of a proof by detach. It is stored before the attachment
// is deleted, so a new leader knows it too.
func (o *outage) witness(volume *v1alpha1.VolumeRecord) {
	if a := o.attachments[volume.Attachment]; a != nil {
		volume.AttachmentUID = a.UID
		volume.AttacherSeen = volume.AttacherSeen || a.Attached && a.AttacherFinalizer
	}
}

func (o *outage) markFenced(entry *v1alpha1.PodRecord) {
	var proofs []v1alpha1.Proof
	for _, name := range entry.Volumes {
		if volume := o.findVolume(name); volume != nil {
			proofs = appendNew(proofs, volume.Proof)
		}
	}
	// Kubernetes can free a departed pod's volume by itself, and then nothing was proven.
	if !slices.Contains(proofs, "") {
		o.stamp(&entry.FencedAt)
		entry.Proofs = proofs
	}
}

// take adds a step to the decision, behind the taint that keeps replacements off the node.
func (o *outage) take(step types.Move) {
	if len(step.Fence)+len(step.Detach)+len(step.Release) > 0 {
		o.decision.Actions.Moves = append(o.decision.Actions.Moves, step)
		o.taint()
	}
}

func (o *outage) taint() {
	o.decision.Actions.Taint = o.Node != nil && !o.Node.HasTaint(types.FailedOverTaint)
}

// worse returns the verdict that an administrator needs more: a hold before a mere wait.
func worse(a, b types.Verdict) types.Verdict {
	if !a.Objects() || a.Reason.Outcome() != reason.Held && b.Reason.Outcome() == reason.Held {
		return b
	}
	return a
}
