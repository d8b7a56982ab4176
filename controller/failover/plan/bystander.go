package plan

import (
	"cmp"
	"slices"

	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// This file keeps a fence of the whole node from taking the storage from a pod that is not moved.

// objection says why a fence of the whole node must not start: it would cut off a bystander, which is a pod that is not moved.
type objection struct {
	types.Verdict
	// mustRun is true if the pod stays because it may not be replaced, so that stopping its machine instead would do it
	// the same harm. It is also true if the manager cannot tell.
	mustRun bool
}

func (g *gate) startsNodeFence(m selection.Member) bool {
	return slices.ContainsFunc(m.Mounts, func(mount cluster.Mount) bool { return g.prover.ForPod(m.Workload, mount).WholeNode })
}

// bystanderHold blocks a new fence of the whole node while it would take the storage from a running
// pod that is not moved with it. That pod would stay cut off until the node was rebooted.
// A fence that is only part of a dry run harms none of the pods that would move too.
func (g *gate) bystanderHold(dryRun bool) objection {
	if _, known := g.bystander[dryRun]; !known {
		g.bystander[dryRun] = g.findBystander(dryRun)
	}
	return g.bystander[dryRun]
}

func (g *gate) findBystander(dryRun bool) (found objection) {
	if g.Health.Off || !g.Status.NodeLost() {
		return objection{}
	}
	for _, group := range g.groups() {
		victim := slices.IndexFunc(group, g.harmedByNodeFence)
		if victim < 0 {
			continue
		}
		for _, m := range group {
			switch v := g.judgeBystander(m, group, dryRun); {
			case !v.Blocks():
			case v.Awaits == types.PreflightAnswer:
				found = objection{cmp.Or(found.Verdict, v), true}
			default:
				vetoed := g.Unproven(reason.FenceVetoed,
					"Fencing the node would also cut off %s, which would not be moved (%s). Let it move, wait for its eviction, or",
					group[victim].Key(), v.Reason)
				found = objection{types.Worse(found.Verdict, vetoed), found.mustRun || g.mustRun(m, group, v)}
			}
		}
	}
	return found
}

// mustRun works out objection.mustRun from the verdict by which the bystander stays.
func (g *gate) mustRun(m selection.Member, group selection.Group, stays types.Verdict) bool {
	switch {
	case stays.Awaits == types.Eviction:
		// That wait hides any hold which the eviction would end.
		return g.harmHold(m, group).Reason.Outcome() == reason.Held
	case stays.Reason.Outcome() == reason.Held:
		return g.harmHold(m, group).Reason == stays.Reason || stays.Reason.Unreadable()
	default:
		return false
	}
}

func (g *gate) judgeBystander(m selection.Member, group selection.Group, dryRun bool) types.Verdict {
	v := g.judge(m, group)
	if v.Awaits == types.NodeFenceStart {
		// This pod may not start the fence itself, but can move once another pod has started it.
		v = cmp.Or(g.unprovable(m), g.dueAndHarmless(m, group))
	}
	if !v.Blocks() && !dryRun && g.onlyDryRun(group) {
		v.Reason = reason.DryRun
	}
	return v
}

// unprovable blocks if one of the member's volumes would have no way to a proof, whoever started the fence.
func (g *gate) unprovable(m selection.Member) types.Verdict {
	for _, mount := range m.Mounts {
		if a := g.prover.ForMount(mount); a.Unprovable() {
			return a.Verdict
		}
	}
	return types.Verdict{}
}

// harmedByNodeFence leaves out the pods that serve only their node, which would hold the fence for good.
func (g *gate) harmedByNodeFence(m selection.Member) bool {
	if m.WaitsElsewhere || m.Deletion != nil || m.Mirror || m.ControllerKind() == cluster.KindDaemonSet {
		return false
	}
	return slices.ContainsFunc(m.Mounts, func(mount cluster.Mount) bool { return g.prover.NodeFenceOf(mount) != nil })
}
