package selffence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unmoor-io/unmoor/controller/selffence/quorum"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// requestTimeout is short, since a request that hangs delays a disarming.
	requestTimeout = 2 * time.Second
	// checkInterval is how often a device that is armed, or could not be, is looked at again.
	checkInterval = time.Minute
	// unservedPatience is how long 404s must last to mean that the CRD was removed, and not that a proxy failed for a moment.
	unservedPatience = 3 * time.Second
)

// deviceState is what Reconcile has found out about the device.
type deviceState struct {
	// settled is false while an earlier agent of this boot may have left it running. inherited is true if the status says that one has.
	settled, inherited bool
	// checked is true once it has been seen to run and to stop.
	checked bool
	// fault is why it cannot be armed, as of inspectedAt, which is 0 at first.
	fault       error
	inspectedAt time.Duration
	hardware    v1alpha1.WatchdogHardware
	// lease is what the feeder runs for.
	lease *v1alpha1.WatchdogLease
}

// Reconcile arms or disarms the watchdog, and reports in the node's NodeWatchdog. It returns how long until it should run again, or 0.
//
// The status may show a lease only while the watchdog is armed for it. So the device is started before the status says
// so, and stopped only once no proof can come of that lease any more.
func (a *Agent) Reconcile(ctx context.Context) (time.Duration, error) {
	var stopping, released, holding bool
	a.locked(func(now time.Duration) {
		stopping, holding = a.stopped != 0, a.feeder != nil && a.holding(now)
		releasedByVoters := a.feeder != nil && a.lease.Released()
		released = releasedByVoters || a.testFailed()
	})
	defer a.locked(func(time.Duration) { a.wound = stopping })
	if released {
		if err := a.disarm(); err != nil {
			return 0, err
		}
	}
	w, err := a.read(ctx)
	if err == nil && w == nil {
		// The device is stopped on this answer alone, so it has to be given twice.
		w, err = a.read(ctx)
	}
	if err != nil {
		return 0, err
	}
	if w == nil {
		return checkInterval, a.disarm()
	}
	a.device.hardware = a.Device.Hardware()
	ofThisBoot := w.Status.Lease != nil && w.Status.BootID == a.BootID
	if !a.device.settled && ofThisBoot {
		a.device.inherited = true
		a.inherit(w.Status.Lease)
	}
	distrust := a.distrust(w, a.settleFailure(w))
	wanted := w.Spec.Needed && distrust == ""

	mayRun := a.feeder != nil || !a.device.settled
	// The status can have a lease that this agent has given up, after etcd was restored.
	showsOurLease := ofThisBoot && (a.feeder == nil || a.lease.Key == w.Status.Lease.Key)
	// A lease that was once revoked could give no proof again.
	leaseServes := a.feeder != nil && holding && a.leaseFits(w) && w.LeaseRevocation() == nil
	switch {
	case mayRun && showsOurLease && w.Revoked():
		return 0, a.report(ctx, w, a.status(w, w.Status.Lease, ""))
	case wanted && leaseServes && a.inspect() == nil:
		return checkInterval, a.report(ctx, w, a.status(w, a.device.lease, ""))
	case mayRun:
		// This write is needed even if it changes nothing else: an earlier one, with the lease, may be on its way.
		if w, err = a.write(ctx, w, a.status(w, nil, "")); err != nil {
			return 0, err
		}
		if err := a.disarm(); err != nil {
			return 0, err
		}
	}
	if !wanted || !a.leaseFits(w) {
		a.setLease(nil)
	}
	var obstacle string
	var next time.Duration
	if !stopping {
		obstacle, next = a.tryToArm(w, distrust)
	}
	return next, a.report(ctx, w, a.status(w, a.device.lease, obstacle))
}

// distrust says why the watchdog's reset cannot be counted on, or is empty.
func (a *Agent) distrust(w *v1alpha1.NodeWatchdog, failed bool) string {
	test := fmt.Sprintf("drain the node and run `unmoor fence %s --test`.", a.Node)
	switch {
	case w.Spec.Testing:
		return ""
	case failed:
		return "The watchdog has failed to reset this machine. Enable it in the machine's firmware, then " + test
	case a.AllowUntested, w.Spec.HasPassed(a.device.hardware):
		return ""
	default:
		return "No watchdog has been seen to reset a machine of this model, firmware and driver. To test it, " + test
	}
}

func (a *Agent) leaseFits(w *v1alpha1.NodeWatchdog) bool {
	return a.lease != nil && a.forTest == w.Spec.Testing && equality.Semantic.DeepEqual(w.Spec.LeaseTerms, a.lease.Terms)
}

