package check

import (
	"slices"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/controller/selection/placement"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// checkCoverage reports which of the nodes that run or could take a selected pod have a FenceDevice or a watchdog.
func checkCoverage(c report.Cluster, watchdogs []report.Watchdog) (findings []finding) {
	fenced := map[string]bool{}
	for _, w := range watchdogs {
		fenced[w.Node] = w.State != report.Unable
	}
	for _, device := range c.CachedDevices() {
		fenced[device.Spec.NodeName] = fenced[device.Spec.NodeName] || device.Ready()
	}
	var nodes []*cluster.Node
	var selected, waitingForOff []cluster.Workload
	for _, summary := range c.CachedNodeSummaries() {
		if summary.Node != nil {
			nodes = append(nodes, summary.Node)
		}
		for _, pod := range c.CachedPodsOn(summary.Name) {
			if fencing.WaitsForOff(pod, c.Settings) {
				waitingForOff = append(waitingForOff, pod)
			}
			if pod.Live() && !selection.Select(pod, c.Settings).Blocks() {
				selected = append(selected, pod)
			}
		}
	}
	hosts := couldRun(selected, nodes)
	if len(hosts) == 0 {
		return nil
	}
	unfenced := slices.DeleteFunc(slices.Clone(hosts), func(node *cluster.Node) bool { return fenced[node.Name] })
	f := found(report.OK, report.CoverageTopic, "%d of the %s that could take a selected pod have a fence",
		len(hosts)-len(unfenced), report.Count(len(hosts), "node"))
	if len(unfenced) > 0 {
		f.Level, f.Summary = report.Note, f.Summary+". These have none"
		f = f.about(namesOf(unfenced)...).because("On those, a pod moves only if its storage can cut the node off.")
	}
	findings = append(findings, f)
	for _, alike := range report.Grouped(couldRun(waitingForOff, unfenced), fencing.FenceAdvice) {
		f := found(report.Warning, report.NoFenceDeviceTopic, "No Ready FenceDevice for %s that could take a pod with a node-off volume",
			report.Count(len(alike), "node"))
		findings = append(findings, f.about(namesOf(alike)...).because("Such a pod waits for confirm-off, or for the out-of-service taint. "+
			fencing.FenceAdvice(alike[0])+". See docs/power-fences.md."))
	}
	return findings
}

// couldRun returns those of the nodes on which one of the pods is, or could be scheduled.
func couldRun(pods []cluster.Workload, nodes []*cluster.Node) []*cluster.Node {
	suits := map[string]bool{}
	for _, pod := range pods {
		suits[pod.Node] = true
	}
	isSuited := func(node *cluster.Node) bool { return suits[node.Name] }
	// Most nodes suit one of the first pods, so few are left to try the others on.
	left := slices.DeleteFunc(slices.Clone(nodes), isSuited)
	for _, pod := range pods {
		var volumes []cluster.Volume
		for _, mount := range pod.Mounts {
			volumes = append(volumes, mount.Volume)
		}
		filter := placement.NewNodeFilter(pod.Pod, volumes)
		left = slices.DeleteFunc(left, func(node *cluster.Node) bool {
			suits[node.Name] = filter.Obstacle(node) == ""
			return suits[node.Name]
		})
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node *cluster.Node) bool { return !isSuited(node) })
}

func namesOf(nodes []*cluster.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}
