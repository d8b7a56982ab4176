package watchdog

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file serves `unmoor fence`.

// rearmPatience is how long the agent is given to take up the short timeout that a request brings. It is most of
// the time in which a request must begin, since a new leader has to write the timeout first.
const rearmPatience = 45 * time.Second

func (*fence) Kind() v1alpha1.FenceKind { return v1alpha1.ByWatchdog }

func (f *fence) Obstacle(request *v1alpha1.FenceRequest) string {
	w := f.Watchdog
	if w == nil {
		return "The node has no watchdog."
	}
	switch attempt, earlier := f.attempt(), w.LeaseRevocation(); {
	case !Armed(w, request.BootID) || w.Status.Lease.ForTest != request.Test:
		return "The node's watchdog is not armed. " + cmp.Or(Obstacle(w, request.BootID), "Its agent has not armed it when asked.")
	case f.attemptFor(request) != nil:
		return ""
	case !request.Test && distrust(w) != "":
		return "The node's watchdog proves nothing. " + distrust(w)
	case attempt != nil && attempt.ExpiredAt != nil, earlier != nil && !earlier.Heartbeat.Equal(f.lastHeartbeat()):
		return "The node has shown life since its watchdog's lease was revoked, so a reset proves nothing any more."
	case !f.rearmed(request):
		return "The node's agent is arming its watchdog anew."
	default:
		return ""
	}
}

func (f *fence) rearmed(request *v1alpha1.FenceRequest) bool {
	w := f.Watchdog
	settled := equality.Semantic.DeepEqual(w.Spec.LeaseTerms, w.Status.Lease.LeaseTerms)
	short := w.Status.Lease.SelfFenceTimeout.Duration <= RequestTimeout
	// An agent outlives its kubelet, and takes up the short timeout far sooner than the long one would run out.
	agentGone := !f.Seen.MayAnswer && (!f.Node.IsReady() || f.Status.NodeLost())
	if agentGone || f.Clock.ServerElapsed(&request.At, rearmPatience) {
		return true
	}
	return settled && short
}

func (f *fence) lastHeartbeat() *metav1.MicroTime {
	return cmp.Or(f.Lease.Heartbeat(), f.Status.LeaseRenewTime)
}

// attemptFor returns the record's attempt, if it was made for the request.
func (f *fence) attemptFor(request *v1alpha1.FenceRequest) *v1alpha1.WatchdogFence {
	if attempt := f.Status.Watchdog; attempt != nil && !attempt.RevokedAt.Before(&request.At) {
		return attempt
	}
	return nil
}

// Stop revokes the watchdog's lease. While the node still renews its Lease, each call updates the heartbeat in the revocation.
// That ends at the first missed renewal, so that a heartbeat of the next boot is not mistaken for one of this boot.
func (f *fence) Stop(request *v1alpha1.FenceRequest) []fencing.Write {
	heartbeat := f.lastHeartbeat()
	if f.attemptFor(request) == nil {
		f.Status.Watchdog = nil
	} else if earlier := f.Watchdog.LeaseRevocation(); earlier != nil && !f.follows(earlier.Heartbeat, heartbeat) {
		heartbeat = earlier.Heartbeat
	}
	var step fencing.Step
	f.revoke(&step, heartbeat)
	if request.Test {
		f.Status.Watchdog.Hardware = f.Watchdog.Status.Hardware
	}
	return step.Fence
}

// follows reports that no renewal was missed between the two. If the node's clock jumps, the revocation merely stops following.
func (f *fence) follows(earlier, later *metav1.MicroTime) bool {
	if earlier == nil || later == nil || f.Status.NodeLost() {
		return false
	}
	pause := later.Sub(earlier.Time)
	return pause > 0 && pause < nodehealth.HeartbeatTimeout(f.Lease, settings.Settings{})
}

// awaitedByRequest reports that a pending request still waits for the reset.
func (f *fence) awaitedByRequest() bool {
	request := f.Request
	if request == nil || request.Fence != v1alpha1.ByWatchdog || f.attemptFor(request) == nil {
		return false
	}
	return f.Result() == nil
}

func (f *fence) Progress(request *v1alpha1.FenceRequest) fencing.Progress {
	attempt := f.attemptFor(request)
	if attempt == nil {
		return fencing.Progress{Stage: fencing.NotBegun}
	}
	var status v1alpha1.NodeWatchdogStatus
	if f.Watchdog != nil {
		status = f.Watchdog.Status
	}
	took, rebooted, lease := fencing.Since(request, f.Clock.Server), f.Node.BootID != request.BootID, status.Lease
	reset := status.LastReset != nil && status.LastReset.Lease == attempt.Lease
	armed := lease != nil && lease.Key == attempt.Lease && !rebooted
	switch {
	case status.Failure != nil && status.Failure.Lease == attempt.Lease:
		return fencing.Ended(fencing.Failed, "The watchdog has not reset the machine. Enable it in the firmware, or use a FenceDevice.")
	case request.Test && reset && status.Hardware != attempt.Hardware:
		return fencing.Ended(fencing.CalledOff, "The machine has come back with other firmware, or another driver. Test it again.")
	case request.Test && reset && rebooted && f.Node.IsReady():
		return fencing.Ended(fencing.Succeeded, "The watchdog has reset the machine, and its node was Ready again after %s.", took)
	case !request.Test && f.Status.ResetByWatchdog():
		return fencing.Ended(fencing.Succeeded, "The watchdog had reset the machine after %s.", took)
	case !request.Test && rebooted:
		return fencing.Ended(fencing.Succeeded, "The machine was reset, and was back before its pods could move. They start again on it.")
	case !request.Test && attempt.ExpiredAt != nil:
		return fencing.Ended(fencing.CalledOff, "The node has shown life too late for its reset to be proof. "+
			"If the machine stays off, run: %s", types.NewCommand("unmoor", "confirm-off", f.NodeName))
	case armed && !f.Clock.ServerElapsed(&attempt.RevokedAt, lease.ResetWithin()):
		return fencing.Progress{Stage: fencing.Stopping}
	case armed && f.RunsOn(request, attempt.RevokedAt.Add(lease.ResetWithin())):
		// This says nothing of the device, or of others like it. An agent that outlives its reset reports that itself.
		return fencing.Ended(fencing.CalledOff, "The machine runs on. Its voters may not have heard that its lease was revoked.")
	case !armed && !rebooted && status.BootID == request.BootID:
		return fencing.Ended(fencing.CalledOff, "The node's agent had disarmed the watchdog, and the machine runs on.")
	case f.Clock.ServerElapsed(&attempt.RevokedAt, fencing.ReturnPatience):
		return fencing.Ended(fencing.CalledOff, "Nothing has shown within %s whether the watchdog has reset the machine.",
			fencing.ReturnPatience)
	default:
		return fencing.Progress{Stage: fencing.Verifying}
	}
}

func (f *fence) testWrites() []fencing.Write {
	result, w := f.TestResult(v1alpha1.ByWatchdog), f.Watchdog
	if result == nil || w == nil {
		return nil
	}
	if noted := w.Spec.Test; noted != nil && noted.RequestedAt.Equal(&result.RequestedAt) {
		return nil
	}
	w = w.DeepCopy()
	w.Spec.Test = &v1alpha1.WatchdogTest{FenceResult: *result, Hardware: w.Status.Hardware}
	if failure := w.Status.Failure; failure != nil && result.Succeeded {
		w.Spec.Test.Supersedes = failure.Lease
	}
	return []fencing.Write{SaveSpec{w}}
}
