package cluster

import (
	"cmp"
	"time"
)

// Eviction says how Kubernetes removes a pod from a node that has stopped answering.
type Eviction struct {
	// ToleratedSeconds is how long the pod tolerates the node's taint, unless Never.
	ToleratedSeconds int32
	GraceSeconds     int32
	Never            bool
}

// NotReadyAfter is the default of the controller manager's node-monitor-grace-period, which the API does not show.
const NotReadyAfter = 50 * time.Second

// DueAfter is the time from a node's last heartbeat until the pod's grace period is over, or has lasted for limit. 0 is no limit.
func (e Eviction) DueAfter(limit time.Duration) time.Duration {
	return NotReadyAfter + e.Tolerated() + min(e.Grace(), cmp.Or(limit, e.Grace()))
}

// Tolerated is the time from the node's taint until the pod is Terminating.
func (e Eviction) Tolerated() time.Duration { return time.Duration(e.ToleratedSeconds) * time.Second }

// Grace is the time from then until its deadline.
func (e Eviction) Grace() time.Duration { return time.Duration(e.GraceSeconds) * time.Second }
