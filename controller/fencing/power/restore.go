package power

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file powers on again what unmoor has powered off.

const (
	// RepeatWindow is the time within which mostRepeats power fences leave a machine off.
	RepeatWindow = time.Hour
	mostRepeats  = 3
	// podPatience is how long the machine stays off for pods that are about to be moved.
	podPatience = time.Minute
	// longestOff is how long it stays off for pods whose release does not succeed.
	longestOff = 10 * time.Minute
	// writeLag is the longest that a write which has timed out can still land.
	writeLag = time.Minute
)

func (f *fence) Restore() (writes []fencing.Write, reminders []fencing.Reminder) {
	if last, state := f.current(); f.Status.PoweredOff() && f.sameMachine() {
		mayPowerOn := !leftOffForGood(last) && (state == poweringOn || !f.proofNeeded(last))
		if mayPowerOn {
			last.LeftOff = f.causeToLeaveOff(last)
		}
		if mayPowerOn && !leftOffForGood(last) {
			writes = f.powerOn(last)
		}
		if last.LeftOff != "" {
			reminders = append(reminders, f.reminder(last))
		}
	}
	return slices.Concat(writes, f.finalizerWrites(), f.testWrites()), reminders
}

// proofNeeded reports whether the machine must stay off for a pod's failover. That is limited to about longestOff.
func (f *fence) proofNeeded(last *v1alpha1.PowerFence) bool {
	// A manager that has just started gets podPatience to release the pods, even if longestOff has passed.
	if f.Clock.ServerElapsed(last.OffAt, longestOff) && f.Clock.LocalElapsed(f.Seen.SilentSince, podPatience) {
		return false
	}
	recent := !f.Clock.ServerElapsed(last.OffAt, podPatience)
	if request := f.requestOf(last); request != nil && !request.Test {
		if !f.Status.NodeLost() {
			// Its pods have no entries until this manager has seen it miss a renewal.
			missed := f.Clock.LocalElapsed(f.Seen.SilentSince, nodehealth.HeartbeatTimeout(f.Lease, f.Config)+podPatience)
			awaitsVerdict := !f.heardSince(*last.OffAt) && !missed
			return recent || awaitsVerdict
		}
		recent = recent || !f.Clock.ServerElapsed(f.Status.DownAt, podPatience)
	}
	return slices.ContainsFunc(f.Status.Pods, func(pod v1alpha1.PodRecord) bool {
		moving := pod.StartedAt != nil && pod.FreedAt == nil
		expected := recent && pod.AboutToMove()
		return moving || expected
	})
}

func (f *fence) causeToLeaveOff(last *v1alpha1.PowerFence) v1alpha1.LeftOff {
	confirmed := slices.ContainsFunc(f.Status.OffEvidence, func(e v1alpha1.OffEvidence) bool {
		return e.Source == nodehealth.ConfirmOffSource && !e.Void
	})
	request := f.requestOf(last)
	tested := request != nil && request.Test
	switch device := deviceOf(&f.Snapshot); {
	case confirmed || f.Node.Maintenance != "":
		// Someone may be working on the hardware.
		return v1alpha1.LeftOffForWork
	case device != nil && !device.Spec.MaySwitch(), device != nil && device.Spec.AfterFailover == v1alpha1.StayOff && !tested:
		return v1alpha1.LeftOffByChoice
	case f.fencesUpTo(last) >= mostRepeats && !tested:
		return v1alpha1.LeftOffRepeated
	case f.Clock.ServerElapsed(last.PowerOnRequestedAt, commandLag):
		return v1alpha1.LeftOffByFailure
	default:
		return ""
	}
}

// fencesUpTo counts the times that the machine was powered off in the RepeatWindow that ends with this one.
func (f *fence) fencesUpTo(last *v1alpha1.PowerFence) (n int) {
	all := slices.Clone(f.Status.PowerFences)
	for _, record := range f.Records {
		tested := record.Spec.Request != nil && record.Spec.Request.Test
		if record != f.OpenRecord() && record.Spec.NodeUID == f.NodeUID && !tested {
			all = append(all, record.Status.PowerFences...)
		}
	}
	for _, fence := range all {
		if fence.OffAt != nil && last.OffAt.Sub(fence.OffAt.Time) <= RepeatWindow {
			n++
		}
	}
	return n
}

// powerOn stores the intent, which also ends the device's evidence.
func (f *fence) powerOn(last *v1alpha1.PowerFence) []fencing.Write {
	f.Clock.Stamp(&last.PowerOnRequestedAt)
	f.Clock.RecheckIn(renewCommand)
	cutShort := last.PowerOnRequestedAt.Sub(last.OffAt.Time) >= longestOff
	if cutShort && !f.Clock.ServerElapsed(last.PowerOnRequestedAt, writeLag) {
		// A release that rested on the proof may still be on its way.
		return nil
	}
	// A device that is not Ready gives no power state, but may still be able to power the machine on.
	if r, fresh := freshReading(&f.Snapshot, f.Clock); fresh && (r.Power == v1alpha1.PowerStateOff || r.Failure != "") {
		return []fencing.Write{f.command(v1alpha1.PowerStateOn)}
	}
	return nil
}

const powerOnYourself = " Power it on yourself when it is fit to return."

var leftOffTexts = map[v1alpha1.LeftOff]string{
	v1alpha1.LeftOffByChoice:  "leaves it off because its FenceDevice says StayOff, or only reads." + powerOnYourself,
	v1alpha1.LeftOffRepeated:  "leaves it off because it has been powered off three times within an hour." + powerOnYourself,
	v1alpha1.LeftOffForWork:   "leaves it off because someone has confirmed it off, or marked it for maintenance." + powerOnYourself,
	v1alpha1.LeftOffByFailure: "has failed to power it on. It keeps trying, so mark the node for maintenance before you work on it.",
}

func (f *fence) reminder(last *v1alpha1.PowerFence) fencing.Reminder {
	f.Clock.RecheckIn(fencing.ReminderInterval)
	return fencing.Reminder{
		Verdict: types.NewVerdict(reason.LeftOff, "unmoor has powered node %s off, and %s", f.NodeName, leftOffTexts[last.LeftOff]),
		Node:    corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: f.NodeName, UID: f.NodeUID},
		Fence: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "FenceDevice", Namespace: f.Config.Namespace, Name: last.Device,
		},
		Every: fencing.ReminderInterval,
	}
}
