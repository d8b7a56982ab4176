package plan_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	on, off  = v1alpha1.PowerStateOn, v1alpha1.PowerStateOff
	bootTime = 10 * time.Minute
)

var (
	releaseOfDB = []string{"hold unfenced", "detach unfenced", "fail db", "force-delete db", "unlist unfenced", "let go unfenced"}
	powerCycle  = slices.Concat([]string{"taint", "power off"}, releaseOfDB, []string{"power on"})
)

// fenceableWorld has a node that is cut off and still writing, to a volume that only a power fence can take from it.
func fenceableWorld(t *testing.T, others ...cluster.Workload) *world {
	return downWorld(t, append(others, pod("db", using(unfenced)))...).addDevice()
}

// commandedWorld is fenceableWorld once its device has accepted the command, and done nothing yet.
func commandedWorld(t *testing.T) *world {
	t.Helper()
	w := fenceableWorld(t)
	w.device.slow = true
	w.expectWrites("taint", "power off")
	w.expectReason("db", reason.PoweringOff)
	return w
}

func TestAMachineIsPoweredOffAndOnAgainOnce(t *testing.T) {
	w := fenceableWorld(t, pod("vault", using(volume("secrets", unlisted)), annotated(cluster.AllowDeletionFalse)))
	w.expectWrites(powerCycle...)
	w.expectProofs("db", v1alpha1.ProofNodeOff)
	w.expectReason("vault", reason.OptedOut)
	w.wait(day)
	w.expectWrites()
}

func TestAPowerFenceSurvivesACrashAfterEachWrite(t *testing.T) {
	for writes, crashed := 1, true; crashed; writes++ {
		w := fenceableWorld(t)
		var before []string
		before, crashed = w.crashAfter(writes)
		w.restartWaits()
		all := append(before, w.settle()...)
		w.wait(downDelay)
		same(t, "the writes", powerCycle, append(all, w.settle()...))
	}
}

func TestOnlyAFreshOffIsProof(t *testing.T) {
	w := commandedWorld(t)
	for _, state := range []v1alpha1.PowerState{on, v1alpha1.PowerStatePoweringOff} {
		w.device.says = state
		w.wait(20 * time.Second)
		w.expectWrites()
		w.expectReason("db", reason.PoweringOff)
	}
	w.wait(20 * time.Second)
	w.expectWrites()
	w.expectReason("db", reason.PowerOffStuck, "PoweringOff")

	w.switchTo(off)
	w.askDevice()
	w.device.unasked = true
	w.wait(6 * time.Second)
	w.expectWrites()

	w.device.unasked = false
	w.expectWrites(append(releaseOfDB, "power on")...)
}

func TestAnOffThatANodeContradictsIsNoProof(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"a renewal since the question": func(w *world) { w.Seen.LastRenewal, w.device.unasked = w.clocks().Local, true },
		"its kubelet's port":           func(w *world) { w.Seen.KubeletAnswered = true },
		"a change of the device since": func(w *world) { w.device.unasked = true; w.Devices[0].Generation++ },
		"a second device":              func(w *world) { w.Devices = append(w.Devices, w.Devices[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			w := fenceableWorld(t)
			w.device.says = off
			w.askDevice()
			spoil(w)
			w.expectWrites()
		})
	}
	t.Run("its health", func(t *testing.T) {
		w := newWorld(t, pod("db", using(unfenced))).addDevice()
		w.set(values{settings.NameTrigger: string(settings.HeartbeatLost)})
		w.device.says = off
		w.expectWrites()
	})
}

func TestAMachineThatIsOffAlreadyNeedsNoWaitAndStaysOff(t *testing.T) {
	w := newWorld(t, pod("db", using(unfenced))).addDevice()
	w.set(values{settings.NameTrigger: string(settings.HeartbeatLost)})
	w.alive = false
	w.switchTo(off)
	w.Seen.Port = cluster.PortObservation{FailingSince: w.clocks().Local, LastFailure: w.clocks().Local}
	w.expectWrites(fullMove("db", "unfenced")...)
}