// tryToArm takes the next step, if the watchdog is needed. It says what keeps it from being armed, and when to look again.
func (a *Agent) tryToArm(w *v1alpha1.NodeWatchdog, distrust string) (obstacle string, next time.Duration) {
	switch fault := a.inspect(); {
	case fault != nil:
		return a.giveUp(fault)
	case len(w.Spec.Voters) < v1alpha1.FewestVoters:
		return fmt.Sprintf("Fewer than %d nodes run the watchdog's agent, so no majority could keep this one alive.", v1alpha1.FewestVoters), 0
	case !w.Spec.Needed:
		return "", 0
	case distrust != "":
		return distrust, 0
	}
	if !a.device.checked {
		if err := a.noteFault(a.Device.Check()); err != nil {
			return a.giveUp(err)
		}
		a.device.checked = true
	}
	if a.lease == nil {
		lease, err := quorum.NewLease(w.Spec.LeaseTerms, a.Random, a.Uptime())
		if err != nil {
			return err.Error(), 0
		}
		a.setLease(lease)
		a.forTest = w.Spec.Testing
	}

	var steady, young bool
	var silent string
	var deadline time.Duration
	a.locked(func(now time.Duration) {
		a.noteSilentVoters(now)
		steady, young, silent, deadline = a.lease.Steady(now), a.lease.Young(now), strings.Join(a.silent, ", "), a.lease.Deadline()
	})
	switch {
	case !steady && young:
		return "", a.lease.Patience()
	case !steady:
		return fmt.Sprintf("No majority of its voters answers. Let UDP pass between the agents on this node and on %s.", silent), 0
	}
	if err := a.noteFault(a.arm(deadline)); err != nil {
		return a.giveUp(err)
	}
	return "", checkInterval
}

func (a *Agent) giveUp(fault error) (obstacle string, next time.Duration) {
	a.setLease(nil)
	return fault.Error(), checkInterval
}

func (a *Agent) arm(deadline time.Duration) error {
	feeder, err := a.Device.Arm(deadline)
	if err != nil {
		return err
	}
	lease := a.lease.Sealed(a.Node, feeder.Timeout())
	lease.ForTest, a.device.lease = a.forTest, lease
	a.locked(func(time.Duration) { a.feeder, a.countdown = feeder, &countdown{lease: lease, fedUntil: deadline} })
	a.Log.WithField("watchdogTimeout", feeder.Timeout()).Info("Armed the watchdog")
	return nil
}

// disarm stops the device, whichever agent of this boot has started it.
func (a *Agent) disarm() error {
	// Stopping may ping it, which puts the reset off. No proof can come of its lease any more, so no restart is owed either.
	a.locked(func(time.Duration) { a.countdown, a.restartAt = nil, 0 })
	switch {
	case a.feeder != nil:
		err := a.feeder.Disarm()
		if err != nil && !errors.Is(err, ErrUnstoppable) {
			return err
		}
		if a.noteFault(err) == nil {
			a.Log.Info("Disarmed the watchdog")
		}
	case !a.device.settled && (a.device.inherited || a.Device.LeftRunning()):
		_ = a.noteFault(a.Device.Stop())
	}
	a.device.settled, a.device.lease = true, nil
	a.setLease(nil)
	return nil
}

// inspect returns the device's fault, and looks again if that is due.
func (a *Agent) inspect() error {
	due := a.device.inspectedAt == 0 || a.Uptime()-a.device.inspectedAt >= checkInterval
	if due && !errors.Is(a.device.fault, ErrUnstoppable) {
		a.device.fault, a.device.inspectedAt = a.noteFault(a.Device.Inspect()), a.Uptime()
	}
	return a.device.fault
}

// noteFault returns its argument, which may be nil.
func (a *Agent) noteFault(fault error) error {
	if fault == nil {
		return nil
	}
	if a.device.fault == nil || a.device.fault.Error() != fault.Error() {
		a.Log.WithError(fault).Warn("The watchdog cannot be armed")
	}
	a.device.fault, a.device.inspectedAt, a.device.checked = fault, a.Uptime(), false
	return fault
}

// setLease also drops the feeder, so it may be called only while the device is stopped.
func (a *Agent) setLease(lease *quorum.Lease) {
	a.locked(func(time.Duration) { a.lease, a.feeder, a.silent = lease, nil, nil })
}

// read notes whether the agent has been shut out for good. It then asks its voters for a release.
func (a *Agent) read(ctx context.Context) (*v1alpha1.NodeWatchdog, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w, err := a.Cluster.LiveWatchdog(ctx, a.Node)
	a.locked(func(now time.Duration) {
		if a.unservedSince = cmp.Or(a.unservedSince, now); !apierrors.IsNotFound(err) {
			a.unservedSince = 0
		}
		removed := a.unservedSince != 0 && now-a.unservedSince >= unservedPatience
		a.refused = apierrors.IsForbidden(err) || removed
	})
	return w, err
}
