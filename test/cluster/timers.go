package cluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
)

// The short timers. A dead node's pods are Terminating about 8 s after its last
// heartbeat, and a healthy node has to miss five in a row to be taken for dead.
const (
	// LeaseDuration is the Lease's, which a kubelet renews four times in it.
	LeaseDuration = 4 * time.Second
	// NodeMonitorGrace is the silence after which Ready turns Unknown.
	NodeMonitorGrace = 6 * time.Second

	defaultToleration = time.Second
)

// excludeDisruption keeps a node out of the count by which the node lifecycle
// controller stops evicting when many nodes, or all of them, are down. One test's
// outage must not stall another's.
const excludeDisruption = "node.kubernetes.io/exclude-disruption"

func (o Options) kubeletConfig() kubelet.Config {
	if o.StockTimers {
		return kubelet.Config{LeaseDuration: 40 * time.Second, StatusPeriod: 10 * time.Second, CatchUpDelay: 15 * time.Second}
	}
	return kubelet.Config{
		LeaseDuration: LeaseDuration,
		StatusPeriod:  250 * time.Millisecond,
		CatchUpDelay:  2 * time.Second,
		Labels:        map[string]string{excludeDisruption: "true"},
	}
}

// flags leaves the attach/detach controller's timers alone even with short timers:
// they would free volumes that the product is meant to free.
func (o Options) flags() map[binaries.Program][]string {
	flags := map[binaries.Program][]string{}
	if !o.StockTimers {
		toleration := int(cmp.Or(o.Toleration, defaultToleration).Seconds())
		flags[binaries.APIServer] = []string{
			fmt.Sprintf("--default-not-ready-toleration-seconds=%d", toleration),
			fmt.Sprintf("--default-unreachable-toleration-seconds=%d", toleration),
		}
		flags[binaries.ControllerManager] = []string{
			"--node-monitor-grace-period=" + NodeMonitorGrace.String(),
			"--node-monitor-period=500ms",
			"--node-eviction-rate=1000",
			"--pvclaimbinder-sync-period=1s",
			"--kube-api-qps=500",
			"--kube-api-burst=1000",
		}
		flags[binaries.Scheduler] = []string{"--kube-api-qps=500", "--kube-api-burst=1000"}
	}
	for program, extra := range o.ControlPlane.Flags {
		flags[program] = append(flags[program], extra...)
	}
	return flags
}
