package check

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// controller is a workload that some selected pods' failovers need.
type controller struct {
	pods []fate
	// takeover is the longest that one of its leader Leases can keep another replica waiting.
	takeover time.Duration
	neededBy []fate
}

// controllersAmong takes the fates of all pods, by workload.
func controllersAmong(fates []fate, leases []cluster.LeaderLease, cfg settings.Settings) (controllers []controller) {
	selected := slices.DeleteFunc(slices.Clone(fates), func(f fate) bool { return selection.Select(f.pod, cfg).Blocks() })
	withRole := slices.DeleteFunc(slices.Clone(fates), func(f fate) bool { return f.pod.Role == "" })
	for _, pods := range report.Grouped(withRole, func(f fate) string { return f.workload }) {
		c := controller{pods: pods}
		isOurs := map[string]bool{}
		for _, lease := range leases {
			holds := func(f fate) bool { return f.pod.Namespace == lease.Namespace && f.pod.IsHolder(lease.Holder) }
			held := slices.ContainsFunc(pods, holds)
			if isOurs[lease.Name] = isOurs[lease.Name] || held; held {
				c.takeover = max(c.takeover, lease.Takeover())
			}
		}
		serves := func(driver string) bool {
			ours, elects := isOurs[cluster.AttacherLease(driver)]
			return ours || !elects
		}
		for _, f := range selected {
			if selection.Needs(f.pod, c.role(), serves, cfg) {
				c.neededBy = append(c.neededBy, f)
			}
		}
		if len(c.neededBy) > 0 {
			controllers = append(controllers, c)
		}
	}
	return controllers
}

func (c controller) name() string        { return c.pods[0].workload }
func (c controller) role() v1alpha1.Role { return c.pods[0].pod.Role }

// hasStandby reports Ready pods on more than one node. Like the manager, it counts only the pods of one ReplicaSet together.
func (c controller) hasStandby() bool {
	unfit := func(f fate) bool { return !f.pod.Ready || f.pod.Deletion != nil || f.pod.Controller == nil }
	ready := slices.DeleteFunc(slices.Clone(c.pods), unfit)
	return slices.ContainsFunc(ready, func(f fate) bool {
		return f.pod.Node != ready[0].pod.Node && f.pod.Controller.UID == ready[0].pod.Controller.UID
	})
}

// isNeededEarly is true if a pod that needs it moves before its own eviction.
func (c controller) isNeededEarly(cfg settings.Settings) bool {
	return slices.ContainsFunc(c.neededBy, func(f fate) bool {
		evictedFirst := f.pod.Eviction.ToleratedSeconds < c.pods[0].pod.Eviction.ToleratedSeconds
		return selection.TriggerOf(f.pod, cfg) != settings.PodTerminating || evictedFirst
	})
}

// awaitsEviction is true if an annotation keeps even a controller that is opted in from moving sooner.
func (c controller) awaitsEviction() bool {
	return selection.AnnotatedTrigger(c.pods[0].pod) >= cluster.TriggerPodTerminating
}

func (c controller) movesFirst() bool { return c.pods[0].Moves && !c.awaitsEviction() }

func (c controller) finding(cfg settings.Settings) finding {
	first := c.pods[0]
	subject := fmt.Sprintf("%s, %s,", c.name(), c.role().Describe())
	replacedOnEviction := first.Moves || (selection.ReplacedAtOnce(first.pod) && !first.pod.Eviction.Never)
	var f finding
	switch {
	case c.hasStandby():
		f = found(report.OK, report.ControllerTopic, "%s runs on more than one node", subject)
	case c.movesFirst():
		f = found(report.OK, report.ControllerTopic, "%s would move first", subject)
	case replacedOnEviction && !c.isNeededEarly(cfg):
		f = found(report.OK, report.ControllerTopic, "%s would be replaced in time", subject)
	default:
		f = c.mend(found(report.Failed, report.ControllerTopic, "%s is a single point of failure for %s",
			subject, report.Count(len(c.neededBy), "pod")), cfg)
	}
	return f.about(workloads(c.neededBy)...)
}

func (c controller) mend(f finding, cfg settings.Settings) finding {
	const danger = "If its node fails, these pods do not run again until it has been replaced."
	first := c.pods[0]
	optedIn := first.pod
	optedIn.OwnerOptedIn = true
	switch v := selection.Select(optedIn, cfg); {
	case v.Blocks():
		return f.because(fmt.Sprintf("%s Give it a replica on another node, since it cannot be opted in. %s", danger, v.Message))
	case first.pod.Controller == nil:
		return f.because(danger + " Nothing would create it again, so run it from a Deployment.")
	case c.awaitsEviction():
		return f.because(fmt.Sprintf("%s The annotation %s, on it, an owner or its Namespace, has it wait for its eviction. Remove that.",
			danger, types.TriggerAnnotation))
	case selection.IsOptedInController(first.pod):
		return f.because(danger+" It is opted in, but would be held. For the particulars:", report.ExplainCommand(first.Namespace, first.Name))
	default:
		return f.because(danger+" Give it a replica on another node, or have unmoor move it first:", selection.OptIn(first.pod))
	}
}

// slowestController returns the name of the one that would add most to these pods' wait if it went down with them, and the total.
func slowestController(all []controller, pods []fate, wait time.Duration, cfg settings.Settings) (name string, total time.Duration) {
	total = wait
	concerned := sets.New(workloads(pods)...)
	for _, c := range all {
		// A standby has watched the Lease since the node failed. A replacement starts to wait only once it runs.
		with := wait + c.takeover
		if c.hasStandby() {
			with = c.takeover
		} else if c.movesFirst() {
			with = min(wait, cluster.NotReadyAfter+cfg.NodeDownDelay) + c.takeover
		}
		if with > total && concerned.HasAny(workloads(c.neededBy)...) {
			name, total = c.name(), with
		}
	}
	return name, total
}
