//go:build e2e && linux

package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/test/e2e/hosting"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

// addDevices gives every node a BMC and a FenceDevice.
func (c *cluster) addDevices(ctx context.Context) error {
	for _, node := range c.nodes.Workers() {
		bmc, err := c.nodes.StartBMC(ctx, node, namespaces.NewPassword())
		if err != nil {
			return err
		}
		c.bmcs = append(c.bmcs, bmc)
		if err := c.CreateDevice(ctx, node, bmc.Login); err != nil {
			return err
		}
	}
	return nil
}

// installOn makes every node a machine of a platform, and installs unmoor with a FenceDeviceSet for that.
func (c *cluster) installOn(ctx context.Context, start hosting.StartFunc) (err error) {
	if c.platform, err = start(ctx, c.nodes, c.Client); err != nil {
		return err
	}
	for _, node := range c.nodes.Workers() {
		if err := c.platform.Add(ctx, node); err != nil {
			return err
		}
	}
	return c.InstallFleet(ctx, c.values, c.platform.Fleet)
}

// newCommands returns those that no earlier run has accounted for, so one between two runs counts too.
func (c *cluster) newCommands() []provider.PowerCommand {
	var all []provider.PowerCommand
	for _, bmc := range c.bmcs {
		all = append(all, bmc.Commands()...)
	}
	if c.platform != nil {
		all = append(all, c.platform.Commands()...)
	}
	slices.SortFunc(all, func(a, b provider.PowerCommand) int { return a.Time.Compare(b.Time) })
	return all[c.pastCommands:]
}

// commandsAsWanted holds while the devices have got the commands that the run calls for, and no other.
func (t *trial) commandsAsWanted(context.Context) error {
	t.Commands = t.newCommands()
	if got, want := fmt.Sprint(t.Commands), fmt.Sprint(t.wantCommands); got != want {
		return fmt.Errorf("the devices got the commands %s, want %s", got, want)
	}
	return nil
}
