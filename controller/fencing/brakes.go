package fencing

import (
	"cmp"
	"slices"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Brakes blocks while nothing new may start on the node, even if it is down.
func (o *Outage) Brakes() types.Verdict {
	cfg := o.Config
	return cmp.Or(cfg.InvalidVerdict(), cfg.PausedVerdict(), nodehealth.MaintenanceVerdict(o.Node), nodehealth.MaxDownVerdict(o.Seen, cfg))
}

// MayStopMachine blocks while no OffFence may start. The settings stop one even for a pod whose failover they no longer
// stop, since it takes the node's other pods too. The refusal begins the message of a verdict with the reason withheld.
func (o *Outage) MayStopMachine(withheld reason.Reason, refusal string) types.Verdict {
	if v := o.Brakes(); v.Blocks() {
		return v
	}
	switch healthy, all := o.controlPlane(); {
	case o.Config.DryRun && slices.ContainsFunc(o.Status.Pods, func(pod v1alpha1.PodRecord) bool { return o.Status.InProgress(&pod) }):
		return o.Unproven(withheld, "%s, because dry-run is on. Turn it off, or", refusal)
	case all > 0 && 2*healthy <= all:
		return o.Unproven(withheld, "%s, because only %d of the %d control-plane nodes are healthy without it. Bring those back, or", refusal, healthy, all)
	default:
		return types.Verdict{}
	}
}

// controlPlane counts the control-plane nodes, and those that would be healthy without this node.
func (o *Outage) controlPlane() (healthy, all int) {
	if o.Node != nil && o.Node.IsControlPlane() {
		all++
	}
	for _, node := range o.OtherNodes {
		if node.IsControlPlane() {
			all++
			if node.IsReady() && !slices.Contains(o.Seen.Suspects, node.Name) {
				healthy++
			}
		}
	}
	return healthy, all
}
