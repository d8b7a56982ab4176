package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has the FenceDevices, and stands in for the manager's loop that talks to them.

type device struct {
	object  *v1alpha1.FenceDevice
	machine *machine
	// dead is true while it has no power itself, and booting while its machine has power and no kubelet yet.
	dead, booting bool
	// unsettled is true once its machine may be taken to be booting, or it has ignored a command. No power fence is owed then.
	unsettled bool
	// ours is true while the machine is off by unmoor's command.
	ours bool
	// cutAt is when a command to power off last took effect.
	cutAt time.Duration
}

func (w *world) addDevices() {
	for _, kind := range []tally{slowDevice, lyingDevice, deviceDied} {
		w.faults[kind] = w.chance(50)
	}
	for _, m := range w.machines {
		m.device = &device{machine: m, object: &v1alpha1.FenceDevice{ObjectMeta: metav1.ObjectMeta{Name: m.name, Generation: 1}}}
		m.device.object.Spec.NodeName = m.name
	}
}

// deviceOf returns nil if there is none. One stays with its machine when another takes the name.
func (w *world) deviceOf(node string) *device {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == node })].device
}

// tellDevice is called before a machine's condition changes.
func (w *world) tellDevice(m *machine, to condition) {
	if d := m.device; d != nil && (to == off) != (m.condition == off) {
		d.dead = to == off && !d.ours && w.strikes(deviceDied, 50)
		d.booting, d.ours, d.unsettled = false, d.ours && to == off, d.unsettled || to != off
	}
}

// readDevice goes on answering once the Node is deleted, as it does for a manager that has seen that happen.
func (w *world) readDevice(d *device) (power v1alpha1.PowerState, failure string) {
	switch {
	case d.dead || d.machine.retired:
		return v1alpha1.PowerStateUnknown, "It does not answer, or is not the Node's."
	case d.machine.condition == off && !d.booting:
		return v1alpha1.PowerStateOff, ""
	default:
		return v1alpha1.PowerStateOn, ""
	}
}

// carryOut carries a command out, perhaps late and perhaps never.
func (w *world) carryOut(d *device, to v1alpha1.PowerState) {
	w.note("device %s accepts %s", d.machine.name, to)
	lag := w.between(time.Millisecond, time.Second)
	if to == v1alpha1.PowerStateOff && w.strikes(lyingDevice, 30) {
		d.unsettled = true
		return
	}
	if w.strikes(slowDevice, 50) {
		lag = w.spell(40 * time.Second)
	}
	cutBefore := d.cutAt
	w.after(lag, func() {
		switch m := d.machine; {
		case d.dead || m.retired:
		case to == v1alpha1.PowerStateOff && d.cutAt != cutBefore:
			// Two leaders may each send the command. A device takes a repeat of what it is doing as the same command.
		case to == v1alpha1.PowerStateOff && m.condition != off:
			w.count(poweredOff)
			d.ours, d.cutAt = true, w.now
			w.afflict(m, off)
		case to == v1alpha1.PowerStateOn && m.condition == off && !d.booting:
			w.count(poweredOn)
			w.boot(d)
		}
	})
}

// boot may bring the machine up in the same partition.
func (w *world) boot(d *device) {
	m := d.machine
	d.booting, d.ours, d.unsettled, m.saidOff = true, false, true, false
	w.after(w.between(5*time.Second, 20*time.Second), func() {
		switch {
		case !d.booting || m.retired:
		case w.now < w.stormEnds && w.chance(40):
			m.boots++
			w.afflict(m, partitioned)
		default:
			w.recover(m)
		}
	})
}

// line is one manager's connection to a device.
type line struct {
	reading cluster.DeviceReading
	asking  bool
	command cluster.PowerCommand
	lapses  time.Time
	// sent is the last command that went out, and repeatAt when it may be sent again.
	sent     cluster.PowerCommand
	repeatAt time.Duration
}

func (store) OwnNode() string { return "" }

func (c store) DeviceReading(node string) cluster.DeviceReading { return c.lines[node].reading }

func (c store) AskDevice(node string, within time.Duration) {
	l, d := c.lines[node], c.deviceOf(node)
	if l.asking {
		return
	}
	l.asking = true
	c.later(max(time.Microsecond, l.reading.Asked.Add(within).Sub(c.wall())), func() {
		reading := cluster.DeviceReading{Device: cluster.VersionOf(d.object), Asked: c.wall()}
		reading.Power, reading.Failure = c.readDevice(d)
		reading.Silent = d.dead
		c.later(c.between(time.Millisecond, 300*time.Millisecond), func() {
			reading.Answered = c.wall()
			l.reading, l.asking = reading, false
			c.sendCommand(l, d)
			c.wake(node)
		})
	})
}

