package check

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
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
			isOurs[lease.Name] = isOurs[lease.Name] || slices.ContainsFunc(pods, holds)
			if slices.ContainsFunc(pods, holds) {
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

// hasStandby reports Ready pods on more than one node.
func (c controller) hasStandby() bool {
	ready := slices.DeleteFunc(slices.Clone(c.pods), func(f fate) bool { return !f.pod.Ready })
	return slices.ContainsFunc(ready, func(f fate) bool { return f.pod.Node != ready[0].pod.Node })
}

// isEvictedInTime is true if Kubernetes replaces its pod no later than it evicts those that need it.
func (c controller) isEvictedInTime(cfg settings.Settings) bool {
	own := c.pods[0].pod
	outlasts := func(f fate) bool {
		return selection.TriggerOf(f.pod, cfg) != settings.PodTerminating || f.pod.Eviction.ToleratedSeconds < own.Eviction.ToleratedSeconds
	}
	return selection.ReplacedAtOnce(own) && !own.Eviction.Never && !slices.ContainsFunc(c.neededBy, outlasts)
}

func (c controller) finding(cfg settings.Settings) finding {
	first := c.pods[0]
	subject := fmt.Sprintf("%s, %s,", c.name(), c.role().Describe())
	var f finding
	switch {
	case c.hasStandby():
		f = found(report.OK, report.ControllerTopic, "%s runs on more than one node", subject)
	case first.Moves:
		f = found(report.OK, report.ControllerTopic, "%s would move first", subject)
	case c.isEvictedInTime(cfg):
		f = found(report.OK, report.ControllerTopic, "%s would be replaced by Kubernetes in time", subject)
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
	case first.pod.OwnerOptedIn:
		return f.because(danger+" It is opted in, but would be held. For the particulars:", report.ExplainCommand(first.Namespace, first.Name))
	default:
		return f.because(danger+" Give it a replica on another node, or have unmoor move it first:", selection.OptIn(first.pod))
	}
}

// slowestController returns the name of the one that would add most to these pods' wait if it went down with them, and the total.
func slowestController(controllers []controller, pods []fate, wait time.Duration) (name string, total time.Duration) {
	total = wait
	concerned := sets.New(workloads(pods)...)
	for _, c := range controllers {
		// A standby has watched the Lease since the node failed. A replacement starts to wait only once it runs.
		with := wait + c.takeover
		if c.hasStandby() {
			with = c.takeover
		}
		if with > total && concerned.HasAny(workloads(c.neededBy)...) {
			name, total = c.name(), with
		}
	}
	return name, total
}
