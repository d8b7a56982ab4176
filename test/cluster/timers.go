package cluster

import (
	"maps"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
)

// The short timers. A dead node's pods are Terminating about 8 s after its last
// heartbeat, and a healthy node has to miss five in a row to be taken for dead.
const (
	// LeaseDuration is the Lease's, which a kubelet renews four times in it.
	LeaseDuration = 4 * time.Second
	// NodeMonitorGrace is the silence after which Ready turns Unknown.
	NodeMonitorGrace = 6 * time.Second
)

// excludeDisruption keeps a node out of the count by which the node lifecycle
// controller stops evicting when many nodes, or all of them, are down. One test's
// outage must not stall another's.
const excludeDisruption = "node.kubernetes.io/exclude-disruption"

// DefaultOptions returns those of Start. A flag that is appended to them overrides an earlier one.
func DefaultOptions() Options {
	return Options{ControlPlane: controlplane.Options{Flags: maps.Clone(shortTimers)}, Kubelets: kubeletConfig}
}

var kubeletConfig = kubelet.Config{
	LeaseDuration: LeaseDuration,
	StatusPeriod:  250 * time.Millisecond,
	CatchUpDelay:  2 * time.Second,
	Labels:        map[string]string{excludeDisruption: "true"},
}

// shortTimers leaves the attach/detach controller's alone: they would free volumes
// that the product is meant to free.
var shortTimers = map[binaries.Program][]string{
	binaries.APIServer: {"--default-not-ready-toleration-seconds=1", "--default-unreachable-toleration-seconds=1"},
	binaries.ControllerManager: {
		"--node-monitor-grace-period=" + NodeMonitorGrace.String(),
		"--node-monitor-period=500ms",
		"--node-eviction-rate=1000",
		"--pvclaimbinder-sync-period=1s",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	},
	binaries.Scheduler: {"--kube-api-qps=500", "--kube-api-burst=1000"},
}
