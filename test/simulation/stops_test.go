package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file says when a machine must be left alone, by either fence, and when a stop is owed.

// These are shorter than the defaults, so that a schedule sees them end.
const (
	rebootGrace   = 90 * time.Second
	liveNodeDelay = 70 * time.Second
)

// planReboot may turn the first failure into planned work, from which the machine comes back in time or not at all.
func (w *world) planReboot(m *machine) bool {
	if w.equipment == nothing || !w.chance(12) {
		return false
	}
	w.count(plannedReboot)
	w.changeNode(w.nodes.get(m.name), func(n *cluster.Node) { n.WorkCondition = corev1.NodeMaintenanceInProgress })
	// To its device and its watchdog, a machine that takes long to shut down is one that runs.
	w.afflict(m, partitioned)
	if w.chance(50) {
		w.after(w.spell(rebootGrace), func() {
			if m.condition == partitioned && !m.retired {
				w.afflict(m, off)
				w.recover(m)
			}
		})
	}
	return true
}

func (m *machine) answers() bool { return m.condition != off && m.condition != partitioned }

// checkStopIsNeeded judges a command to power off, or a revocation. A Lease's time is known only to the second.
func (w *world) checkStopIsNeeded(r *request, node string) {
	read := r.pass.read
	silence := read.leaseAt - read.renewedAt + time.Second
	switch {
	case read.planned && silence < rebootGrace:
		w.violate(needed, "%s is stopped %s into its planned work", node, silence)
	// The manager's last probes may be older than the machine's recovery.
	case read.answeredFor > freshness && silence < liveNodeDelay:
		w.violate(needed, "%s is stopped although it has answered for %s", node, read.answeredFor)
	}
	w.countIf(stoppedAfterWait, read.planned || read.answeredFor > freshness)
}

// stopIsOwed reports that nothing is left to wait for before the machine is stopped for a pod of the workload.
func (w *world) stopIsOwed(name string, by *workload) bool {
	m, node, silence := w.machine(name), w.nodes.get(name), w.now-w.renewedAt[name]
	if m.condition == off && m.device != nil {
		return true
	}
	planned := node != nil && node.WorkCondition != "" && silence < rebootGrace
	mayRun := (node == nil || m.answers()) && silence < liveNodeDelay
	anotherStopped := slices.ContainsFunc(w.records.all, func(r *v1alpha1.NodeFailover) bool {
		return r.Open() && r.Spec.NodeName != name && r.Status.Stopped()
	})
	return !planned && !mayRun && !anotherStopped && w.couldMove(name, by)
}

// couldMove is sure only of a workload that shares nothing with one that has no controller, or is tied to its node.
func (w *world) couldMove(name string, by *workload) bool {
	stuck := func(pod *cluster.Pod) bool {
		owner := w.owners[pod.UID]
		shares := owner == by || slices.ContainsFunc(by.volumes, func(v *volume) bool { return uses(pod, v) }) || by.kind == helper
		return shares && (pod.Controller == nil || owner.tie != untied || pod.Node == "")
	}
	fits := func(n *cluster.Node) bool { return n.Name != name && w.fits(by, n) && w.machine(n.Name).connected() }
	return !slices.ContainsFunc(w.pods.all, stuck) && slices.ContainsFunc(w.nodes.all, fits)
}
