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
	return allowed(node, cfg) && slices.ContainsFunc(pods, func(pod cluster.Workload) bool { return fencing.WaitsForOff(pod, cfg) })
}

// StillNeeded is Needed for a watchdog that was. A pod that cannot be judged may be the one that needs it.
func StillNeeded(node *cluster.Node, pods []cluster.Workload, cfg settings.Settings) bool {
	return allowed(node, cfg) && slices.ContainsFunc(pods, func(pod cluster.Workload) bool { return fencing.MayWaitForOff(pod, cfg) })
}

func allowed(node *cluster.Node, cfg settings.Settings) bool {
	return node != nil && !cfg.DryRun && !cfg.Paused && len(cfg.Problems) == 0 && !nodehealth.MaintenanceVerdict(node).Blocks()
}

// Obstacle says why the watchdog cannot be armed in the node's present boot, or is empty.
func Obstacle(w *v1alpha1.NodeWatchdog, bootID string) string {
	switch {
	case w.Status.State == "" || w.Status.BootID != bootID:
		return "No agent has reported in since the node booted."
	case w.Status.State == v1alpha1.WatchdogStopped:
		return "Its agent has been stopped."
	default:
		return w.Status.Message
	}
}

// Armed reports whether the watchdog is armed in the node's present boot.
func Armed(w *v1alpha1.NodeWatchdog, bootID string) bool {
	return w.Status.Lease != nil && w.Status.BootID == bootID
}
