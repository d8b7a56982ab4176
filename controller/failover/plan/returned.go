package plan

import (
	"slices"

	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// mayDeleteGracefully is for phaseStopping.
func (g *gate) mayDeleteGracefully(m selection.Member, group selection.Group) types.Verdict {
	if v := g.oldMachineHold(m); v.Blocks() {
		return v
	}
	for _, other := range group {
		// A replacement brings helpers of its own, so their volumes count as well.
		replacedWithIt := other.UID == m.UID || m.LinkedTo(other)
		if m.Deletion != nil || !replacedWithIt {
			continue
		}
		if v := g.overlapHold(other); v.Blocks() {
			return v
		}
	}
	return types.Verdict{}
}

// leaveToKubelet is the step of phaseStopping. The pod cannot go on without its volume, and a live kubelet is the
// better judge of when it has stopped. So the verdict always blocks, and nothing is forced.
func (mv mover) leaveToKubelet(m selection.Member) types.Verdict {
	if m.Deletion == nil {
		mv.actions.DeleteGracefully = append(mv.actions.DeleteGracefully, m.Pod)
	}
	return types.NewVerdict(reason.DeletingGracefully,
		"The node came back after a fence had begun, so its kubelet stops the pod and unmounts the volumes.")
}

// oldMachineHold blocks on a replaced node until every volume has proof, since the new kubelet would confirm the
// deletion without speaking for the old machine. Only a fence that has begun can still bring one: nothing is
// forced on the new node, and confirm-off would be about it.
func (g *gate) oldMachineHold(m selection.Member) types.Verdict {
	if !g.Health.Replaced {
		return types.Verdict{}
	}
	for _, mount := range m.Mounts {
		switch a := g.prover.ForMount(mount); {
		case a.Proof != "":
		case a.UnderWay:
			return a.Verdict
		default:
			return types.NewVerdict(reason.NodeNotKnownOff,
				"A new Node has taken the name, and nothing shows that the old machine has stopped writing to volume %s.", mount).
				Suggest(types.Remedy{
					Text:    "Make sure that it is off or was rebooted, and run:",
					Command: types.NewCommand("kubectl", "-n", m.Namespace, "delete", "pod", m.Name),
				})
		}
	}
	return types.Verdict{}
}

// overlapHold blocks a graceful delete if the replacement could write while the pod is still
// stopping. Only a fence that has begun can end that.
func (g *gate) overlapHold(m selection.Member) types.Verdict {
	if !selection.ReplacedAtOnce(m.Workload) || g.cannotHaveRestarted(m) {
		return types.Verdict{}
	}
	for _, mount := range m.Mounts {
		switch a := g.prover.ForMount(mount); {
		case !selection.AllowsSecondWriter(mount, g.Config) || a.Proof != "":
		case a.UnderWay:
			return a.Verdict
		default:
			return types.NewVerdict(reason.ReplacementWouldOverlap,
				"The node came back after a fence had begun, but can still write to volume %s (%s), and so could a replacement. "+
					"Repair that fence, or scale %s %s to zero and back.",
				mount, a.Verdict.Reason, m.Controller.Kind, m.Controller.Name)
		}
	}
	return types.Verdict{}
}

// cannotHaveRestarted reports a pod that went down with its machine, and lacks a volume to start again.
func (g *gate) cannotHaveRestarted(m selection.Member) bool {
	return g.Health.Rebooted() && slices.ContainsFunc(m.Mounts, func(mount cluster.Mount) bool {
		a := g.AttachmentOf(mount.Volume)
		return a != nil && a.Held && a.Deleting
	})
}

// resumeLateDetaches takes up a failover again that one leader called off for the node's return, while another's
// detach was on its way. Our finalizer shows whose detach it is, and the pod cannot go on without its volume.
func (o *outage) resumeLateDetaches() {
	if o.Status.ReturnedAt == nil || o.Health.Replaced {
		return
	}
	for _, pod := range o.Pods {
		m := selection.Member{Workload: pod}
		if entry := o.Status.FindPod(m.RecordKey()); entry == nil || entry.StartedAt != nil || !pod.Live() || !pod.Started {
			continue
		}
		for _, mount := range pod.Mounts {
			if a := o.AttachmentOf(mount.Volume); a != nil && a.Held && a.Deleting && o.Status.FindVolume(mount.Name) == nil {
				o.entries.start(m)
				o.Clock.Stamp(&o.Status.FindVolume(mount.Name).DetachRequestedAt)
			}
		}
	}
}

// resumeRevived takes up the failover of a pod that was marked Failed and never deleted, as when admission refused
// that. A kubelet that comes back reports it as running again, although its volume has been cut off.
func (o *outage) resumeRevived() {
	for i := range o.Status.Pods {
		if entry := &o.Status.Pods[i]; entry.ReleasedAt != nil && o.Status.FenceBegun(entry) && o.runs(entry) {
			entry.ReleasedAt, entry.FreedAt = nil, nil
		}
	}
}