func TestEveryBrakeStopsThePowerOff(t *testing.T) {
	controlPlane := map[string]string{"node-role.kubernetes.io/control-plane": ""}
	for name, c := range map[string]struct {
		brake func(*world)
		want  reason.Reason
	}{
		"dry run":        {func(w *world) { w.set(values{settings.NameDryRun: "true"}) }, reason.DryRun},
		"paused":         {func(w *world) { w.set(values{settings.NamePaused: "true"}) }, reason.Paused},
		"maintenance":    {func(w *world) { w.Node.Maintenance = types.MaintenanceAnnotation }, reason.Maintenance},
		"max-down-nodes": {func(w *world) { w.Seen.DownNodes = 3 }, reason.TooManyNodesDown},
		"its own node":   {func(w *world) { w.Seen.RunsManager = true }, reason.PowerOffWithheld},
		"the control plane": {func(w *world) {
			w.Node.Labels, w.OtherNodes[0].Labels = controlPlane, controlPlane
			w.OtherNodes = append(w.OtherNodes, &cluster.Node{Labels: controlPlane, Ready: corev1.ConditionUnknown})
		}, reason.PowerOffWithheld},
		"a device that is not Ready":   {func(w *world) { w.device.failure = "It is another machine." }, reason.FenceDeviceNotReady},
		"a device that has not spoken": {func(w *world) { w.device.unasked = true }, reason.WaitingForDevice},
		"a device that cannot tell":    {func(w *world) { w.device.says = v1alpha1.PowerStateUnknown }, reason.FenceDeviceNotReady},
	} {
		t.Run(name, func(t *testing.T) {
			w := fenceableWorld(t)
			c.brake(w)
			w.expectWrites()
			w.expectReason("db", c.want)
		})
		t.Run(name+", once a detach is stuck", func(t *testing.T) {
			w := detachingWorld(t).addDevice()
			c.brake(w)
			w.wait(day)
			w.expectWrites()
		})
	}
	t.Run("a pod that is not due", func(t *testing.T) {
		w := fenceableWorld(t)
		w.set(values{settings.NameTrigger: string(settings.PodTerminating)})
		w.expectWrites()
		w.expectReason("db", reason.WaitingForEviction)
	})
}

func TestAVolumesOwnFenceComesBeforeThePowerFence(t *testing.T) {
	t.Run("and is enough", func(t *testing.T) {
		downWorld(t, pod("db", using(data))).addDevice().expectWrites(fullMove("db", "data")...)
	})
	t.Run("until it has had its time", func(t *testing.T) {
		w := detachingWorld(t).addDevice()
		w.wait(29 * time.Second)
		w.expectWrites()
		w.wait(time.Second)
		w.expectWrites("power off", "fail db", "force-delete db", "unlist data", "let go data", "power on")
	})
	t.Run("unless it cannot start", func(t *testing.T) {
		w := downWorld(t, pod("db", using(image)), pod("job", using(backup), ownedBy("batch", "Job"))).addDevice()
		w.expectWrites("taint", "power off", "hold image", "detach image", "fail db", "force-delete db",
			"unlist image", "let go image", "power on")
	})
	t.Run("but not for a broken watch", func(t *testing.T) {
		w := downWorld(t, pod("db", using(image))).addDevice()
		w.BrokenFenceWatch = "networkfences"
		w.expectWrites()
	})
}

func TestPodsThatWentDownWithTheMachineAreDueAtOnce(t *testing.T) {
	w := downWorld(t, pod("db", using(unfenced), terminating(0)), pod("web", using(logs))).addDevice()
	w.set(values{settings.NameTrigger: string(settings.PodTerminating)})
	w.settle()
	w.expectReason("web", reason.AwaitingReplacement)
}

func TestANodeThatRecoversIsNotPoweredOff(t *testing.T) {
	t.Run("by a command that failed", func(t *testing.T) {
		w := commandedWorld(t)
		w.device.accepted = ""
		w.comeBack()
		w.expectWrites("untaint")
		w.wait(day)
		w.expectWrites()
		w.expectPhase(v1alpha1.PhaseCompleted)
	})
	t.Run("for good by one that lands late", func(t *testing.T) {
		w := commandedWorld(t)
		w.comeBack()
		w.settle()
		w.device.slow, w.alive = false, false
		w.switchTo(off)
		w.expectWrites("power on")
	})
	t.Run("while it boots after one that landed late", func(t *testing.T) {
		w := commandedWorld(t)
		w.comeBack()
		w.settle()
		w.device.slow, w.alive = false, false
		w.wait(time.Second)
		w.switchTo(off)
		w.expectWrites("power on")
		w.goDown()
		w.wait(bootTime / 2)
		w.expectWrites()
		w.expectReason("db", reason.PowerOffWithheld, "just been started")
	})
	t.Run("while it boots after losing power with its device", func(t *testing.T) {
		w := fenceableWorld(t)
		w.device.failure = noAnswer
		w.expectWrites()
		w.expectReason("db", reason.FenceDeviceNotReady, noAnswer)
		w.wait(10 * time.Minute)
		w.device.failure = ""
		w.expectWrites()
		w.expectReason("db", reason.PowerOffWithheld, "just been started")
		w.wait(bootTime - time.Second)
		w.expectWrites()
		w.reboot()
		w.expectWrites()
		w.expectReason("db", reason.NodeReturned)
	})
}

func TestAMachineThatIsStartedBeforeTheReleaseVoidsTheProof(t *testing.T) {
	w := fenceableWorld(t)
	w.runUntil("detach unfenced")
	w.switchTo(on)
	w.expectWrites()
	w.expectReason("db", reason.PowerOffWithheld)
	w.expectProofs("db")

	w.wait(bootTime)
	w.expectWrites("power off", "fail db", "force-delete db", "unlist unfenced", "let go unfenced", "power on")
}

func TestTheCommandToPowerOnEndsTheProof(t *testing.T) {
	w := commandedWorld(t)
	w.switchTo(off)
	w.expectWrites(append(releaseOfDB, "power on")...)
	w.schedule(pod("late", using(volume("late", unlisted))))
	w.expectWrites()
}

