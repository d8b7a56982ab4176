package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file is about `unmoor fence`.

func (w *world) request(fence v1alpha1.FenceKind, test bool) *world {
	w.wait(time.Second)
	record := plan.RecordFor(w.Snapshot)
	record.Spec.Request = &v1alpha1.FenceRequest{At: metav1.NewMicroTime(w.now), BootID: w.Node.BootID, Fence: fence, Test: test}
	w.store(record)
	return w
}

func (w *world) watchdogWrite(write watchdog.SaveSpec) string {
	switch {
	case write.Spec.Test != nil && w.Watchdog.Spec.Test == nil:
		return "note the test"
	case write.Revoked():
		return "revoke"
	default:
		return "withdraw"
	}
}

func (w *world) expectResult(succeeded bool, mention string) {
	w.t.Helper()
	if result := w.record().RequestResult(); result == nil || result.Succeeded != succeeded || !strings.Contains(result.Message, mention) {
		w.t.Errorf("the result is %+v, want one that mentions %q and has succeeded: %t", result, mention, succeeded)
	}
}

func drainedWorld(t *testing.T) *world {
	w := newWorld(t, pod("agent", ownedBy("apps", cluster.KindDaemonSet)))
	w.Node.Unschedulable = true
	return w
}

// armForRequest is what the agent does for one.
func (w *world) armForRequest(test bool) *world {
	lease := w.arm().Watchdog.Status.Lease
	lease.ForTest, lease.SelfFenceTimeout.Duration = test, 15*time.Second
	w.Watchdog.Spec.LeaseTerms, w.Watchdog.Status.Hardware.Model = lease.LeaseTerms, "R650"
	return w
}

func TestARequestStopsANodeThatStillRenewsAndMovesItsPods(t *testing.T) {
	w := newWorld(t, pod("db", using(unfenced))).addDevice()
	w.set(values{settings.NameTrigger: string(settings.PodTerminating)})
	w.Node.Unschedulable, w.Seen.MayAnswer, w.Seen.StoppedNodes = true, true, 9
	w.request(v1alpha1.ByDevice, false).expectWrites("power off")

	// Until the node has missed a renewal, the device may have been another machine's.
	w.alive = false
	w.wait(11 * time.Second)
	w.expectWrites(append(fullMove("db", "unfenced"), "power on")...)
	w.expectResult(true, "was off after")
}

func TestARequestReleasesNoPodOfANodeThatRenewsOn(t *testing.T) {
	w := newWorld(t, pod("db", using(unfenced))).addDevice()
	w.turnNotReady(corev1.ConditionFalse)
	w.device.slow = true
	w.request(v1alpha1.ByDevice, false).expectWrites("power off")
	w.device.says, w.device.accepted = off, ""
	for range 6 {
		w.wait(9 * time.Second)
		w.expectWrites()
		w.renew()
	}
	// The device is another machine's, and has been found out by now.
	w.device.failure = "It has not reported the machine on."
	w.wait(10 * time.Second)
	w.expectWrites("power on")
	w.wait(time.Minute)
	w.renew()
	w.expectWrites("note the test")
	w.expectResult(false, "another machine's")
}

func TestARequestKeepsTheMachineOffUntilItsNodeHasMissedARenewal(t *testing.T) {
	w := newWorld(t, pod("db", using(unfenced))).addDevice()
	w.set(values{settings.NameHeartbeatTimeout: "90s"})
	w.request(v1alpha1.ByDevice, false).expectWrites("power off")
	w.alive = false
	w.wait(70 * time.Second)
	w.expectWrites()
	w.wait(21 * time.Second)
	w.expectWrites(append(fullMove("db", "unfenced"), "power on")...)
}

func TestARequestSkipsTheWaitsOfANodeThatIsDown(t *testing.T) {
	w := fenceableWorld(t)
	w.Seen.MayAnswer = true
	w.expectWrites()
	w.request(v1alpha1.ByDevice, false)
	same(t, "the pod is released", true, slices.Contains(w.settle(), "force-delete db"))
	w.expectResult(true, "")
}

