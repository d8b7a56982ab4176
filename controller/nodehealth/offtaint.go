package nodehealth

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// shutdownTaint is a cloud provider's. It is also set on a machine that is hibernated or still stopping, and stays while one boots.
const shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"

// offTaint returns the out-of-service taint by which someone says that the machine is off, or nil.
// Azure's cloud provider adds one with no value to every node that has the shutdown taint, and that says no more than the first.
func offTaint(node *cluster.Node) *corev1.Taint {
	if node == nil {
		return nil
	}
	for i, taint := range node.Taints {
		repeatsShutdown := taint.Value == "" && node.HasTaint(shutdownTaint)
		if taint.Key == types.OutOfServiceTaint && !repeatsShutdown {
			return &node.Taints[i]
		}
	}
	return nil
}

// gainedOffTaint is false for a cloud provider's taint that has only outlasted the shutdown taint.
func gainedOffTaint(before, after *cluster.Node) bool {
	taint := offTaint(after)
	if before == nil || taint == nil || offTaint(before) != nil {
		return false
	}
	return !slices.ContainsFunc(before.Taints, func(t corev1.Taint) bool { return t.MatchTaint(taint) && t.Value == taint.Value })
}

// dateTaint dates the out-of-service taint that the later of two versions has gained. Versions may have
// been missed between them, so after.TaintsWritten dates the taint only if no other taint has changed.
func dateTaint(before, after *cluster.Node, lease *cluster.Lease) cluster.TaintObservation {
	seen := cluster.TaintObservation{NotBefore: before.TaintsWritten}
	if equality.Semantic.DeepEqual(before.TaintsWithout(types.OutOfServiceTaint), after.TaintsWithout(types.OutOfServiceTaint)) {
		seen.NotBefore = after.TaintsWritten
	}
	if lease != nil {
		seen.Heartbeat = lease.Renewed
	}
	return seen
}
