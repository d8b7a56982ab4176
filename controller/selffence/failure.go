package selffence

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file is about a watchdog that does not fire.

// Machine is what an agent falls back on then. No method waits, since the disk may be what hangs.
type Machine interface {
	// KeepFailure stores a failure for the agents of later boots, and nil removes it.
	KeepFailure(*v1alpha1.WatchdogFailure)
	// KeptFailure is what was stored when the agent started, or nil.
	KeptFailure() *v1alpha1.WatchdogFailure
	// Restart ends the boot at once.
	Restart()
}

// countdown is a device that runs for a lease.
type countdown struct {
	lease *v1alpha1.WatchdogLease
	// fedUntil is never earlier than the feeder's deadline.
	fedUntil time.Duration
	overdue  bool
}

// extend ignores a grant that comes after the feeder's death, and so does not put the reset off. The caller holds the lock.
func (a *Agent) extend(deadline, now time.Duration) {
	if c := a.countdown; c != nil && now < c.fedUntil {
		c.fedUntil = max(c.fedUntil, deadline)
		a.feeder.Extend(deadline)
	}
}

// inherit watches the countdown that an earlier agent of this boot has left. Its feeder has ended with it.
func (a *Agent) inherit(lease *v1alpha1.WatchdogLease) {
	running := a.Device.LeftRunning()
	a.locked(func(time.Duration) {
		if running && a.countdown == nil {
			a.countdown = &countdown{lease: lease, fedUntil: a.started}
		}
	})
}

// watchCountdown notices that the reset is overdue, and restarts the machine a moment later.
func (a *Agent) watchCountdown() {
	var failure *v1alpha1.WatchdogFailure
	var restart bool
	a.locked(func(now time.Duration) {
		if c := a.countdown; c != nil && !c.overdue && now > c.fedUntil+c.lease.FiresWithin() {
			failure = a.fail(c)
		}
		restart = a.restartAt != 0 && now >= a.restartAt && failure == nil
		if restart {
			a.restartAt = 0
		}
	})
	if failure != nil {
		a.Machine.KeepFailure(failure)
		a.Wake()
		a.Log.WithField("lease", failure.Lease).Error("The watchdog has not reset the machine")
	}
	if restart {
		a.Machine.Restart()
	}
}

// fail is called with the lock held.
func (a *Agent) fail(c *countdown) *v1alpha1.WatchdogFailure {
	c.overdue, a.failure = true, &v1alpha1.WatchdogFailure{Lease: c.lease.Key, At: metav1.NewTime(a.Now()).Rfc3339Copy()}
	if a.lease != nil {
		a.lease.Overdue = true
	}
	if !c.lease.ForTest {
		// The voters wait a little longer than the reset may take. The restart comes halfway through that margin, which leaves time
		// to report the failure to the voters, the disk and the API server.
		due := c.lease.SelfFenceTimeout.Duration + c.lease.FiresWithin()
		a.restartAt = a.Uptime() + (c.lease.ResetWithin()-due)/2
	}
	return a.failure
}

// testFailed lets the device be stopped with no write, since a test's lease gives no proof. The caller holds the lock.
func (a *Agent) testFailed() bool {
	return a.countdown != nil && a.countdown.overdue && a.countdown.lease.ForTest
}

// settleFailure takes over the failure in the status, and drops one that a test has superseded. It reports whether one stands.
func (a *Agent) settleFailure(w *v1alpha1.NodeWatchdog) (failed bool) {
	var dropped bool
	a.locked(func(time.Duration) {
		failure := cmp.Or(w.Spec.Standing(a.failure), w.Spec.Standing(w.Status.Failure))
		failed, dropped, a.failure = failure != nil, failure == nil && a.failure != nil, failure
	})
	if dropped {
		a.Machine.KeepFailure(nil)
	}
	return failed
}
