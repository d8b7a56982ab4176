package app

import (
	"context"
	"fmt"
	"sync"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/controller/agent"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/cri"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/types"
)

const (
	flagNodeName      = "node-name"
	flagRuntimeSocket = "runtime-socket"
	flagHostRoot      = "host-root"

	agentWorkers = 4
)

func agentCommand() *cli.Command {
	return &cli.Command{
		Name: "agent", Usage: "stop containers on this node, for ContainerRecreateRequests", Before: noArguments,
		Flags: daemonFlags(
			&cli.StringFlag{Name: flagNodeName, EnvVars: []string{"NODE_NAME"}, Usage: "`NAME` of this node"},
			&cli.StringFlag{Name: flagRuntimeSocket, Usage: "`PATH` of the container runtime's socket on the node", DefaultText: "k3s's, containerd's or CRI-O's"},
			&cli.StringFlag{Name: flagHostRoot, Value: "/", Usage: "`DIRECTORY` under which the node's paths are mounted"},
		),
		Action: func(c *cli.Context) error {
			if c.String(flagNodeName) == "" {
				return usageError(c, fmt.Errorf("name this node with --%s", flagNodeName), true)
			}
			return runDaemon(c, telemetry.NewAgentMetrics(versionName()), func(ctx context.Context, d *Daemon) error { return runAgent(ctx, c, d) })
		},
	}
}

// runAgent stops containers on one node until the context ends.
func runAgent(ctx context.Context, c *cli.Context, d *Daemon) error {
	sockets := cri.UsualSockets
	if socket := c.String(flagRuntimeSocket); socket != "" {
		sockets = []string{socket}
	}
	runtime, err := cri.Connect(ctx, c.String(flagHostRoot), sockets)
	if err != nil {
		return fmt.Errorf("%w. Name its socket with --%s, or the chart's agent.runtimeSocket", err, flagRuntimeSocket)
	}
	d.Log.WithField("socket", runtime.Socket).Info("Connected to the container runtime")
	node := nodeName(c.String(flagNodeName))
	return d.untilStopped(ctx, datastore.AgentPermissions, func(ctx context.Context, background *sync.WaitGroup) error {
		a := &agent.Agent{Node: node, Cluster: d.Client, Runtime: runtime, Log: d.Log}
		l := loop.New(ctx, loop.Config[types.PodName]{Name: "agent", Workers: agentWorkers, Reconcile: a.Reconcile, Routine: datastore.IsStale, Log: d.Log})
		a.Wake, a.Go = l.Wake, func(stop func(context.Context)) { background.Go(func() { stop(ctx) }) }
		caches := d.Client.WatchRequestsOn(node, l.Wake)
		background.Go(func() { caches.Run(ctx) })
		if err := caches.WaitForSync(ctx); err != nil {
			return err
		}
		d.ready.Store(true)
		d.Log.WithFields(logrus.Fields{"version": versionName(), "node": node}).Info("Watching this node's requests")
		l.Run(ctx)
		return nil
	})
}
