package fencedevice

import (
	"slices"
	"time"
)

// bootProgress tells a machine that is in its firmware from a device that stays at one of the firmware's stages for good.
// If in doubt it says no, since a yes holds a failover back.
type bootProgress struct {
	// stage is the boot stage that the device reports, and since is when it began to, by the API server's clock.
	// since is zero before the first answer.
	stage string
	since time.Time
	// moved is true if the device has been seen to say something else before.
	moved bool
	// whileRunning holds the stages that the device kept reporting while the node renewed its Lease. They do not mean a boot.
	whileRunning []string
}

// observe takes an answer, and the node's last heartbeat before the question. A Lease that is not yet overdue does not
// show that the node is running: a machine can be well into its firmware by then.
func (b *bootProgress) observe(stage string, heartbeat, now time.Time) {
	switch first := b.since.IsZero(); {
	case first || stage != b.stage:
		b.stage, b.since, b.moved = stage, now, !first
	case heartbeat.After(b.since.Add(renewalLag)) && !slices.Contains(b.whileRunning, stage):
		b.whileRunning = append(b.whileRunning, stage)
	}
}

func (b *bootProgress) isBooting() bool {
	return b.stage != "" && b.moved && !slices.Contains(b.whileRunning, b.stage)
}
