package check

import (
	"slices"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// checkDevices reports the devices, and the nodes that would need one.
func checkDevices(c report.Cluster, watchdogs []report.Watchdog) (findings []finding) {
	var ready []string
	covered := map[string]bool{}
	for _, w := range watchdogs {
		covered[w.Node] = w.State != report.Unable
	}
	for _, device := range c.CachedDevices() {
		if device.Ready() {
			ready, covered[device.Spec.NodeName] = append(ready, device.Name), true
			continue
		}
		why := device.Readiness()
		findings = append(findings, found(report.Failed, report.FenceDeviceTopic, "A FenceDevice is not Ready (%s)", why.Reason).
			about(device.Name).because(why.Message))
	}
	if len(ready) > 0 {
		f := found(report.OK, report.FenceDeviceTopic, "%s can be powered off", report.Count(len(ready), "node"))
		findings = slices.Insert(findings, 0, f.about(ready...))
	}
	notReady := func(device *v1alpha1.FenceDevice) bool { return !device.Ready() }
	findings = append(findings, checkDeviceTests(slices.DeleteFunc(c.CachedDevices(), notReady))...)
	waitsForOff := func(pod cluster.Workload) bool { return fencing.WaitsForOff(pod, c.Settings) }
	var exposed []string
	for _, summary := range c.CachedNodeSummaries() {
		if summary.Node != nil && !covered[summary.Name] && slices.ContainsFunc(c.CachedPodsOn(summary.Name), waitsForOff) {
			exposed = append(exposed, summary.Name)
		}
	}
	if len(exposed) > 0 {
		nodes := report.Count(len(exposed), "node")
		f := found(report.Warning, report.NoFenceDeviceTopic, "No Ready FenceDevice for %s with node-off volumes", nodes).
			about(exposed...).
			because("Their pods wait for confirm-off, or for the out-of-service taint. " +
				"To have unmoor power such a node off, see docs/power-fences.md. Without a BMC, see docs/watchdogs.md.")
		findings = append(findings, f)
	}
	return findings
}

// checkDeviceTests takes the devices that are Ready. A test counts for as long as the node and the address stay the same.
func checkDeviceTests(devices []*v1alpha1.FenceDevice) (findings []finding) {
	var tested, untested []string
	for _, device := range devices {
		node := device.Spec.NodeName
		switch test := device.Status.Test; {
		case test == nil || test.Of != device.Pairing():
			untested = append(untested, node)
		case test.Succeeded:
			tested = append(tested, node)
		default:
			f := found(report.Failed, report.FenceTestTopic, "A power fence failed its test at %s", report.Timestamp(test.FinishedAt.Time))
			findings = append(findings, f.about(node).because(test.Message+" Repair that, and test it again:", report.FenceTestCommand(node)))
		}
	}
	if len(tested) > 0 {
		passed := found(report.OK, report.FenceTestTopic, "The power fence of %s has passed a test", report.Count(len(tested), "node"))
		findings = append(findings, passed.about(tested...))
	}
	if len(untested) > 0 {
		f := found(report.Note, report.FenceTestTopic, "The power fence of %s has not been tested", report.Count(len(untested), "node"))
		findings = append(findings, f.about(untested...).because("Drain one node at a time, and run:", report.FenceTestCommand(untested[0])))
	}
	return findings
}
