package nodehealth

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// lossWindow is the longest gap between two lost nodes that may have one cause.
const lossWindow = 10 * time.Minute

// Loss is a node that is down, or on its way there.
type Loss struct {
	Since time.Time
	DownNodeFacts
	// Node is nil if it is deleted.
	Node *cluster.Node
}

// DownNodeFacts decide whether a node that is down counts toward max-down-nodes.
type DownNodeFacts struct {
	// Selected is true while it has a pod that the settings choose.
	Selected bool
	Off      bool
	// Stopped is true if unmoor has set out to stop its machine in this outage.
	Stopped bool
	// HasDevice is true if a FenceDevice names it, and HasWatchdog if it has a NodeWatchdog.
	HasDevice, HasWatchdog bool
	// RunsManager is true of this manager's own node.
	RunsManager bool
}

func (f DownNodeFacts) mayBeStopped() bool { return (f.HasDevice || f.HasWatchdog) && !f.Off }

// LostSince dates a loss by the API server's clock if it can, so that it outlasts a manager.
func LostSince(lease *cluster.Lease, otherwise time.Time) time.Time {
	if lease == nil || lease.Written.IsZero() {
		return otherwise
	}
	return lease.Written
}

// explained is true of a node that is known to be off, is being worked on, or was drained.
func (l Loss) explained() bool {
	inMaintenance := l.Node != nil && l.Node.Maintenance != ""
	drained := l.Node.CordonedByOthers() && !l.Selected
	return l.Off || inMaintenance || drained
}

// NodeCount is the count of nodes that is held against max-down-nodes.
type NodeCount struct {
	// Down of All nodes count. Both leave out the Uncounted, which are down on purpose or were dealt with long ago.
	Down, All, Uncounted int

	losses []Loss
}

// Count returns how many nodes count toward max-down-nodes. It leaves out the losses that are explained, and some old
// ones, since those do not point at the network or the control plane.
func Count(losses []Loss, nodes int, cfg settings.Settings, now time.Time) NodeCount {
	open := slices.DeleteFunc(slices.Clone(losses), Loss.explained)
	slices.SortFunc(open, func(a, b Loss) int { return a.Since.Compare(b.Since) })
	limit, down := cfg.MaxDownNodes.Of(nodes-len(losses)+len(open)), 0
	for len(open) > 0 {
		n := 1
		for n < len(open) && open[n].Since.Sub(open[n-1].Since) <= lossWindow {
			n++
		}
		together, latest := open[:n], n == len(open)
		recent := now.Sub(together[n-1].Since) <= lossWindow
		// A burst of losses counts if it is recent, if it alone exceeds the limit and has a selected pod, or if it
		// is the latest and within the limit.
		overLimit := n > limit && slices.ContainsFunc(together, func(l Loss) bool { return l.Selected })
		latestWithinLimit := latest && n <= limit
		if recent || overLimit || latestWithinLimit {
			down += n
		}
		open = open[n:]
	}
	uncounted := len(losses) - down
	return NodeCount{Down: down, All: nodes - uncounted, Uncounted: uncounted, losses: losses}
}

// With returns the count as it would be after one more loss.
func (c NodeCount) With(loss Loss, cfg settings.Settings, now time.Time) NodeCount {
	return Count(append(slices.Clip(c.losses), loss), c.All+c.Uncounted, cfg, now)
}

// CountsAsDown reports whether a node that is not Ready counts toward max-down-nodes.
// It does so before node-down-delay has passed, so that the first of many to fail does
// not look like a lone failure. Only a kubelet that is heard from is left out.
func CountsAsDown(ready corev1.ConditionStatus, silence, timeout time.Duration) bool {
	return ready == corev1.ConditionUnknown || silence >= timeout
}

// MaxDownVerdict blocks while so many nodes are down that the fault is likely elsewhere.
func MaxDownVerdict(seen cluster.Observation, cfg settings.Settings) types.Verdict {
	limit := cfg.MaxDownNodes.Of(seen.AllNodes)
	if seen.DownNodes <= limit {
		return types.Verdict{}
	}
	return types.NewVerdict(reason.TooManyNodesDown,
		"More than %d of the nodes are down (%s is %s), which points at the network or the control plane. "+
			"Bring nodes back, confirm those that are off, delete those that are gone for good, or raise the limit.",
		limit, settings.NameMaxDownNodes, cfg.MaxDownNodes)
}

// MaintenanceVerdict blocks while the absence of the node, which may be nil, is planned.
func MaintenanceVerdict(node *cluster.Node) types.Verdict {
	if node == nil || node.Maintenance == "" {
		return types.Verdict{}
	}
	if until := node.MaintenanceWindow.Until; !until.IsZero() {
		return types.NewVerdict(reason.Maintenance, "The node's absence is planned, until %s.", until.UTC().Format(time.RFC3339)).
			Suggest(types.Remedy{Text: "If it is not coming back:", Command: types.NewCommand("unmoor", "maintenance", "end", node.Name)})
	}
	return types.NewVerdict(reason.Maintenance, "The node's absence is planned.").
		Suggest(types.Remedy{
			Text:    "If it is not coming back:",
			Command: types.NewCommand("kubectl", "annotate", "node", node.Name, node.Maintenance+"-"),
		})
}
