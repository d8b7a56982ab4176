package power

import (
	"cmp"
	"context"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file serves `unmoor fence`.

const switchesAnother = "The node ran on when its FenceDevice last reported it off, " +
	"so the device needs another address, or must pass a test."

func (*fence) Kind() v1alpha1.FenceKind { return v1alpha1.ByDevice }

func (f *fence) Obstacle(request *v1alpha1.FenceRequest) string {
	if len(f.Devices) == 0 {
		return "The node has no FenceDevice."
	}
	switch v := f.unready(f.Devices[0], f.Seen.Device); {
	case v.Blocks():
		return v.Text()
	case !f.Devices[0].Spec.MaySwitch():
		return "The node's FenceDevice only reads."
	case f.Devices[0].SwitchesAnother() && !request.Test:
		return switchesAnother
	case f.Seen.RunsManager:
		return "The acting manager runs on the node, and no standby has taken over."
	case f.Status.PoweredOff():
		return "The machine is still to be powered on after an earlier fence."
	default:
		return ""
	}
}

func (f *fence) Stop(request *v1alpha1.FenceRequest) []fencing.Write {
	var step fencing.Step
	f.request(&step, nil)
	if current, state := f.current(); state != idle && current.LastRequestedAt.Before(&request.At) {
		// A fence that was under way is the request's from now on.
		current.LastRequestedAt = f.Clock.MicroTime()
	}
	return step.Fence
}

func (f *fence) Progress(request *v1alpha1.FenceRequest) fencing.Progress {
	last := f.Status.LastPowerFence()
	if last == nil || last.LastRequestedAt.Before(&request.At) {
		return fencing.Progress{Stage: fencing.NotBegun}
	}
	if last.OffAt == nil {
		if f.Clock.ServerElapsed(&request.At, commandLag) {
			return fencing.Ended(fencing.Failed, "FenceDevice %s has not reported the machine off within %s. See its Events.",
				last.Device, commandLag)
		}
		return fencing.Progress{Stage: fencing.Stopping}
	}
	took, rebooted := fencing.Since(request, last.OffAt.Time), f.Node.BootID != request.BootID
	provenOff := f.Health.Off && f.Health.Down
	switch {
	case !request.Test && (provenOff || rebooted):
		return fencing.Ended(fencing.Succeeded, "The machine was off after %s.", took)
	case rebooted && f.Node.IsReady():
		return fencing.Ended(fencing.Succeeded, "The machine was off after %s, and its node was Ready again after %s.",
			took, fencing.Since(request, f.Clock.Server))
	case f.RunsOn(request, last.OffAt.Time):
		return fencing.Ended(fencing.RanOn, "FenceDevice %s has reported a machine off, but the node runs on. "+
			"Its address may be another machine's, so make sure that that one is on again.", last.Device)
	case f.Clock.ServerElapsed(last.OffAt, fencing.ReturnPatience):
		return fencing.Ended(fencing.Failed, "The machine was off after %s, but its node is not back after %s.",
			took, fencing.ReturnPatience)
	default:
		return fencing.Progress{Stage: fencing.Verifying}
	}
}

// requestOf returns the request that the power fence was made for, or nil. The record can outlast a request, and see another outage.
func (f *fence) requestOf(made *v1alpha1.PowerFence) *v1alpha1.FenceRequest {
	if f.Request == nil || made.LastRequestedAt.Before(&f.Request.At) {
		return nil
	}
	if result := f.Result(); result != nil && made.RequestedAt.After(result.FinishedAt.Time) {
		return nil
	}
	return f.Request
}

// NoteTest is the write that records a test's result in the device's status.
type NoteTest struct{ *v1alpha1.FenceDevice }

// Apply implements fencing.Write.
func (w NoteTest) Apply(ctx context.Context, c fencing.Client) error {
	return c.SaveDeviceStatus(ctx, w.FenceDevice)
}

func (f *fence) testWrites() []fencing.Write {
	result, device := f.TestResult(v1alpha1.ByDevice), deviceOf(&f.Snapshot)
	if result == nil || device == nil || f.Node == nil {
		return nil
	}
	// The address may have been corrected while the test went on.
	test := v1alpha1.DeviceTest{FenceResult: *result, Of: device.Pairing()}
	if last := f.Status.LastPowerFence(); last != nil && f.requestOf(last) != nil {
		test.Of = cmp.Or(last.Of, test.Of)
	}
	if noted := device.Status.Test; noted != nil {
		if noted.RequestedAt.Equal(&result.RequestedAt) {
			return nil
		}
		// Only a success clears a device that has switched another machine.
		stillSuspect := noted.RanOn && noted.Of == test.Of && !test.Succeeded
		test.RanOn = test.RanOn || stillSuspect
	}
	device = device.DeepCopy()
	device.Status.Test = &test
	return []fencing.Write{NoteTest{device}}
}