func TestAnEarlierRebootDoesNotShowThatARequestsMachineIsOnAgain(t *testing.T) {
	w := fenceableWorld(t)
	w.settle()
	w.reboot()
	w.device.slow = true
	w.request(v1alpha1.ByDevice, false).settle()
	w.wait(time.Second)
	w.device.says, w.device.accepted = off, ""
	w.settle()
	w.device.failure = "It is busy."
	w.settle()
	same(t, "unmoor still owes the power-on", true, w.record().Status.PoweredOff() && w.Devices[0].OwesPowerOn())
}

func TestARequestIsCalledOff(t *testing.T) {
	for mention, cause := range map[string]func(*world){
		"paused":               func(w *world) { w.set(values{settings.NamePaused: "true"}) },
		"dry run":              func(w *world) { w.set(values{settings.NameDryRun: "true"}) },
		"planned":              func(w *world) { w.Node.Maintenance = types.MaintenanceAnnotation },
		"rebooted":             func(w *world) { w.reboot() },
		"in time":              func(w *world) { w.wait(time.Minute) },
		"not cordoned":         func(w *world) { w.Node.Unschedulable = false },
		"shop/db":              func(w *world) { w.schedule(pod("db")) },
		"control plane":        func(w *world) { w.Node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""} },
		"manager runs":         func(w *world) { w.Seen.RunsManager = true },
		"It is another's BMC.": func(w *world) { w.device.failure = "It is another's BMC." },
	} {
		t.Run(mention, func(t *testing.T) {
			w := drainedWorld(t).addDevice().request(v1alpha1.ByDevice, true)
			cause(w)
			w.expectWrites()
			w.wait(time.Minute)
			w.expectWrites()
			w.expectResult(false, mention)
			w.expectPhase(v1alpha1.PhaseCompleted)
		})
	}
}

func TestATestOfADevice(t *testing.T) {
	begin := func(t *testing.T) *world {
		w := drainedWorld(t).addDevice()
		w.Devices[0].Spec.AfterFailover = v1alpha1.StayOff
		return w.request(v1alpha1.ByDevice, true)
	}
	t.Run("ends when the node is back, however often it is made", func(t *testing.T) {
		w := begin(t)
		for range 4 {
			w.expectWrites("power off", "power on")
			same(t, "the result before the node is back", nil, w.record().RequestResult())
			w.reboot()
			w.expectWrites("note the test")
			w.expectResult(true, "Ready again")
			w.expectPhase(v1alpha1.PhaseCompleted)
			same(t, "the device has passed", true, w.Devices[0].Status.Test.Succeeded)
			w.request(v1alpha1.ByDevice, true)
		}
	})
	runOn := func(w *world) {
		w.wait(time.Minute)
		w.renew()
		w.expectWrites()
		w.wait(time.Minute)
		w.renew()
		w.expectWrites("note the test")
		w.expectResult(false, "another machine's")
	}
	t.Run("does not blame an address that was corrected meanwhile", func(t *testing.T) {
		w := begin(t)
		w.expectWrites("power off", "power on")
		w.Devices[0].Spec.Address = "ipmi://corrected"
		runOn(w)
		same(t, "it switches another", false, w.Devices[0].SwitchesAnother())
	})
	t.Run("blames the address that reported Off, if the first did nothing", func(t *testing.T) {
		w := begin(t)
		w.device.slow = true
		w.expectWrites("power off")
		w.Devices[0].Spec.Address = "ipmi://another"
		w.device.slow, w.device.accepted = false, ""
		w.expectWrites("power off", "power on")
		runOn(w)
		same(t, "it switches another", true, w.Devices[0].SwitchesAnother())
	})
	t.Run("that fails does not clear a device that has switched another machine", func(t *testing.T) {
		w := begin(t)
		w.expectWrites("power off", "power on")
		runOn(w)
		w.device.slow = true
		w.request(v1alpha1.ByDevice, true).expectWrites("power off")
		w.wait(2 * time.Minute)
		w.device.accepted = ""
		w.expectWrites("note the test")
		same(t, "it switches another", true, w.Devices[0].SwitchesAnother())
	})
	t.Run("fails if another machine went off", func(t *testing.T) {
		w := begin(t)
		w.expectWrites("power off", "power on")
		runOn(w)

		w.Node.Unschedulable = false
		w.schedule(pod("db", using(unfenced)))
		w.wait(time.Hour)
		w.goDown()
		w.expectWrites()
		w.device.says = off
		w.expectWrites()
		w.expectReason("db", reason.FenceDeviceNotReady, "ran on")
	})
	t.Run("fails if none did", func(t *testing.T) {
		w := begin(t)
		w.device.slow = true
		w.expectWrites("power off")
		w.wait(2 * time.Minute)
		w.device.accepted = ""
		w.expectWrites("note the test")
		w.expectResult(false, "has not reported the machine off")
	})
}

