package watchdog

import (
	"slices"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Needed reports whether a node's watchdog is to be armed. One that is armed costs the node's other pods
// a reset in any long partition, so it is armed only for pods that have no other way to a proof.
func Needed(node *cluster.Node, pods []cluster.Workload, cfg settings.Settings) bool {
	return Allowed(node, cfg) && slices.ContainsFunc(pods, func(pod cluster.Workload) bool { return fencing.WaitsForOff(pod, cfg) })
}

// StillNeeded is Needed for a watchdog that is needed already. It also counts a pod that cannot be judged,
// which may be the one that needs it.
func StillNeeded(node *cluster.Node, pods []cluster.Workload, cfg settings.Settings) bool {
	return Allowed(node, cfg) && slices.ContainsFunc(pods, func(pod cluster.Workload) bool { return fencing.MayWaitForOff(pod, cfg) })
}

// Allowed reports whether the watchdog may be armed at all.
func Allowed(node *cluster.Node, cfg settings.Settings) bool {
	return node != nil && !cfg.DryRun && !cfg.Paused && len(cfg.Problems) == 0 && !nodehealth.MaintenanceVerdict(node).Blocks()
}

// Obstacle says why the watchdog cannot be armed in the node's present boot, or is empty.
func Obstacle(w *v1alpha1.NodeWatchdog, bootID string) string {
	switch {
	case w.Status.State == "" || w.Status.BootID != bootID:
		return "No agent has reported in since the node booted."
	case w.Status.State == v1alpha1.WatchdogStopped:
		return "Its agent has been stopped."
	case w.Status.Message != "":
		return w.Status.Message
	case !w.Spec.Testing && distrust(w) != "":
		return distrust(w)
	case w.Spec.Unprovable:
		return "Too few agents run on other nodes to prove a reset of this one."
	default:
		return ""
	}
}

// distrust says why the watchdog's reset cannot be counted on, or is empty.
func distrust(w *v1alpha1.NodeWatchdog) string {
	switch state := TestStateOf(w); {
	case state == Failed:
		return "It has failed, and is not armed until it has passed a test."
	case state == Untested && !w.Status.UntestedAllowed:
		return "It has passed no test on a machine like this one."
	default:
		return ""
	}
}

// TestState is what is known of whether a watchdog resets its machine.
type TestState string

// The states.
const (
	Untested TestState = "Untested"
	Tested   TestState = "Tested"
	Failed   TestState = "Failed"
)

// TestStateOf goes by the hardware that the agent reports now.
func TestStateOf(w *v1alpha1.NodeWatchdog) TestState {
	switch latest := w.Spec.HardwareTest; {
	case w.Tested():
		return Tested
	case w.OutlivedReset(), latest != nil && latest.Hardware == w.Status.Hardware:
		return Failed
	default:
		return Untested
	}
}

// Armed reports whether the watchdog is armed in the node's present boot.
func Armed(w *v1alpha1.NodeWatchdog, bootID string) bool {
	return w.Status.Lease != nil && w.Status.BootID == bootID
}
