package fencing

import (
	"slices"

	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has the proofs that need no fence.

// readOnly reports whether giving the volume up could bring no second writer. What the pods on the node
// say is not enough for a volume that is attached: one that wrote to it may have left the API, and not the machine.
func readOnly(o *Outage, mount cluster.Mount) bool {
	return !slices.ContainsFunc(append(o.MountsOf(mount.Name), mount), func(m cluster.Mount) bool {
		return !m.ReadOnly && (!m.SourceReadOnly || m.Attachable())
	})
}

// unmounted reports whether the kubelet, before it fell silent, had stopped the pod and unmounted the volume.
func unmounted(o *Outage, pod cluster.Workload, mount cluster.Mount) bool {
	stopped := !pod.Live() && pod.Exited
	// A kubelet lists only attachable volumes as in use, so the list says nothing of the others.
	if !mount.Attachable() || !stopped || o.Node == nil {
		return false
	}
	return !o.Node.Uses(mount.Name) && o.Unused(mount.Name) && !o.Describe(mount).Unlisted
}

// detachedBefore reports that a finished pod's volume was already detached in this outage, as happens when it
// was freed for a pod that waited on another node.
func detachedBefore(o *Outage, pod cluster.Workload, mount cluster.Mount) bool {
	if pod.Live() || !o.Status.NodeLost() {
		return false
	}
	volume := o.Describe(mount)
	return volume.Proof == v1alpha1.ProofDetach && o.Status.DownAt.Before(volume.ProvenAt) && o.Attachment(volume.Attachment) == nil
}

// neverMounted is for a pod that was scheduled to a node that had already died. Kubernetes attaches
// and detaches its volumes unobserved, or the attach never succeeds, so there is no detach to confirm.
// But a kubelet lists a volume as in use before it mounts it, and cannot mount without a usable attachment.
func neverMounted(o *Outage, volume *v1alpha1.VolumeRecord) (_ Assessment, applies bool) {
	users := o.Users(volume.Name)
	started := func(pod cluster.Workload) bool { return pod.Started }
	if o.Node == nil || o.Node.Uses(volume.Name) || volume.Unlisted || len(users) == 0 || slices.ContainsFunc(users, started) {
		return Assessment{}, false
	}
	proven := Assessment{Proof: v1alpha1.ProofNeverMounted}
	switch a := o.Attachment(volume.Attachment); {
	case a == nil:
		wanted := slices.ContainsFunc(users, func(pod cluster.Workload) bool { return pod.WantsVolumes })
		return proven, !wanted && !slices.Contains(o.Node.VolumesAttached, volume.Name)
	case a.Attached || volume.AttacherSeen:
		return Assessment{}, false
	case a.Deleting:
		return proven, a.Held
	default:
		return o.Detaching(volume), a.AttacherFinalizer
	}
}
