package simulation

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	monitorPeriod = 5 * time.Second
	monitorGrace  = 50 * time.Second
	collectPeriod = 20 * time.Second
	orphanGrace   = 40 * time.Second
	shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"
)

func (w *world) setReady(node *cluster.Node, ready corev1.ConditionStatus, stamp time.Time) {
	if node.Ready != ready {
		node.Ready, node.ReadyChanged, w.changedAt[node.Name] = ready, stamp, w.now
	}
}

// monitorNodes is the node lifecycle controller, the taint manager and the cloud's controller.
func (w *world) monitorNodes() {
	if w.apiAway() {
		return
	}
	for _, node := range w.nodes.all {
		switch {
		case node.Ready != corev1.ConditionUnknown && w.now-max(w.heardAt[node.Name], w.apiAwayUntil) > monitorGrace:
			w.note("Node %s is Unknown", node.Name)
			w.changeNode(node, func(n *cluster.Node) { w.setReady(n, corev1.ConditionUnknown, w.wall().Truncate(time.Second)) })
		case node.IsReady() && node.HasTaint(shutdownTaint):
			w.untaint(node, shutdownTaint)
		}
	}
	for _, pod := range w.pods.all {
		node, owner := w.nodes.get(pod.Node), w.owners[pod.UID]
		if node == nil || pod.Deletion != nil || owner.tie == byToleration {
			continue
		}
		tolerationOver := !node.IsReady() && w.now-w.changedAt[node.Name] >= owner.toleration
		if node.HasTaint(types.OutOfServiceTaint) || tolerationOver {
			w.deletePod(pod, owner.grace)
		}
	}
}

// collectPods is pod garbage collection, which asks for no proof.
func (w *world) collectPods() {
	if w.apiAway() {
		return
	}
	for _, pod := range w.pods.all {
		node := w.nodes.get(pod.Node)
		orphan := pod.Node != "" && node == nil && w.now-w.changedAt[pod.Node] >= orphanGrace
		if pod.Live() && (orphan || pod.Deletion != nil && !node.IsReady() && node.HasTaint(types.OutOfServiceTaint)) {
			w.deletePod(w.failPod(pod), 0)
		}
	}
}

// deleteNode takes the Lease too, which the Node owns.
func (w *world) deleteNode(node *cluster.Node) {
	w.nodes.remove(node)
	w.changedAt[node.Name] = w.now
	w.stir()
	w.after(w.between(time.Millisecond, time.Second), func() {
		if lease := w.leases.get(node.Name); lease != nil && w.nodes.get(node.Name) == nil {
			w.leases.remove(lease)
		}
	})
}