func TestAMachineIsLeftOff(t *testing.T) {
	for want, cause := range map[v1alpha1.LeftOff]func(*world){
		v1alpha1.LeftOffByChoice: func(w *world) { w.Devices[0].Spec.AfterFailover = v1alpha1.StayOff },
		v1alpha1.LeftOffForWork:  func(w *world) { w.confirmOff() },
	} {
		t.Run(string(want), func(t *testing.T) {
			w := commandedWorld(t)
			w.switchTo(off)
			cause(w)
			w.device.accepted = ""
			same(t, "it is powered on", false, slices.Contains(w.settle(), "power on"))
			same(t, "the cause", want, w.record().Status.LastPowerFence().LeftOff)
			same(t, "the reminder", reason.LeftOff, w.reminders[0].Reason)
			same(t, "the device's finalizers", nil, w.Devices[0].Finalizers)
		})
	}
	t.Run("after three power fences in an hour", func(t *testing.T) {
		w := newWorld(t).addDevice()
		w.set(values{settings.NameHistoryRetention: "1m"})
		var poweredOn []bool
		for _, pause := range []time.Duration{0, 34 * time.Minute, 9 * time.Minute, 9 * time.Minute} {
			w.wait(pause)
			w.comeBack()
			w.settle()
			w.givenUp = nil
			name := w.now.Format("db-1504")
			w.schedule(pod(name, using(volume(name, unlisted)), terminating(day)))
			w.goDown()
			poweredOn = append(poweredOn, slices.Contains(w.settle(), "power on"))
			w.switchTo(on)
			w.reboot()
			w.settle()
			w.comeBack()
			w.listInUse()
			w.settle()
			w.wait(11 * time.Minute)
			w.settle()
		}
		same(t, "whether it was powered on", []bool{true, true, true, false}, poweredOn)
	})
}

func TestAMachineIsPoweredOnAgainThoughItsDeviceWasLongSilent(t *testing.T) {
	w := commandedWorld(t)
	w.device.failure = noAnswer
	w.switchTo(off)
	w.settle()
	w.wait(time.Hour)
	w.settle()
	w.device.failure, w.device.slow = "", false
	w.expectWrites(append(releaseOfDB, "power on")...)
}

func TestAMachineThatGoesOffLongAfterTheLastCommandIsNotPoweredOn(t *testing.T) {
	w := commandedWorld(t)
	w.set(values{settings.NamePaused: "true"})
	w.wait(time.Hour)
	w.settle()
	w.switchTo(off)
	w.expectWrites()
}

func TestADeviceThatIsRepairedInAnOutageIsUsedAtOnce(t *testing.T) {
	w := fenceableWorld(t)
	w.device.failure = "It refuses the password."
	w.expectWrites()
	w.wait(time.Hour)
	w.device.failure = ""
	w.expectWrites(powerCycle...)
}

func TestAnOffThatTheKubeletsPortContradictsIsReported(t *testing.T) {
	w := fenceableWorld(t)
	w.device.says, w.Seen.KubeletAnswered = off, true
	w.expectWrites()
	w.expectReason("db", reason.PowerOffStuck, "something answers")
}

func TestAnAnnotatedPodMovesBehindANetworkFenceWithNoPowerOff(t *testing.T) {
	w := downWorld(t, pod("db", using(image)), byAnnotation("job", backup)).addDevice()
	w.set(values{settings.NamePolicy: string(settings.DeleteBothAndAnnotated)})
	same(t, "it is powered off", false, slices.Contains(w.settle(), "power off"))
	w.expectProofs("job", v1alpha1.ProofNetworkFence)
}

func TestADeviceThatSaysOnVoidsAConfirmation(t *testing.T) {
	confirm := func(w *world) {
		w.confirmOff()
		w.record().Spec.ConfirmedOff.UnlessReportedOn = true
	}
	released := func(w *world) bool { return slices.Contains(w.settle(), "force-delete db") }
	t.Run("for good", func(t *testing.T) {
		w := commandedWorld(t)
		confirm(w)
		same(t, "the pod is released", false, released(w))
		w.device.failure = noAnswer
		same(t, "the pod is released once the device is silent", false, released(w))

		w.wait(time.Second)
		confirm(w)
		same(t, "the pod is released at a new word", true, released(w))
	})
	t.Run("unless it is another machine's", func(t *testing.T) {
		w := fenceableWorld(t)
		w.Devices[0].Status.Test = &v1alpha1.DeviceTest{FenceResult: v1alpha1.FenceResult{RanOn: true}, Of: w.Devices[0].Pairing()}
		confirm(w)
		same(t, "the pod is released", true, released(w))
	})
	t.Run("unless that was forced, or is an earlier release's", func(t *testing.T) {
		w := commandedWorld(t)
		w.confirmOff()
		same(t, "the pod is released", true, released(w))
	})
	t.Run("so a new manager asks it first", func(t *testing.T) {
		w := fenceableWorld(t)
		w.device.unasked, w.device.failure = true, noAnswer
		confirm(w)
		same(t, "the pod is released before the answer", false, released(w))
		w.device.unasked = false
		same(t, "the pod is released", true, released(w))
	})
}
