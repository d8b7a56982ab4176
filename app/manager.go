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

	"github.com/unmoor-io/unmoor/controller/failover"
	"github.com/unmoor-io/unmoor/controller/metricsservice"
	"github.com/unmoor-io/unmoor/controller/setting"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
)

const (
	flagLogFormat      = "log-format"
	flagHealthAddress  = "health-address"
	flagMetricsAddress = "metrics-address"
)

func managerCommand() *cli.Command {
	return &cli.Command{
		Name: "manager", Usage: "run the controllers", Before: noArguments, Action: runManager,
		Flags: clusterFlags(
			&cli.StringFlag{Name: flagLogFormat, Value: "text", Usage: "log `FORMAT`: text or json"},
			&cli.StringFlag{Name: flagHealthAddress, Usage: "`ADDRESS` for /healthz and /readyz, such as :8081", DefaultText: "not served"},
			&cli.StringFlag{Name: flagMetricsAddress, Usage: "`ADDRESS` for /metrics, such as :8080", DefaultText: "not served"},
		),
	}
}

func runManager(c *cli.Context) error {
	log, err := telemetry.NewLogger(c.App.ErrWriter, c.String(flagLogFormat))
	if err != nil {
		return err
	}
	telemetry.RouteKlog(log)
	client, err := newClient(c)
	if err != nil {
		return err
	}

	manager := &Manager{Client: client, Log: log, AwaitAPIServer: os.Getenv("KUBERNETES_SERVICE_HOST") != "" && !c.IsSet(flagKubeconfig)}
	group, ctx := errgroup.WithContext(c.Context)
	for _, endpoint := range []struct {
		flag, what string
		handler    http.Handler
	}{
		{flagHealthAddress, "health probes", telemetry.Probes(manager.Ready)},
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
	group.Go(func() error { return manager.Run(ctx) })
	return group.Wait()
}

// Manager runs the controllers. Every replica watches the cluster, and the leader acts.
type Manager struct {
	Client *datastore.Client
	Log    *logrus.Logger
	// AwaitAPIServer makes an API server that is away at start-up something to wait for. A pod
	// that exited instead could still be in its restart back-off when it is needed.
	AwaitAPIServer bool

	ready atomic.Bool
}

// Ready reports whether the caches are filled.
func (m *Manager) Ready() bool { return m.ready.Load() }

// Run works until the context ends, which is no error. Having lost the leader Lease, it
// goes on as a standby.
func (m *Manager) Run(ctx context.Context) error {
	if err := m.run(ctx); ctx.Err() == nil {
		return err
	}
	m.Log.Info("Stopped")
	return nil
}

func (m *Manager) run(ctx context.Context) error {
	if err := m.preflight(ctx); err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	emit, err := m.Client.StartEvents(ctx)
	if err != nil {
		return err
	}
	store := datastore.NewStore(m.Client)
	failovers := failover.New(ctx, store, emit, m.Log)
	loops := []func(context.Context){failovers.Run, setting.New(ctx, store, emit, m.Log).Run, metricsservice.New(ctx, store, emit, m.Log).Run}
	store.OnSettingsChange(func() {
		if level, err := logrus.ParseLevel(string(settings.Load(store.CachedSettings()).LogLevel)); err == nil {
			m.Log.SetLevel(level)
		}
	})
	background.Go(func() { store.Run(ctx) })
	if err := store.WaitForSync(ctx); err != nil {
		return err
	}
	background.Go(func() { failovers.Observe(ctx) })
	m.ready.Store(true)

	id := identity()
	m.Log.WithFields(logrus.Fields{"version": versionName(), "namespace": m.Client.Namespace(), "identity": id}).Info("Watching the cluster")
	for ctx.Err() == nil {
		if err := lead(ctx, m.Client, id, func(term context.Context) { m.act(term, loops) }); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) act(term context.Context, loops []func(context.Context)) {
	m.Log.Info("Leading")
	var running sync.WaitGroup
	for _, run := range loops {
		running.Go(func() { run(term) })
	}
	running.Wait()
	m.Log.Info("No longer leading")
}

// preflight turns what would be an endless stream of watch errors into one message.
func (m *Manager) preflight(ctx context.Context) error {
	for {
		err := m.check(ctx)
		if !m.AwaitAPIServer || !errors.Is(err, datastore.ErrUnreachable) {
			return err
		}
		m.Log.WithError(err).Warn("Waiting for the API server")
		select {
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *Manager) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	if err := m.Client.CheckInstalled(ctx); err != nil {
		return err
	}
	if err := m.Client.CheckPermitted(ctx, datastore.ManagerPermissions); err != nil {
		return err
	}
	return m.Client.CheckNamespace(ctx)
}
