// Package power is the fence that turns the machine off, through its FenceDevice. It only decides: controller/fencedevice
// asks the devices, and sends them the commands that this allows.
package power

import (
	"context"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// commandLag is the longest that a device is taken to need to carry a command out.
	commandLag = 2 * time.Minute
	// stuckAfter is when a machine that is still on is reported. Some devices take most of it.
	stuckAfter = time.Minute
	// renewCommand is how often a command is allowed again, since each lapses with the read that it rests on.
	renewCommand = 2 * time.Second
	// renewIntent is how often the record is told that the command still stands.
	renewIntent = 30 * time.Second
	// mostFences bounds the record.
	mostFences = 20
)

type fence struct {
	*fencing.Outage
	// commanded is true once this decision has a command to power off.
	commanded bool
}

// New returns the fence for one decision.
func New(o *fencing.Outage) fencing.Fence { return &fence{Outage: o} }

var _ fencing.OffFence = (*fence)(nil)

// Command is the write that lets a device be switched.
type Command struct{ cluster.PowerCommand }

// Apply implements fencing.Write.
func (w Command) Apply(ctx context.Context, c fencing.Client) error {
	c.SetPower(ctx, w.PowerCommand)
	return nil
}

func (f *fence) command(to v1alpha1.PowerState) Command {
	f.Clock.RecheckIn(renewCommand)
	return Command{cluster.PowerCommand{Device: cluster.VersionOf(deviceOf(&f.Snapshot)), To: to, Heartbeat: f.Lease.Heartbeat()}}
}

func (f *fence) Track() {
	f.adopt()
	r, fresh := freshReading(&f.Snapshot, f.Clock)
	if f.outdated(r) {
		fresh = false
	}
	// An error such as a refused login shows only that the device is up, so it is not recorded as a report about the machine.
	if fresh && (r.Failure == "" || r.Silent) {
		f.trackReport(r)
	}
	f.trackBoot()
	reported := v1alpha1.PowerStateUnknown
	if fresh {
		reported = r.Power
	}
	switch current, state := f.current(); state {
	case poweringOff:
		f.trackPowerOff(current, reported)
	case off, poweringOn:
		f.trackPowerOn(current, reported)
	case idle:
	}
}

// trackPowerOff takes a fence from poweringOff to off, or gives it up.
func (f *fence) trackPowerOff(current *v1alpha1.PowerFence, reported v1alpha1.PowerState) {
	stillRuns := f.nodeIsBack() || reported == v1alpha1.PowerStateOn
	switch {
	case reported == v1alpha1.PowerStateOff:
		f.Clock.Stamp(&current.OffAt)
		// The address may have been changed since the first command.
		current.Of = deviceOf(&f.Snapshot).Pairing()
	case stillRuns && f.Clock.ServerElapsed(&current.LastRequestedAt, commandLag):
		// The command has had its time, so a later power-off is not ours. That takes a sign that the machine still runs: a device
		// that could not be reached may have carried the command out.
		f.Clock.Stamp(&current.DroppedAt)
	}
}

// trackPowerOn ends a fence whose machine is on again, whoever did that.
func (f *fence) trackPowerOn(current *v1alpha1.PowerFence, reported v1alpha1.PowerState) {
	bootedSince := f.nodeIsBack() && f.Health.Rebooted() && f.heardSince(*current.OffAt)
	if isOn := running(reported) || bootedSince; !isOn || reported == v1alpha1.PowerStateOff {
		return
	}
	f.Clock.Stamp(&current.OnAt)
	if current.LeftOff == v1alpha1.LeftOffByFailure {
		current.LeftOff = ""
	}
}

func (f *fence) nodeIsBack() bool { return !f.Status.NodeLost() && f.Health.PostedStatus() }

// Busy keeps the record for a command that may still take effect, so that the machine would be powered on again,
// for the boot that follows, so that it is not powered off in the middle of that, and for what is yet to be noted on the device.
func (f *fence) Busy() bool {
	if !f.sameMachine() {
		return false
	}
	if f.state() != idle {
		return true
	}
	bootingAfterFence := len(f.Status.PowerFences) > 0 && f.booting()
	return bootingAfterFence || len(f.finalizerWrites())+len(f.testWrites()) > 0
}

