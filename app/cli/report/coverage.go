package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/app/cli/diagnosis"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// fate is the forecast for one pod, under the name of its workload.
type fate struct {
	PodPlan
	workload string
	pod      cluster.Workload
}

// checkWorkloads forecasts the loss of each node in turn.
func checkWorkloads(c Cluster) []Finding {
	cfg := c.Settings
	// The pause has its own finding, and would hide every other reason.
	cfg.Paused = false
	summaries := c.CachedNodeSummaries()
	nodeCount := diagnosis.CountNodes(summaries, c.CachedSnapshot, cfg, c.Now)
	var fates []fate
	for _, summary := range summaries {
		for _, answer := range diagnosis.Forecast(c.CachedSnapshot(summary.Name), nodeCount, cfg, c.Now) {
			f := fate{planOf(answer), workloadName(answer.Workload), answer.Workload}
			if _, exposed := selection.AtRiskOnEviction(f.pod, cfg); stateless(f.Reason) && !exposed {
				continue
			}
			if f.Moves {
				f.findDestination(answer)
			}
			fates = append(fates, f)
		}
	}
	slices.SortFunc(fates, func(a, b fate) int {
		return cmp.Or(strings.Compare(a.workload, b.workload), strings.Compare(a.Name, b.Name))
	})
	return slices.Concat(fateFindings(fates), durations(c, fates), crowding(fates), exposure(fates, cfg), gates(c.CachedGatedPods()))
}

// findDestination stops at the first that has room. Counting them for every pod would take the square of the cluster's size.
func (f *fate) findDestination(answer diagnosis.Pod) {
	for _, hasRoom := range answer.Destinations {
		if f.OtherNodes, f.NoRoom = 1, !hasRoom(); !f.NoRoom {
			return
		}
	}
}

func workloadName(pod cluster.Workload) string {
	if owner := cmp.Or(pod.Parent, pod.Controller); owner != nil {
		return fmt.Sprintf("%s %s", owner.Kind, types.Key(pod.Namespace, owner.Name))
	}
	return "Pod " + pod.Key()
}

func workloads(fates []fate) []string {
	names := make([]string, len(fates))
	for i, f := range fates {
		names[i] = f.workload
	}
	return slices.Compact(names)
}

func (f fate) topic() Topic {
	switch {
	case f.stranded():
		return NowhereToGoTopic
	case f.Moves:
		return WouldMoveTopic
	default:
		return Topic(f.Reason)
	}
}

func fateFindings(fates []fate) (findings []Finding) {
	for _, alike := range grouped(slices.DeleteFunc(slices.Clone(fates), func(f fate) bool { return stateless(f.Reason) }), fate.topic) {
		first, pods := alike[0], count(len(alike), "pod")
		var f Finding
		switch {
		case first.stranded():
			f = found(Failed, NowhereToGoTopic, "%s would have nowhere to go", pods).
				because(nowhereToGo+" For the particulars:", explainCommand(first.Namespace, first.Name))
		case first.Moves:
			f = found(OK, WouldMoveTopic, "%s of %s would fail over", pods, count(len(workloads(alike)), "workload"))
		case first.Reason == reason.NodeNotKnownOff:
			// That is what the method node-off asks for.
			f = found(Note, first.topic(), "%s would wait until the node is known to be off (%s)", pods, first.Reason)
		case first.Reason == reason.NoFencing || first.Reason == reason.InvalidSetting:
			f = found(Failed, first.topic(), "%s would be held (%s)", pods, first.Reason)
		case first.Reason == reason.VolumePinned || first.Reason == reason.Maintenance:
			// Nothing is amiss with either: one could not run elsewhere, and the other is planned.
			f = found(Warning, first.topic(), "%s would be held (%s)", pods, first.Reason).
				because("For the particulars:", explainCommand(first.Namespace, first.Name))
		case first.stuck():
			f = found(Failed, first.topic(), "%s would be held (%s)", pods, first.Reason).
				because("For the particulars:", explainCommand(first.Namespace, first.Name))
		default:
			f = found(Note, first.topic(), "%s would be left alone (%s)", pods, first.Reason)
		}
		findings = append(findings, f.about(workloads(alike)...))
	}
	if len(findings) == 0 {
		return []Finding{found(Note, WouldMoveTopic, "No pod uses a persistent volume")}
	}
	order := []Level{OK, Failed, Warning, Note}
	slices.SortStableFunc(findings, func(a, b Finding) int { return slices.Index(order, a.Level) - slices.Index(order, b.Level) })
	return findings
}

func crowding(fates []fate) []Finding {
	crowded := slices.DeleteFunc(slices.Clone(fates), func(f fate) bool { return !f.Moves || !f.NoRoom })
	if len(crowded) == 0 {
		return nil
	}
	return []Finding{found(Warning, NoRoomTopic, "%s would find no room", count(len(crowded), "pod")).
		about(workloads(crowded)...).because(noRoom)}
}

func exposure(fates []fate, cfg settings.Settings) []Finding {
	exposed := slices.DeleteFunc(slices.Clone(fates), func(f fate) bool {
		_, is := selection.AtRiskOnEviction(f.pod, cfg)
		return !is
	})
	if len(exposed) == 0 {
		return nil
	}
	mount, _ := selection.AtRiskOnEviction(exposed[0].pod, cfg)
	names := workloads(exposed)
	why := fmt.Sprintf("It replaces these pods once it has evicted them, "+
		"and nothing keeps a shared or attach-less volume, such as %s, to one node. unmoor cannot stop that. "+
		"Use a StatefulSet, or give the driver the method none if two writers are harmless.", mount)
	return []Finding{found(Warning, SecondWriterTopic, "Kubernetes itself could give %s a second writer", count(len(names), "workload")).
		about(names...).because(why)}
}

func gates(pods []*cluster.Pod) []Finding {
	if len(pods) == 0 {
		return nil
	}
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Key()
	}
	return []Finding{found(Warning, GateTopic, "The readiness gate %s is on %s", cluster.ContainerReadyGate, count(len(pods), "pod")).
		about(names...).
		because("Such a pod does not become Ready while no manager is acting.")}
}
