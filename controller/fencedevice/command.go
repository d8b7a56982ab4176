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

// command is the failover loop's latest. Nothing is queued or retried here: that loop allows a command
// anew for as long as it wants it, so none can be left over.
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
	from := map[v1alpha1.PowerState]v1alpha1.PowerState{v1alpha1.PowerStateOff: v1alpha1.PowerStateOn, v1alpha1.PowerStateOn: v1alpha1.PowerStateOff}[due.To]
	// A device cannot see the machine on before it has powered it on. It has passed every other check by then.
	usable := object.Ready() || due.To == v1alpha1.PowerStateOn && object.Readiness().Reason == NotSeenOn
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
	// Neither outcome shows anything. Only the next answer does.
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
	c.tell(object, due.To == v1alpha1.PowerStateOff, CommandSent, fmt.Sprintf("The device has accepted the command to switch node %s to %s.", object.Spec.NodeName, due.To))
}

// stillWanted looks once more, since the device may have taken long to answer. If in doubt, it says no.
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
