package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has the holds that keep a failover from leaving a workload worse off.

const (
	// holdRecheck is how often a pod that would not be replaced looks again. Any node or pod could
	// change that, and those are too many to wake it for.
	holdRecheck = 2 * time.Second
	// mostReturns leaves room for one replacement that the scheduler bound before it saw our taint.
	mostReturns = 2
	// creationPatience covers the 10 s for which a Job waits before it replaces a pod.
	creationPatience = 15 * time.Second
)

// dueAndHarmless blocks until the pod is due and stopping it does no harm. A hold is reported even before the pod is due, while
// there is still time to remove its cause. A pod that waits for its eviction is judged as if it were Terminating already, so that a
// hold which the eviction will end raises no alert. That is not done if it will never be evicted, or no node could take its replacement.
func (g *gate) dueAndHarmless(m selection.Member, group selection.Group) types.Verdict {
	due := g.due(m)
	if !due.Blocks() {
		g.needPreflight(m.Workload)
	}
	if due.Awaits == types.Eviction && !m.Eviction.Never && g.review.HasDestination(m, group) {
		m.Pod = new(*m.Pod)
		m.Deletion = &cluster.Deletion{}
	}
	return types.Worse(due, g.harmHold(m, group))
}

// harmHold blocks the stopping of a pod that has something to lose by it.
func (g *gate) harmHold(m selection.Member, group selection.Group) types.Verdict {
	if m.WaitsElsewhere {
		// It is never stopped.
		return types.Verdict{}
	}
	if v := selection.DataHold(m.Workload); v.Blocks() {
		return v
	}
	if m.NeedsOwnNode() && g.entries.returns(m) >= mostReturns {
		return types.NewVerdict(reason.ReplacedOnSameNode,
			"%s %s has put a replacement on this node %d times, so releasing the pod again would only loop. "+
				"Remove nodeName, or the toleration of every taint, from its template.",
			m.Controller.Kind, m.Controller.Name, mostReturns)
	}
	// A pod that is Terminating, or whose machine is off, may go even if its replacement stays Pending: an autoscaler adds
	// a node for that. But a Terminating pod waits for the machine to be off if its replacement would return by nodeName
	// and undo the fence, or if it fits only this node, which the fence would close to it until a reboot.
	fitsOnlyHere := func() bool { return g.Node != nil && g.startsNodeFence(m) && !g.review.NewNodeWouldDo(m, group) }
	waitsForOff := m.NeedsOwnNode() && (m.NamesNode() || fitsOnlyHere())
	var v types.Verdict
	switch {
	case g.Health.Off:
	case m.Deletion == nil:
		v = cmp.Or(g.review.WillBeReplaced(m, group), g.roomUnsettled(m))
	case waitsForOff:
		v = g.review.WillBeScheduled(m, group)
	}
	if v.Reason.Outcome() != reason.Held {
		return v
	}
	g.Clock.RecheckIn(holdRecheck)
	until := "Kubernetes evicts it or the machine is known to be off"
	if waitsForOff || m.Eviction.Never {
		until = "the machine is known to be off"
	}
	v.Message += fmt.Sprintf(" The pod may still be running, so it stays until that changes, or until %s.", until)
	return v
}

// couldMove is asked before the machine is stopped for a pod. It skips a pod that may still be running, since harmHold has checked that.
func (g *gate) couldMove(pod cluster.Workload) types.Verdict {
	for _, group := range g.podGroups {
		i := slices.IndexFunc(group, func(m selection.Member) bool { return m.UID == pod.UID })
		if i < 0 {
			continue
		}
		mayBeRunning := !group[i].WaitsElsewhere && pod.Deletion == nil && !g.Status.CutOff(group[i].RecordKey())
		if mayBeRunning {
			continue
		}
		for _, m := range group {
			g.refreshPreflight(m.Workload)
		}
		g.Clock.RecheckIn(holdRecheck)
		return g.review.CouldMove(group)
	}
	return types.Verdict{}
}

// roomUnsettled keeps holding a pod that had nowhere to go, while the replacement of a pod that was just released does not
// exist yet. That replacement may need the same room, and what it needs is unknown until it is created.
func (g *gate) roomUnsettled(m selection.Member) types.Verdict {
	if !g.Status.FindPod(m.RecordKey()).HadNowhereToGo() {
		return types.Verdict{}
	}
	for entry := range g.awaitingReplacement() {
		created := slices.ContainsFunc(g.Elsewhere, func(pod cluster.Workload) bool { return pod.Live() && g.replaces(pod, entry) })
		if !created && !g.Clock.ServerElapsed(entry.ReleasedAt, creationPatience) {
			return types.NewVerdict(reason.NowhereToGo, "The replacement of %s does not exist yet, and may need the same room.",
				types.Key(entry.Namespace, entry.Name))
		}
	}
	return types.Verdict{}
}

// underWay returns the pods that will take room from any other: the groups whose failover has started, and the
// replacements that have no node yet.
func (o *outage) underWay() []selection.Group {
	groups := slices.DeleteFunc(slices.Clone(o.podGroups), func(g selection.Group) bool {
		return !slices.ContainsFunc(g, func(m selection.Member) bool { return o.Status.InProgress(o.Status.FindPod(m.RecordKey())) })
	})
	unscheduled := slices.DeleteFunc(slices.Clone(o.Elsewhere), func(pod cluster.Workload) bool { return pod.Node != "" || !pod.Live() })
	for entry := range o.awaitingReplacement() {
		if i := slices.IndexFunc(unscheduled, func(pod cluster.Workload) bool { return o.replaces(pod, entry) }); i >= 0 {
			groups = append(groups, selection.Group{{Workload: unscheduled[i]}})
			unscheduled = slices.Delete(unscheduled, i, i+1)
		}
	}
	return groups
}

// awaitingReplacement yields the entries of the pods that were taken off the node, and do not run again yet.
func (o *outage) awaitingReplacement() iter.Seq[*v1alpha1.PodRecord] {
	return func(yield func(*v1alpha1.PodRecord) bool) {
		for i := range o.Status.Pods {
			entry := &o.Status.Pods[i]
			expectsOne := entry.StartedAt != nil && entry.RecoveredAt == nil && entry.Owner != nil && !entry.WaitsElsewhere
			if expectsOne && !o.runs(entry) && !yield(entry) {
				return
			}
		}
	}
}
