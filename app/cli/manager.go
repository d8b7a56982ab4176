package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/app/daemon"
	"github.com/unmoor-io/unmoor/app/manager"
	"github.com/unmoor-io/unmoor/internal/telemetry"
)

const (
	managerName       = "manager"
	flagWatchdogNodes = "watchdog-nodes"
	flagTopologyKey   = "watchdog-topology-key"
)

func managerCommand() *cli.Command {
	return &cli.Command{
		Name: managerName, Usage: "run the controllers", Before: noArguments,
		Flags: daemonFlags(
			&cli.StringFlag{
				Name: flagWatchdogNodes, Usage: "label `SELECTOR` of the nodes whose agents have a watchdog", DefaultText: "none",
			},
			&cli.StringFlag{
				Name: flagTopologyKey, Usage: "node `LABEL` over whose values the voters are spread", Value: corev1.LabelTopologyZone,
			},
		),
		Action: func(c *cli.Context) (err error) {
			options := manager.Options{WatchdogTopologyKey: c.String(flagTopologyKey)}
			if text := c.String(flagWatchdogNodes); text != "" {
				if options.WatchdogNodes, err = labels.Parse(text); err != nil {
					return usageError(c, fmt.Errorf("--%s: %w", flagWatchdogNodes, err), true)
				}
			}
			return runDaemon(c, telemetry.NewManagerMetrics(versionName()), func(ctx context.Context, d *daemon.Daemon) error {
				return manager.Run(ctx, d, options)
			})
		},
	}
}
