package check

import (
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/nodewatchdog/voters"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// checkVoters makes the manager's choice again, since the spec of a watchdog that is not needed may have an old one.
func checkVoters(c report.Cluster) (findings []finding) {
	var watchdogs []*v1alpha1.NodeWatchdog
	nodes := map[string]*cluster.Node{}
	for _, summary := range c.CachedNodeSummaries() {
		if w := c.CachedWatchdog(summary.Name); w != nil && summary.Node != nil {
			watchdogs, nodes[summary.Name] = append(watchdogs, w), summary.Node
		}
	}
	if len(watchdogs) == 0 {
		return nil
	}
	key := watchdogs[0].Spec.TopologyKey
	candidates := voters.Among(watchdogs, func(name string) *cluster.Node { return nodes[name] }, key)
	usual := candidates.Choose(nil)
	if !slices.ContainsFunc(candidates, func(c voters.Candidate) bool { return c.Domain != candidates[0].Domain }) {
		if key == "" || len(usual) == 0 || len(usual) == len(candidates) {
			return nil
		}
		return []finding{found(report.Note, report.VotersTopic, "The voters are chosen at random").because(fmt.Sprintf(
			"The label %s does not tell the nodes apart. "+
				"If some share a rack or a switch, set agent.watchdog.topologyKey to a label that does.", key))}
	}

	dominant := func(w *v1alpha1.NodeWatchdog) string {
		if len(w.Spec.UnheardVoters) > 0 {
			return candidates.Choose(w.Spec.UnheardVoters).Dominant()
		}
		return usual.Dominant()
	}
	for _, alike := range report.Grouped(watchdogs, dominant) {
		if domain := dominant(alike[0]); domain != "" {
			f := found(report.Failed, report.VotersTopic, "%s=%s has a majority of the voters of %s", key, domain, report.Count(len(alike), "node"))
			for _, w := range alike {
				f.Subjects = append(f.Subjects, w.Name)
			}
			findings = append(findings, f.because("If it is lost together with the API server, the armed nodes outside it are reset too. "+
				"Run the agent on workers in three such domains, or set agent.watchdog.topologyKey to a finer label."))
		}
	}
	return findings
}
