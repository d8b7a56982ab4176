package cli

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/agent"
	"github.com/unmoor-io/unmoor/app/daemon"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/internal/watchdog"
)

const (
	flagNodeIP          = "node-ip"
	flagPort            = "port"
	flagDevice          = "device"
	flagAllowUnreliable = "allow-unreliable"
	flagDeviceTimeout   = "device-timeout"
	flagReboot          = "reboot"

	feederName = "watchdog-feeder"
)

func watchdogCommand() *cli.Command {
	return &cli.Command{
		Name: "watchdog", Usage: "arm this node's watchdog when the manager asks for it, and vote on other nodes' leases", Before: noArguments,
		Flags: daemonFlags(
			nodeNameFlag(),
			&cli.StringFlag{Name: flagNodeIP, EnvVars: []string{"NODE_IP"}, Usage: "`IP` address at which the other nodes reach this one"},
			&cli.UintFlag{Name: flagPort, Value: 9442, Usage: "UDP `PORT` for the other agents"},
			&cli.StringFlag{Name: flagDevice, Value: "/dev/watchdog", Usage: "`PATH` of the watchdog on the node"},
			&cli.DurationFlag{
				Name: flagDeviceTimeout, Value: watchdog.WantedTimeout, Usage: "`DURATION` after which an unfed watchdog is to fire",
			},
			hostRootFlag(),
			&cli.BoolFlag{Name: flagAllowUnreliable, Usage: "accept an untested watchdog, softdog, and the watchdog of a virtual machine"},
			&cli.BoolFlag{Name: flagReboot, Usage: "restart the machine if its watchdog fails to reset it; needs the host's PID namespace"},
		),
		Action: runWatchdog,
	}
}

func runWatchdog(c *cli.Context) error {
	node, err := ownNode(c)
	if err != nil {
		return err
	}
	ip, err := netip.ParseAddr(c.String(flagNodeIP))
	if err != nil || ip.IsUnspecified() {
		return usageError(c, fmt.Errorf("give this node's own address with --%s; %q is not one", flagNodeIP, c.String(flagNodeIP)), true)
	}
	if c.Uint(flagPort) > math.MaxUint16 {
		return usageError(c, fmt.Errorf("--%s cannot be over %d", flagPort, math.MaxUint16), true)
	}
	timeout := c.Duration(flagDeviceTimeout)
	if timeout < time.Second || timeout > watchdog.LongestTimeout || timeout%time.Second != 0 {
		err := fmt.Errorf("--%s takes whole seconds, from 1s to %.0fs", flagDeviceTimeout, watchdog.LongestTimeout.Seconds())
		return usageError(c, err, true)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	options := agent.WatchdogOptions{
		Node: node, Address: netip.AddrPortFrom(ip, uint16(c.Uint(flagPort))), HostRoot: c.String(flagHostRoot),
		Device: watchdog.Device{
			Path: c.String(flagDevice), AllowUnreliable: c.Bool(flagAllowUnreliable), Timeout: timeout, Feeder: []string{self, feederName},
		},
	}
	if c.Bool(flagReboot) {
		options.Reboot = watchdog.Reboot
	}
	return runDaemon(c, telemetry.NewAgentMetrics(versionName()), func(ctx context.Context, d *daemon.Daemon) error {
		return agent.RunWatchdog(ctx, d, options)
	})
}

// feederCommand is the child process that has the device open.
func feederCommand() *cli.Command {
	return &cli.Command{
		Name: feederName, Hidden: true,
		Action: func(c *cli.Context) error { return watchdog.Feed(c.Args().Slice(), c.App.Reader, c.App.Writer) },
	}
}
