package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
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
	flagLogFormat     = "log-format"
	flagHealthAddress = "health-address"
)

func daemonFlags(more ...cli.Flag) []cli.Flag {
	return clusterFlags(slices.Concat(more, []cli.Flag{
		&cli.StringFlag{Name: flagLogFormat, Value: "text", Usage: "log `FORMAT`: text or json"},
		&cli.StringFlag{Name: flagHealthAddress, Usage: "`ADDRESS` for /healthz and /readyz, such as :8081", DefaultText: "not served"},
	}, metricsFlags())...)
}

// Daemon is what the manager and the agent have in common.
type Daemon struct {
	Client *datastore.Client
	Log    *logrus.Logger
	// Metrics may be nil, if nobody reads them.
	Metrics *telemetry.Metrics
	// awaitAPIServer makes an API server that is away at start-up something to wait for. A pod
	// that exited instead could still be in its restart back-off when it is needed.
	awaitAPIServer bool

	// alsoNeeds holds the permissions that follow from flags.
	alsoNeeds []datastore.Permission
	ready     atomic.Bool
}

// Ready reports whether the caches are filled.
func (d *Daemon) Ready() bool { return d.ready.Load() }

func runDaemon(c *cli.Context, metrics *telemetry.Metrics, run func(context.Context, *Daemon) error) error {
	if err := checkMetricsFlags(c); err != nil {
		return err
	}
	log, err := telemetry.NewLogger(c.App.ErrWriter, c.String(flagLogFormat))
	if err != nil {
		return err
	}
	telemetry.RouteKlog(log)
	client, err := newClient(c)
	if err != nil {
		return err
	}

	daemon := &Daemon{Client: client, Log: log, Metrics: metrics, awaitAPIServer: os.Getenv("KUBERNETES_SERVICE_HOST") != "" && !c.IsSet(flagKubeconfig)}
	scrapes, err := daemon.metricsEndpoint(c)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(c.Context)
	for _, e := range []endpoint{{flag: flagHealthAddress, what: "health probes", handler: telemetry.Probes(daemon.Ready)}, scrapes} {
		if c.String(e.flag) == "" {
			continue
		}
		listener, err := net.Listen("tcp", c.String(e.flag))
		if err != nil {
			return fmt.Errorf("%w; choose another --%s", err, e.flag)
		}
		if e.tls != nil {
			listener = tls.NewListener(listener, e.tls)
		}
		log.WithFields(logrus.Fields{"address": listener.Addr().String(), "tls": e.tls != nil}).Info("Serving " + e.what)
		group.Go(func() error { return telemetry.Serve(ctx, listener, e.handler, log) })
	}
	group.Go(func() error { return run(ctx, daemon) })
	return group.Wait()
}

// endpoint is served on the address in its flag, if there is one.
type endpoint struct {
	flag, what string
	handler    http.Handler
	// tls is nil for plain HTTP.
	tls *tls.Config
}

// untilStopped checks the installation, and then does the work until the context ends, which
// is no error. It returns when all that the work started in the background has.
func (d *Daemon) untilStopped(ctx context.Context, permissions []datastore.Permission, work func(context.Context, *sync.WaitGroup) error) error {
	err := d.preflight(ctx, slices.Concat(permissions, d.alsoNeeds))
	if err == nil {
		var background sync.WaitGroup
		life, cancel := context.WithCancel(telemetry.WithMetrics(ctx, d.Metrics))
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
		if !d.awaitAPIServer || !errors.Is(err, datastore.ErrUnreachable) {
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
