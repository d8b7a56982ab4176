package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/telemetry"
)

const (
	flagLogFormat      = "log-format"
	flagHealthAddress  = "health-address"
	flagMetricsAddress = "metrics-address"
)

func daemonFlags(more ...cli.Flag) []cli.Flag {
	return clusterFlags(append(more,
		&cli.StringFlag{Name: flagLogFormat, Value: "text", Usage: "log `FORMAT`: text or json"},
		&cli.StringFlag{Name: flagHealthAddress, Usage: "`ADDRESS` for /healthz and /readyz, such as :8081", DefaultText: "not served"},
		&cli.StringFlag{Name: flagMetricsAddress, Usage: "`ADDRESS` for /metrics, such as :8080", DefaultText: "not served"},
	)...)
}

// Daemon is what the manager and the agent have in common.
type Daemon struct {
	Client *datastore.Client
	Log    *logrus.Logger
	// AwaitAPIServer makes an API server that is away at start-up something to wait for. A pod
	// that exited instead could still be in its restart back-off when it is needed.
	AwaitAPIServer bool

	ready atomic.Bool
}

// Ready reports whether the caches are filled.
func (d *Daemon) Ready() bool { return d.ready.Load() }

func runDaemon(c *cli.Context, run func(context.Context, *Daemon) error) error {
	log, err := telemetry.NewLogger(c.App.ErrWriter, c.String(flagLogFormat))
	if err != nil {
		return err
	}
	telemetry.RouteKlog(log)
	client, err := newClient(c)
	if err != nil {
		return err
	}

	daemon := &Daemon{Client: client, Log: log, AwaitAPIServer: os.Getenv("KUBERNETES_SERVICE_HOST") != "" && !c.IsSet(flagKubeconfig)}
	group, ctx := errgroup.WithContext(c.Context)
	for _, endpoint := range []struct {
		flag, what string
		handler    http.Handler
	}{
		{flagHealthAddress, "health probes", telemetry.Probes(daemon.Ready)},
		{flagMetricsAddress, "metrics", telemetry.Metrics()},
	} {
		if c.String(endpoint.flag) == "" {
			continue
		}
		listener, err := net.Listen("tcp", c.String(endpoint.flag))
		if err != nil {
			return fmt.Errorf("%w; choose another --%s", err, endpoint.flag)
		}
		log.WithField("address", listener.Addr().String()).Info("Serving " + endpoint.what)
		group.Go(func() error { return telemetry.Serve(ctx, listener, endpoint.handler) })
	}
	group.Go(func() error { return run(ctx, daemon) })
	return group.Wait()
}

// untilStopped checks the installation, and then does the work until the context ends, which
// is no error. It returns when all that the work started in the background has.
func (d *Daemon) untilStopped(ctx context.Context, permissions []datastore.Permission, work func(context.Context, *sync.WaitGroup) error) error {
	err := d.preflight(ctx, permissions)
	if err == nil {
		var background sync.WaitGroup
		life, cancel := context.WithCancel(ctx)
		err = work(life, &background)
		cancel()
		background.Wait()
	}
	if ctx.Err() == nil {
		return err
	}
	d.Log.Info("Stopped")
	return nil
}

// preflight turns what would be an endless stream of watch errors into one message.
func (d *Daemon) preflight(ctx context.Context, permissions []datastore.Permission) error {
	for {
		err := d.check(ctx, permissions)
		if !d.AwaitAPIServer || !errors.Is(err, datastore.ErrUnreachable) {
			return err
		}
		d.Log.WithError(err).Warn("Waiting for the API server")
		select {
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *Daemon) check(ctx context.Context, permissions []datastore.Permission) error {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	if err := d.Client.CheckInstalled(ctx); err != nil {
		return err
	}
	return d.Client.CheckPermitted(ctx, permissions)
}
