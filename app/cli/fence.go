package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/cli/ask"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const flagTest = "test"

func fenceCommand() *cli.Command {
	return &cli.Command{
		Name: "fence", ArgsUsage: "NODE", Action: onConsole(runFence),
		Usage: "have the manager stop a machine now and move its selected pods, or test that it could",
		Flags: clusterFlags(
			&cli.BoolFlag{Name: flagTest, Usage: "take a drained node through each of its fences, and back to Ready"},
			&cli.BoolFlag{Name: flagYes, Aliases: []string{"y"}, Usage: "do not ask first"},
			outputFlag(),
		),
	}
}

func runFence(k console) error {
	name, err := oneObject(k.Context, "node")
	if err != nil {
		return err
	}
	test := k.Bool(flagTest)
	var node cluster.Snapshot
	all, err := reading(k, k.String(flagNamespace), true, func(r ask.Reader) (all report.Cluster, err error) {
		err = r.Look(k.ctx(), func(c report.Cluster) {
			all, node = c, c.CachedSnapshot(name)
			// The warning about the control plane looks up the other servers' pods, which has them read.
			fencing.ControlPlaneRisk(&node)
		})
		return all, err
	})
	if err != nil {
		return err
	}
	if err := whyNotFence(node, all, test); err != nil {
		return err
	}
	fences, err := fencesToUse(node, test)
	if err != nil {
		return err
	}
	k.showWhatStops(node, all.Settings, fences[0], test)
	if len(all.UnreadOwners) > 0 {
		k.err.Say("%s", report.Mode{UnreadOwners: all.UnreadOwners}.UnreadOwnersText())
	}
	switch {
	case k.Bool(flagYes):
	case !k.interactive():
		return fmt.Errorf("nothing was changed; with no terminal to ask on, add --%s", flagYes)
	case !k.ask(fmt.Sprintf("Stop %s?", name)):
		return errors.New("not confirmed; nothing was changed")
	}

	client, err := k.connect(k.String(flagNamespace))
	if err != nil {
		return err
	}
	result := report.Fenced{Node: name, Requests: []report.FenceRequest{}}
	var failure error
	bootID := node.Node.BootID
	for _, fence := range fences {
		record, err := k.requestFence(client, name, v1alpha1.FenceRequest{Fence: fence, Test: test, BootID: bootID})
		if err != nil {
			return errors.Join(conclude(k, result), err)
		}
		ended := report.FenceRequestOf(record)
		result.Requests = append(result.Requests, *ended)
		if !ended.Succeeded {
			failure = fmt.Errorf("%s: %s", fence, ended.Message)
			// This fence may still stop the machine, and that would be credited to the next fence.
			break
		}
		k.story.Say("%s: %s", fence, ended.Message)
		// This test has rebooted the machine, so the next one is for whatever boot ID the node has then.
		bootID = ""
	}
	k.sayWhatFollows(name, test, failure == nil)
	return errors.Join(failure, conclude(k, result))
}

// whyNotFence saves a wait for the manager, which would refuse for the same causes.
func whyNotFence(node cluster.Snapshot, all report.Cluster, test bool) error {
	if node.Node == nil {
		return noSuchNode(node.NodeName)
	}
	if !all.Leader.Acting(all.Now) {
		return errors.New("no manager is acting, so nothing was changed; see: unmoor check")
	}
	if why := plan.RefuseRequest(&node, all.Settings, test); why != "" {
		return errors.New("nothing was changed. " + why)
	}
	return nil
}

// fencesToUse returns all for a test. Otherwise it prefers the device, which is faster, and keeps the machine off
// until its pods have moved.
func fencesToUse(node cluster.Snapshot, test bool) (fences []v1alpha1.FenceKind, _ error) {
	var unusable error
	onlyReads := len(node.Devices) > 0 && !node.Devices[0].Spec.MaySwitch()
	if onlyReads && node.Watchdog == nil {
		return nil, fmt.Errorf("FenceDevice %s only reads, so nothing was changed. Stop the machine yourself, or set powerOff: true",
			node.Devices[0].Name)
	}
	if len(node.Devices) > 0 && !onlyReads {
		switch device := node.Devices[0]; {
		case !device.Ready():
			unusable = fmt.Errorf("FenceDevice %s is not Ready, so nothing was changed. %s", device.Name, device.Readiness().Message)
		case device.SwitchesAnother() && !test:
			unusable = fmt.Errorf("FenceDevice %s has switched another machine, so nothing was changed. Correct its address", device.Name)
		default:
			fences = append(fences, v1alpha1.ByDevice)
		}
	}
	if w := node.Watchdog; w != nil && (test || len(fences) == 0) {
		mustBeArmed := !test && !watchdog.Armed(w, node.Node.BootID)
		if why := watchdog.Obstacle(w, node.Node.BootID); mustBeArmed && why != "" {
			return nil, errors.Join(unusable, errors.New("the watchdog cannot be armed, so nothing was changed. "+why))
		}
		fences = append(fences, v1alpha1.ByWatchdog)
	}
	if cannotTestAll := test && unusable != nil; len(fences) == 0 || cannotTestAll {
		return nil, cmp.Or(unusable,
			fmt.Errorf("node %s has no FenceDevice and no watchdog. Stop it yourself, and run: unmoor confirm-off %[1]s", node.NodeName))
	}
	return fences, nil
}

func (k console) showWhatStops(node cluster.Snapshot, cfg settings.Settings, first v1alpha1.FenceKind, test bool) {
	if test {
		k.err.Line(screen.Yellow.Text("Each fence of %s stops its machine without a shutdown. The test ends when the node is Ready again.",
			node.NodeName))
	} else {
		k.err.Line(screen.Yellow.Text("The %s of %s stops its machine without a shutdown.", first, node.NodeName))
	}
	var selected, others []string
	for _, pod := range node.Pods {
		if pod.Live() && selection.Select(pod, cfg).Blocks() {
			others = append(others, pod.Key())
		} else if pod.Live() {
			selected = append(selected, pod.Key())
		}
	}
	if len(selected) > 0 {
		k.err.Paragraph(screen.Text("These pods stop, and move once that is proven: "), strings.Join(selected, ", "))
	}
	if len(others) > 0 {
		k.err.Paragraph(screen.Text("These pods stop, and are not moved: "), strings.Join(others, ", "))
	}
	if risk := fencing.ControlPlaneRisk(&node); risk != "" {
		k.err.Line(screen.Red.Text("The control plane may go down, and unmoor could not then power the machine on: %s.", risk))
	} else if fencing.QuorumUnseen(&node) {
		k.err.Line(screen.Red.Text("The node may run etcd, and unmoor cannot see the other members. Make sure that they are healthy."))
	}
}

func (k console) sayWhatFollows(node string, test, succeeded bool) {
	switch {
	case succeeded && test:
		k.story.Say("To put the node back to work: kubectl uncordon %s", node)
	case succeeded:
		k.story.Say("To follow its pods: %s status --watch", k.invocation.Program)
	}
}