func TestATestOfAWatchdog(t *testing.T) {
	begin := func(t *testing.T) *world {
		w := drainedWorld(t).armForRequest(true).request(v1alpha1.ByWatchdog, true)
		w.Watchdog.Status.Failure = &v1alpha1.WatchdogFailure{Lease: "earlier"}
		w.expectWrites("revoke")
		return w
	}
	t.Run("succeeds once the agent has seen the reset", func(t *testing.T) {
		w := begin(t)
		w.reboot()
		w.expectWrites()
		status := &w.Watchdog.Status
		status.BootID, status.Lease, status.LastReset = w.Node.BootID, nil, &v1alpha1.WatchdogReset{Lease: "first"}
		w.expectWrites("note the test")
		w.expectResult(true, "has reset the machine")
		test := w.Watchdog.Spec.Test
		same(t, "what it covers", []string{"R650", "earlier"}, []string{test.Hardware.Model, string(test.Supersedes)})
	})
	t.Run("fails if the agent outlives it, even by a reboot of its own", func(t *testing.T) {
		w := begin(t)
		w.reboot()
		status := &w.Watchdog.Status
		status.Lease, status.LastReset = nil, &v1alpha1.WatchdogReset{Lease: "first"}
		status.Failure = &v1alpha1.WatchdogFailure{Lease: "first"}
		w.expectWrites("note the test")
		w.expectResult(false, "has not reset")
		same(t, "it has passed", false, w.Watchdog.Spec.Test.Succeeded)
	})
	t.Run("shows nothing of other firmware", func(t *testing.T) {
		w := begin(t)
		w.reboot()
		status := &w.Watchdog.Status
		status.Lease, status.LastReset, status.Hardware.Firmware = nil, &v1alpha1.WatchdogReset{Lease: "first"}, "2.0"
		w.expectWrites()
		w.expectResult(false, "other firmware")
	})
	t.Run("nor does a machine that merely runs on", func(t *testing.T) {
		w := begin(t)
		w.wait(3 * time.Minute)
		w.renew()
		w.expectWrites("withdraw")
		w.expectResult(false, "runs on")
	})
	t.Run("does not revoke a lease that could give proof", func(t *testing.T) {
		drainedWorld(t).armForRequest(false).request(v1alpha1.ByWatchdog, true).expectWrites()
	})
}

func TestARequestLetsTheAgentOfADeadKubeletTakeUpTheShortTimeout(t *testing.T) {
	begin := func(mayAnswer bool) *world {
		w := armedWorld(t)
		w.Watchdog.Status.Lease.SelfFenceTimeout.Duration, w.Seen.MayAnswer = 5*time.Minute, mayAnswer
		w.Node.WorkCondition = corev1.NodeDrained
		return w.request(v1alpha1.ByWatchdog, false)
	}
	begin(false).expectWrites("revoke")
	w := begin(true)
	w.expectWrites()
	w.armForRequest(false).expectWrites("revoke")
}

func TestARequestHasAWatchdogResetANodeThatStillRenews(t *testing.T) {
	begin := func(t *testing.T) *world {
		w := newWorld(t, pod("db", using(unfenced))).armForRequest(false).request(v1alpha1.ByWatchdog, false)
		w.expectWrites("revoke")
		w.renew()
		w.expectWrites("revoke")
		return w
	}
	t.Run("and moves its pods", func(t *testing.T) {
		w := begin(t)
		w.alive = false
		w.resetByWatchdog()
		w.expectWrites()
		w.wait(30 * time.Second)
		w.expectWrites(fullMove("db", "unfenced")...)
		w.expectResult(true, "had reset")
		w.expectReason("db", reason.AwaitingReplacement)
	})
	t.Run("but a renewal after a pause, which may be the next boot's, voids the proof", func(t *testing.T) {
		w := begin(t)
		w.wait(15 * time.Second)
		w.renew()
		w.expire(2)
		w.expectWrites()
		w.wait(15 * time.Second)
		w.expectWrites("withdraw")
		w.expectResult(false, "confirm-off")
	})
}
