package plan

import (
	"slices"

	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// prefetch has the preflights read while a failing node is waited for, so that they cost the failover no time.
func (o *outage) prefetch() {
	notReady := !o.Node.IsReady() && !o.Health.StillRenewing()
	failing := notReady || !o.Seen.Port.FailingSince.IsZero()
	if !failing || o.Health.Down || o.Brakes().Blocks() {
		return
	}
	for _, pod := range o.Pods {
		if selection.MayBeStoppedEarly(pod, o.Config) {
			o.needPreflight(pod)
		}
	}
}

// needPreflight is refreshPreflight for a pod that may still be running.
func (o *outage) needPreflight(pod cluster.Workload) {
	if pod.Deletion == nil && !o.Health.Off {
		o.refreshPreflight(pod)
	}
}

// refreshPreflight has the pod's preflight kept fresh for as long as decisions ask for it.
func (o *outage) refreshPreflight(pod cluster.Workload) {
	listed := slices.ContainsFunc(o.preflights, func(other cluster.Workload) bool { return other.UID == pod.UID })
	if pod.Node == o.NodeName && !listed && pod.Preflight != nil {
		o.preflights = append(o.preflights, pod)
		o.Clock.RecheckIn(holdRecheck)
	}
}
