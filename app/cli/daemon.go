package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/unmoor-io/unmoor/app/daemon"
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

func runDaemon(c *cli.Context, metrics *telemetry.Metrics, run func(context.Context, *daemon.Daemon) error) error {
	if err := checkMetricsFlags(c); err != nil {
		return err
	}
	log, err := telemetry.NewLogger(c.App.ErrWriter, c.String(flagLogFormat))
	if err != nil {
		return err
	}
	telemetry.RouteKlog(log)
	defer collectEagerly()()
	client, err := newClient(c)
	if err != nil {
		return err
	}

	inCluster := os.Getenv("KUBERNETES_SERVICE_HOST") != "" && !c.IsSet(flagKubeconfig)
	d := &daemon.Daemon{Client: client, Log: log, Version: versionName(), Metrics: metrics, AwaitAPIServer: inCluster}
	scrapes, err := metricsEndpoint(c, d)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(c.Context)
	for _, e := range []endpoint{{flag: flagHealthAddress, what: "health probes", handler: telemetry.Probes(d.Ready)}, scrapes} {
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
	group.Go(func() error { return run(ctx, d) })
	return group.Wait()
}

// endpoint is served on the address in its flag, if there is one.
type endpoint struct {
	flag, what string
	handler    http.Handler
	// tls is nil for plain HTTP.
	tls *tls.Config
}
