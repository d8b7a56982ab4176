package cli

import (
	"crypto/tls"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/unmoor-io/unmoor/app/daemon"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/internal/telemetry"
)

const (
	flagMetricsAddress        = "metrics-address"
	flagMetricsAuthentication = "metrics-authentication"
	flagMetricsCertFile       = "metrics-cert-file"
	flagMetricsKeyFile        = "metrics-key-file"
)

func metricsFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: flagMetricsAddress, Usage: "`ADDRESS` for /metrics, such as :8080", DefaultText: "not served"},
		&cli.BoolFlag{
			Name: flagMetricsAuthentication, Usage: "serve /metrics over TLS, and only to bearer tokens that the cluster allows to get it",
		},
		&cli.StringFlag{
			Name: flagMetricsCertFile, Usage: "PEM `FILE` with the TLS certificate for /metrics",
			DefaultText: "self-signed, with authentication", TakesFile: true,
		},
		&cli.StringFlag{Name: flagMetricsKeyFile, Usage: "PEM `FILE` with that certificate's key", TakesFile: true},
	}
}

// checkMetricsFlags refuses a flag that would have no effect, since it promises protection.
func checkMetricsFlags(c *cli.Context) error {
	hasCert := c.String(flagMetricsCertFile) != ""
	switch {
	case hasCert != (c.String(flagMetricsKeyFile) != ""):
		return usageError(c, fmt.Errorf("--%s and --%s go together", flagMetricsCertFile, flagMetricsKeyFile), true)
	case c.String(flagMetricsAddress) == "" && (hasCert || c.Bool(flagMetricsAuthentication)):
		return usageError(c, fmt.Errorf("there are no metrics to protect without --%s", flagMetricsAddress), true)
	default:
		return nil
	}
}

func metricsEndpoint(c *cli.Context, d *daemon.Daemon) (endpoint, error) {
	e := endpoint{flag: flagMetricsAddress, what: "metrics", handler: d.Metrics.Handler()}
	if c.Bool(flagMetricsAuthentication) {
		e.handler = telemetry.RequireToken(e.handler, d.Client.LiveReview, d.Log)
		d.AlsoNeeds = rbac.Review
	}
	var err error
	e.tls, err = metricsTLS(c, d)
	return e, err
}

// metricsTLS returns nil for plain HTTP, which is never used where tokens are asked for.
func metricsTLS(c *cli.Context, d *daemon.Daemon) (*tls.Config, error) {
	switch {
	case c.String(flagMetricsCertFile) != "":
		config, err := telemetry.FromFiles(c.String(flagMetricsCertFile), c.String(flagMetricsKeyFile), d.Log)
		if err != nil {
			return nil, fmt.Errorf("cannot use the certificate (%w); correct --%s and --%s", err, flagMetricsCertFile, flagMetricsKeyFile)
		}
		return config, nil
	case c.Bool(flagMetricsAuthentication):
		return telemetry.SelfSigned()
	default:
		return nil, nil
	}
}
