package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/agent"
	"github.com/unmoor-io/unmoor/app/daemon"
	"github.com/unmoor-io/unmoor/internal/cri"
	"github.com/unmoor-io/unmoor/internal/telemetry"
)

const (
	flagNodeName      = "node-name"
	flagRuntimeSocket = "runtime-socket"
	flagHostRoot      = "host-root"
	flagAwaitRuntime  = "await-runtime"

	runtimeRetry = 10 * time.Second
)

func agentCommand() *cli.Command {
	return &cli.Command{
		Name: "agent", Usage: "stop containers on this node, for ContainerRecreateRequests", Before: noArguments,
		Flags: daemonFlags(
			nodeNameFlag(),
			&cli.StringFlag{
				Name: flagRuntimeSocket, Usage: "`PATH` of the container runtime's socket on the node",
				DefaultText: "the first of the usual ones that answers",
			},
			hostRootFlag(),
			&cli.BoolFlag{Name: flagAwaitRuntime, Usage: "wait for a container runtime, rather than exit without one"},
		),
		Action: func(c *cli.Context) error {
			node, err := ownNode(c)
			if err != nil {
				return err
			}
			return runDaemon(c, telemetry.NewAgentMetrics(versionName()), func(ctx context.Context, d *daemon.Daemon) error {
				return runAgent(ctx, c, d, node)
			})
		},
	}
}

func nodeNameFlag() cli.Flag {
	return &cli.StringFlag{Name: flagNodeName, EnvVars: []string{"NODE_NAME"}, Usage: "`NAME` of this node"}
}

func hostRootFlag() cli.Flag {
	return &cli.StringFlag{Name: flagHostRoot, Value: "/", Usage: "`DIRECTORY` under which the node's paths are mounted"}
}

func ownNode(c *cli.Context) (string, error) {
	if c.String(flagNodeName) == "" {
		return "", usageError(c, fmt.Errorf("name this node with --%s", flagNodeName), true)
	}
	return nodeName(c.String(flagNodeName)), nil
}

func runAgent(ctx context.Context, c *cli.Context, d *daemon.Daemon, node string) error {
	sockets := cri.UsualSockets
	if socket := c.String(flagRuntimeSocket); socket != "" {
		sockets = []string{socket}
	}
	for warned := false; ; warned = true {
		runtime, err := cri.Connect(ctx, c.String(flagHostRoot), sockets)
		if err == nil {
			d.Log.WithField("socket", runtime.Socket).Info("Connected to the container runtime")
			return agent.Run(ctx, d, node, runtime)
		}
		err = fmt.Errorf("%w. Name its socket with --%s, or the chart's agent.runtimeSocket", err, flagRuntimeSocket)
		if !c.Bool(flagAwaitRuntime) {
			return err
		}
		if !warned {
			d.Log.WithError(err).Warn("No container on this node can be recreated meanwhile")
		}
		select {
		case <-time.After(runtimeRetry):
		case <-ctx.Done():
			return nil
		}
	}
}
