package watchdog

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// RequestTimeout is the longest self-fence-timeout while somebody is waiting for the reset.
	RequestTimeout = 15 * time.Second
	// LeastAutoTimeout outlasts the restart of a switch. auto goes up in steps of it, so that few changes of pods change a lease.
	LeastAutoTimeout = time.Minute
	// usualDeviceTimeout is the default of agent.watchdog.timeout. The real one is known only from a lease.
	usualDeviceTimeout = 5 * time.Second
)

// Timeout returns the self-fence-timeout for a node whose pods need its watchdog. w may be nil.
func Timeout(w *v1alpha1.NodeWatchdog, pods []cluster.Workload, cfg settings.Settings) time.Duration {
	if cfg.SelfFenceTimeout != 0 {
		return cfg.SelfFenceTimeout
	}
	timeout := settings.MaxSelfFenceTimeout
	for _, pod := range pods {
		switch {
		case !fencing.WaitsForOff(pod, cfg):
		case selection.TriggerOf(pod, cfg) != settings.PodTerminating:
			return LeastAutoTimeout
		case !pod.Eviction.Never:
			for timeout > LeastAutoTimeout && resetWithin(w, timeout) > pod.Eviction.DueAfter(cfg.MaxTerminationWait) {
				timeout -= LeastAutoTimeout
			}
		}
	}
	if w == nil || !w.Spec.Needed {
		return timeout
	}
	// What made it shorter may be out of sight: the device's timeout between two leases, or a pod that cannot be judged.
	unjudged := func(pod cluster.Workload) bool {
		return fencing.MayWaitForOff(pod, cfg) && !fencing.WaitsForOff(pod, cfg)
	}
	unsure := w.Status.Lease == nil || slices.ContainsFunc(pods, unjudged)
	if present := w.Spec.SelfFenceTimeout.Duration; unsure && present >= LeastAutoTimeout {
		return min(timeout, present)
	}
	return timeout
}

// ProofAfter is how long after a node has died its voters can say that it has been reset.
func ProofAfter(w *v1alpha1.NodeWatchdog, pods []cluster.Workload, cfg settings.Settings) time.Duration {
	return resetWithin(w, Timeout(w, pods, cfg))
}

func resetWithin(w *v1alpha1.NodeWatchdog, timeout time.Duration) time.Duration {
	var lease v1alpha1.WatchdogLease
	lease.SelfFenceTimeout.Duration, lease.WatchdogTimeout.Duration = timeout, usualDeviceTimeout
	if w != nil && w.Status.Lease != nil {
		lease.WatchdogTimeout.Duration = max(usualDeviceTimeout, w.Status.Lease.WatchdogTimeout.Duration)
	}
	return lease.ResetWithin()
}
