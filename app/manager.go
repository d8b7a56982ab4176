package app

import (
	"context"
	"sync"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/controller/failover"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
)

func managerCommand() *cli.Command {
	return &cli.Command{
		Name: "manager", Usage: "run the controllers", Before: noArguments, Flags: daemonFlags(),
		Action: func(c *cli.Context) error {
			return runDaemon(c, telemetry.NewManagerMetrics(versionName()), func(ctx context.Context, d *Daemon) error { return d.RunManager(ctx) })
		},
	}
}

// RunManager runs the controllers until the context ends. Every replica watches the
// cluster, and the leader acts. Having lost the leader Lease, it goes on as a standby.
func (d *Daemon) RunManager(ctx context.Context) error {
	return d.untilStopped(ctx, datastore.ManagerPermissions, d.manage)
}

func (d *Daemon) manage(ctx context.Context, background *sync.WaitGroup) error {
	if err := d.Client.CheckNamespace(ctx); err != nil {
		return err
	}
	emit, err := d.Client.StartEvents(ctx)
	if err != nil {
		return err
	}
	store := datastore.NewStore(d.Client)
	failovers := failover.New(ctx, store, emit, d.Log)
	loops := append(siblingLoops(ctx, store, emit, d.Log), failovers.Run)
	store.OnSettingsChange(func() {
		if level, err := logrus.ParseLevel(string(settings.Load(store.CachedSettings()).LogLevel)); err == nil {
			d.Log.SetLevel(level)
		}
	})
	background.Go(func() { store.Run(ctx) })
	if err := store.WaitForSync(ctx); err != nil {
		return err
	}
	background.Go(func() { failovers.Observe(ctx) })
	d.ready.Store(true)

	id := identity()
	d.Log.WithFields(logrus.Fields{"version": versionName(), "namespace": d.Client.Namespace(), "identity": id}).Info("Watching the cluster")
	for ctx.Err() == nil {
		if err := lead(ctx, d.Client, id, func(term context.Context) { d.act(term, loops) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *Daemon) act(term context.Context, loops []func(context.Context)) {
	telemetry.MetricsFrom(term).Lead(term)
	d.Log.Info("Leading")
	var running sync.WaitGroup
	for _, run := range loops {
		running.Go(func() { run(term) })
	}
	running.Wait()
	d.Log.Info("No longer leading")
}
