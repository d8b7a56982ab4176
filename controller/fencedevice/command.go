package fencedevice

import (
	"context"
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The reasons of the Events about commands.
const (
	CommandSent   = "PowerCommandSent"
	CommandFailed = "PowerCommandFailed"
)

// A command that has had no effect is repeated after longestPause. One that fails is repeated sooner at first.
const (
	shortestPause = 3 * time.Second
	longestPause  = time.Minute
)

// command is the latest power command from the failover loop. Nothing is queued or retried here: that loop repeats a command
// for as long as it wants it, so none is sent after it has stopped being wanted.
type command struct {
	cluster.PowerCommand
	givenAt, lapses time.Time
}

// sent is the last command that went to the device.
type sent struct {
	cluster.PowerCommand
	at    time.Time
	pause time.Duration
}

func (s sent) repeats(c command) bool { return s.To == c.To && s.Heartbeat.Equal(c.Heartbeat) }

func (s sent) isDue(c command) bool {
	return time.Now().Before(c.lapses) && (!s.repeats(c) || time.Since(s.at) > s.pause)
}

// sendCommand sends the command that is due, if any. It follows a question, which has just checked the device's identity.
func (c *Controller) sendCommand(ctx context.Context, d *device, object *v1alpha1.FenceDevice) {
	var due command
	c.withMailbox(object.Name, func(m *mailbox) { due = m.command })
	opposite := map[v1alpha1.PowerState]v1alpha1.PowerState{
		v1alpha1.PowerStateOff: v1alpha1.PowerStateOn,
		v1alpha1.PowerStateOn:  v1alpha1.PowerStateOff,
	}
	from := opposite[due.To]
	// A device that has yet to report the machine on is not Ready, but may still power it on. It has passed every other check.
	firstPowerOn := due.To == v1alpha1.PowerStateOn && object.Readiness().Reason == NotSeenOn
	usable := object.Spec.MaySwitch() && (object.Ready() || firstPowerOn)
	applies := d.sent.isDue(due) && due.Device == d.version && object.Status.Power == from
	if !applies || !usable || !c.stillWanted(ctx, due, object.Spec.NodeName) {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, deviceTimeout)
	defer cancel()
	send := d.session.PowerOff
	if due.To == v1alpha1.PowerStateOn {
		send = d.session.PowerOn
	}
	err := send(ctx)
	c.metrics.CountPowerCommand(due.To, err == nil)
	// Whether the command was accepted says nothing of the power state, so ask the device again at once.
	c.withMailbox(object.Name, func(m *mailbox) { m.askBy = time.Now() })
	before := d.sent
	if d.sent = (sent{due.PowerCommand, time.Now(), longestPause}); err != nil {
		d.close()
		if d.sent.pause = shortestPause; before.repeats(due) {
			d.sent.pause = min(2*before.pause, longestPause)
		}
		c.tell(object, true, CommandFailed, fmt.Sprintf("The command to switch node %s to %s has failed. %v", object.Spec.NodeName, due.To, err))
		return
	}
	message := fmt.Sprintf("The device has accepted the command to switch node %s to %s.", object.Spec.NodeName, due.To)
	c.tell(object, due.To == v1alpha1.PowerStateOff, CommandSent, message)
}

// stillWanted checks that the FenceDevice is unchanged and that the node has not renewed its Lease, since the device may have
// taken long to answer. It is false if either cannot be read.
func (c *Controller) stillWanted(ctx context.Context, due command, node string) bool {
	ctx, cancel := context.WithDeadline(datastore.StartBy(ctx, due.lapses), due.lapses)
	defer cancel()
	object, err := c.store.LiveDevice(ctx, due.Device.Name)
	if err != nil || object == nil || cluster.VersionOf(object) != due.Device {
		return false
	}
	lease, err := c.store.LiveLease(ctx, node)
	return err == nil && !lease.RenewedSince(due.Heartbeat) && ctx.Err() == nil
}