func (c store) sendCommand(l *line, d *device) {
	repeated := l.sent.To == l.command.To && l.sent.Heartbeat.Equal(l.command.Heartbeat) && c.now < l.repeatAt
	maySend := c.leading && c.wall().Before(l.lapses) && !repeated && c.now >= c.cutOffUntil
	needsSwitching := l.reading.Failure == "" && l.reading.Power != l.command.To
	if maySend && needsSwitching && !c.leases.get(d.machine.name).RenewedSince(l.command.Heartbeat) {
		l.sent, l.repeatAt = l.command, c.now+time.Minute
		c.carryOut(d, l.command.To)
		if c.strikes(crashAfterWrite, 15) {
			c.crash()
		}
	}
}

func (c store) SetPower(ctx context.Context, command cluster.PowerCommand) {
	// A request that fails is a command that is lost, as in a crash.
	_ = c.ask(ctx, "allow a command", nil, func(r *request) error {
		if l := c.lines[r.pass.node]; c.wall().Before(datastore.StartDeadline(ctx)) {
			c.checkCommand(r, command.To)
			l.command, l.lapses = command, datastore.StartDeadline(ctx)
		}
		return nil
	})
}

func (w *world) checkCommand(r *request, to v1alpha1.PowerState) {
	node, read := r.pass.node, r.pass.read
	d := w.deviceOf(node)
	hasPowerFence := func(r *v1alpha1.NodeFailover) bool { return len(r.Status.PowerFences) > 0 }
	intended := slices.ContainsFunc(recordsOf(node, w.records.table), hasPowerFence)
	switch {
	case !intended:
		w.violate(switched, "a command to %s has no intent on record", node)
	case to == v1alpha1.PowerStateOn:
	case read.leaseAt-read.renewedAt <= longestPause:
		w.violate(switched, "%s was heard from %s before", node, read.leaseAt-read.renewedAt)
	case read.config.dryRun || read.config.paused || read.config.typo:
		w.violate(switched, "the settings forbid powering %s off", node)
	case d.cutAt > w.renewedAt[node] && !d.ours && read.leaseAt-d.cutAt > freshness && w.now-d.cutAt < 10*time.Minute:
		w.violate(switched, "%s is powered off again while it boots", node)
	default:
		w.checkStopIsNeeded(r, node)
	}
}

// SetPowerOnFinalizer reaches both managers' caches at once.
func (c store) SetPowerOnFinalizer(ctx context.Context, read *v1alpha1.FenceDevice, present bool) error {
	return c.ask(ctx, "change a device's finalizer", nil, func(r *request) error {
		d := c.deviceOf(r.pass.node)
		if d.object != read {
			return errConflict
		}
		d.object = read.DeepCopy()
		if d.object.Finalizers = nil; present {
			d.object.Finalizers = []string{v1alpha1.PowerOnFinalizer}
		}
		for _, m := range c.managers {
			m.later(time.Millisecond, func() { m.cachedDevices.Announce(cache.Change[v1alpha1.FenceDevice]{Old: read, New: d.object}) })
		}
		return nil
	})
}

// SaveDeviceStatus is never called, since no schedule tests a fence.
func (store) SaveDeviceStatus(context.Context, *v1alpha1.FenceDevice) error {
	return errors.ErrUnsupported
}

// canPowerOff reports whether the node's device owes a proof.
func (w *world) canPowerOff(node string) bool {
	d := w.deviceOf(node)
	return d != nil && !d.dead && !d.unsettled && !d.machine.retired && w.nodes.get(node) != nil
}

// checkGivenBack leaves out a machine that a pod still needs to be off, or that the record says is left off.
func (w *world) checkGivenBack() {
	for _, m := range w.machines {
		d := m.device
		if d == nil || !d.ours || m.retired || w.nodes.get(m.name) == nil || w.now-max(d.cutAt, w.stormEnds) < time.Minute+patience {
			continue
		}
		if !slices.ContainsFunc(recordsOf(m.name, w.records.table), func(r *v1alpha1.NodeFailover) bool {
			needed := slices.ContainsFunc(r.Status.Pods, func(p v1alpha1.PodRecord) bool { return p.StartedAt != nil && p.FreedAt == nil })
			return r.Open() && r.Status.PoweredOff() && (needed || r.Status.LastPowerFence().LeftOff != "")
		}) {
			w.violate(givenBack, "machine %s has been off since %s", m.name, d.cutAt)
		}
	}
}