func (f *fence) Assess(*v1alpha1.VolumeRecord) fencing.Assessment {
	if len(f.Devices) == 0 || f.Node == nil || !f.Health.Down || !f.Status.NodeLost() {
		return fencing.Assessment{}
	}
	device, r := f.Devices[0], f.Seen.Device
	if v := f.unready(device, r); v.Blocks() {
		return fencing.Assessment{Verdict: v}
	}
	if device.SwitchesAnother() {
		return fencing.Assessment{Verdict: f.Unproven(reason.FenceDeviceNotReady, "%s Correct the address, or", switchesAnother)}
	}
	if r.Power == v1alpha1.PowerStateOff && f.Seen.KubeletAnswered {
		return fencing.Assessment{Verdict: types.NewVerdict(reason.PowerOffStuck,
			"FenceDevice %s reports the machine off, but something answers at the node's address. "+
				"Find out what, since the device may be another machine's.", device.Name)}
	}
	if !device.Spec.MaySwitch() {
		return f.awaitReport(device)
	}
	if v := f.withheld(); v.Blocks() {
		return fencing.Assessment{Verdict: v}
	}
	v := types.NewVerdict(reason.PoweringOff, "Waiting for FenceDevice %s to report the machine off.", device.Name)
	if current, state := f.current(); state == poweringOff && f.Clock.ServerElapsed(&current.RequestedAt, stuckAfter) {
		v = f.Unproven(reason.PowerOffStuck, "FenceDevice %s has not powered the machine off within %s, and reports %s. See its Events, or",
			device.Name, stuckAfter, r.Power)
	}
	return fencing.Assessment{Request: f.request, Verdict: v}
}

// awaitReport is the assessment under a device that only reads.
func (f *fence) awaitReport(device *v1alpha1.FenceDevice) fencing.Assessment {
	if f.Watchdog != nil {
		// What stands in that fence's way is more worth knowing.
		return fencing.Assessment{}
	}
	return fencing.Assessment{Verdict: f.Unproven(reason.NodeNotKnownOff,
		"The pod moves once FenceDevice %s reports the machine off. It only reads, so stop the machine yourself, set its powerOff to true, or",
		device.Name)}
}

func (f *fence) unready(device *v1alpha1.FenceDevice, r cluster.DeviceReading) types.Verdict {
	notReady := func(why string) types.Verdict {
		return f.Unproven(reason.FenceDeviceNotReady, "FenceDevice %s cannot be used. %s Repair that, or", device.Name, why)
	}
	switch {
	case len(f.Devices) > 1:
		return notReady("FenceDevice " + f.Devices[1].Name + " names the same node.")
	case device.DeletionTimestamp != nil && f.state() == idle:
		return notReady("It is being deleted.")
	case r.Device != cluster.VersionOf(device):
		return types.NewVerdict(reason.WaitingForDevice, "Waiting for FenceDevice %s to answer.", device.Name)
	case r.Failure != "":
		return notReady(r.Failure)
	case r.Power == v1alpha1.PowerStateUnknown:
		return notReady("It cannot tell whether the machine is on.")
	default:
		return types.Verdict{}
	}
}

// request stores the intent. The command is among a pass's writes, and so comes after the record.
func (f *fence) request(step *fencing.Step, _ *v1alpha1.VolumeRecord) {
	if f.commanded || f.Config.DryRun || f.Seen.Device.Power == v1alpha1.PowerStateOff {
		return
	}
	switch current, state := f.current(); state {
	case idle:
		earlier := f.Status.PowerFences[max(0, len(f.Status.PowerFences)-mostFences+1):]
		f.Status.PowerFences = append(slices.Clip(earlier), f.newFence(f.Devices[0]))
	case poweringOff:
		if f.Clock.ServerElapsed(&current.LastRequestedAt, renewIntent) {
			current.LastRequestedAt = f.Clock.MicroTime()
		}
	case off, poweringOn:
		return
	}
	f.commanded = true
	// Restore adds the finalizer. Without it, deleting the device would leave the machine off.
	if f.Devices[0].OwesPowerOn() {
		step.Fence = append(step.Fence, f.command(v1alpha1.PowerStateOff))
	}
}

func (f *fence) newFence(device *v1alpha1.FenceDevice) v1alpha1.PowerFence {
	now := f.Clock.MicroTime()
	return v1alpha1.PowerFence{Device: device.Name, Of: device.Pairing(), RequestedAt: now, LastRequestedAt: now}
}

// sameMachine is false once the Node has gone, or its name is another machine's.
func (f *fence) sameMachine() bool { return f.Node != nil && !f.Health.Replaced }
