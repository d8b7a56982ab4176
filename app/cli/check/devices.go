package check

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func checkDevices(devices []*v1alpha1.FenceDevice) []finding {
	var switching []*v1alpha1.FenceDevice
	var switches, reads []string
	var working, failing []finding
	for _, device := range devices {
		switch why := device.Readiness(); {
		case !device.Ready():
			failing = append(failing, found(report.Failed, report.FenceDeviceTopic, "A FenceDevice is not Ready (%s)", why.Reason).
				about(device.Name).because(why.Message))
		case device.Spec.MaySwitch():
			switching, switches = append(switching, device), append(switches, device.Name)
		default:
			reads = append(reads, device.Name)
		}
	}
	if len(switches) > 0 {
		f := found(report.OK, report.FenceDeviceTopic, "%s can be powered off", report.Count(len(switches), "node"))
		working = append(working, f.about(switches...))
	}
	if len(reads) > 0 {
		f := found(report.OK, report.FenceDeviceTopic, "%s can be seen to be off, though not powered off", report.Count(len(reads), "node"))
		working = append(working, f.about(reads...))
	}
	return slices.Concat(working, failing, checkDeviceTests(switching))
}

// checkDeviceSets only warns, since a spare BMC or a node that runs no selected pod does no harm. checkCoverage says what does.
func checkDeviceSets(sets []*v1alpha1.FenceDeviceSet) (findings []finding) {
	for _, set := range sets {
		show := types.NewCommand("kubectl", "-n", set.Namespace, "describe", "fencedeviceset", set.Name)
		add := func(unmatched []v1alpha1.Unmatched, what string) {
			for _, alike := range report.Grouped(unmatched, func(u v1alpha1.Unmatched) string { return u.Reason }) {
				f := found(report.Warning, report.FenceDeviceSetTopic, "FenceDeviceSet %s has %s (%s)", set.Name, what, alike[0].Reason)
				for _, each := range alike {
					f.Subjects = append(f.Subjects, each.Name)
				}
				findings = append(findings, f.because(alike[0].Message, show))
			}
		}
		if why := set.Readiness(); why.Status != metav1.ConditionTrue && len(set.Status.UnmatchedNodes) == 0 {
			f := found(report.Warning, report.FenceDeviceSetTopic, "A FenceDeviceSet is not Ready (%s)", why.Reason)
			findings = append(findings, f.about(set.Name).because(why.Message))
		}
		add(set.Status.UnmatchedAddresses, "addresses with no node")
		add(set.Status.UnmatchedNodes, "nodes with no machine")
	}
	return findings
}

// checkDeviceTests takes the devices that are Ready, and may switch. A test counts for as long as the node and the address stay the same.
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
