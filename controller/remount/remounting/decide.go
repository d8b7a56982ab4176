// Package remounting decides which running pods are replaced so that they mount their
// volumes anew. It is pure, and every time that it compares is the API server's.
package remounting

import (
	"cmp"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// Decision is what to do about one pod. It is zero if the pod needs no remount.
type Decision struct {
	// Verdict says why the pod is deleted, or why it is not although it needs a remount.
	types.Verdict
	Delete bool
	// Unmount holds the volumes that the node must unmount before a replacement may land there.
	// The kubelet would otherwise hand it the mount that the pod had.
	Unmount   []cluster.VolumeName
	NextCheck types.NextCheck
}

// Decide says whether to delete a pod now.
func Decide(s cluster.RemountSnapshot, pace Pace, cfg settings.Settings, now time.Time) Decision {
	if !cfg.Remount || s.Pod.Pod == nil {
		return Decision{}
	}
	cause, settled := causeOf(s)
	if !cause.Blocks() {
		return Decision{}
	}
	var d Decision
	hold := cmp.Or(
		irreplaceable(s.Pod),
		cfg.InvalidVerdict(),
		selection.MayBeVetoed(s.Pod, cfg),
		nodeHold(s, cfg, now, &d.NextCheck),
		overlap(s, cfg),
		cfg.PausedVerdict(),
		dryRun(cfg),
	)
	if !hold.Blocks() {
		if !settled {
			// The claim's receipt comes first, and brings the pod here again.
			return Decision{}
		}
		hold = cmp.Or(pace.hold(s.Pod.Pod, now, &d.NextCheck), lastNodeHold(s, &d.NextCheck))
	}
	if hold.Blocks() {
		if hold.Reason == reason.WatchBroken || selection.HasUnwatchedOwner(s.Pod) {
			// No watch event reports the end of these holds, so check again after a while.
			d.NextCheck.Passed(selection.OwnerRecheck)
		}
		hold.Message = cause.Message + " The pod is left running. " + hold.Message
		d.Verdict = hold
		return d
	}
	deleted := types.NewVerdict(cause.Reason,
		"%s The pod was deleted gracefully, so that its replacement mounts the volume anew.", cause.Message)
	return Decision{Delete: true, Unmount: staleMounts(s), Verdict: deleted}
}

// causeOf finds why the pod needs a remount. A request is not settled until it has its receipt.
func causeOf(s cluster.RemountSnapshot) (cause types.Verdict, settled bool) {
	for _, v := range s.Volumes {
		if detached(s, v) {
			return types.NewVerdict(reason.VolumeDetached,
				"Volume %s of claim %s was detached from node %s while the pod ran.", v.Volume, v.Claim.Name, s.Pod.Node), true
		}
		if r, err := requestOf(v.Claim); err == nil && r.covers(s.Pod.Pod) {
			cause = types.NewVerdict(reason.RemountRequested, "Claim %s asks for a remount of the pods that started before %s.", v.Claim.Name, r)
			if r.accepted() {
				return cause, true
			}
		}
	}
	return cause, false
}

// staleMounts leaves out the volumes that the kubelet does not list, whose unmount nothing would show.
func staleMounts(s cluster.RemountSnapshot) (volumes []cluster.VolumeName) {
	for _, v := range s.Volumes {
		r, err := requestOf(v.Claim)
		requested := err == nil && r.covers(s.Pod.Pod)
		if s.Node.Uses(v.Volume.Name) && (detached(s, v) || requested) {
			volumes = append(volumes, v.Volume.Name)
		}
	}
	return volumes
}

// lastNodeHold keeps remounts from tainting every node at once.
func lastNodeHold(s cluster.RemountSnapshot, next *types.NextCheck) types.Verdict {
	if !s.LastUntainted || !s.Node.TakesPods() || len(staleMounts(s)) == 0 {
		return types.Verdict{}
	}
	next.Passed(window)
	return types.NewVerdict(reason.RemountRateLimited,
		"A remount taints its node for a while, and %s is the last that takes pods. It waits until another does.", s.Pod.Node)
}

// irreplaceable lets a DaemonSet's pod pass: it comes back on its node, which is all that a remount needs.
func irreplaceable(pod cluster.Workload) types.Verdict {
	switch {
	case pod.Mirror:
		return types.NewVerdict(reason.MirrorPod, "Deleting a mirror pod does not restart its static pod.")
	case pod.Controller == nil:
		return types.NewVerdict(reason.NoController, "It has no controller, so nothing would create it again. Replace it yourself.")
	default:
		return selection.DataHold(pod)
	}
}

// rounding allows for a Lease's write time and the present time being known to the second.
const rounding = 2 * time.Second

// nodeHold leaves the pods of a node in trouble to the failover, until that has cleaned up.
func nodeHold(s cluster.RemountSnapshot, cfg settings.Settings, now time.Time, next *types.NextCheck) types.Verdict {
	held := slices.ContainsFunc(s.Volumes, func(v cluster.ClaimedVolume) bool { return v.Attachment != nil && v.Attachment.Held })
	taintedByFailover := s.Node.HasTaint(types.FailedOverTaint) && len(s.Node.Remounting) == 0
	timeout := nodehealth.HeartbeatTimeout(s.Lease, cfg)
	switch {
	case s.OpenRecord || held || taintedByFailover:
		return types.NewVerdict(reason.PodFailingOver, "The failover of node %s has not ended.", s.Pod.Node)
	case !s.Node.IsReady() || s.Node.HasTaint(types.OutOfServiceTaint):
		return types.NewVerdict(reason.NodeNotReady, "Node %s is not Ready, or is said to be off.", s.Pod.Node)
	case s.Lease != nil && !s.Lease.Written.IsZero() && now.Sub(s.Lease.Written) > timeout+rounding:
		// Lease renewals are too frequent to wake pods for, so check again after a while.
		next.Passed(timeout)
		return types.NewVerdict(reason.NodeNotReady, "The Lease of node %s is overdue.", s.Pod.Node)
	default:
		return types.Verdict{}
	}
}

func dryRun(cfg settings.Settings) types.Verdict {
	if !cfg.DryRun {
		return types.Verdict{}
	}
	return types.NewVerdict(reason.DryRun, "Dry run: it would be deleted now.").
		Suggest(types.Remedy{Text: "To act:", Command: cfg.SetCommand(settings.NameDryRun, "false")})
}
