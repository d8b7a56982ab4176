// Package failover is the loop that carries out the decisions of package plan, one node at a time.
package failover

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/types"
)

const (
	// workers is how many nodes are worked on at once.
	workers = 8
	// attachmentsAtOnce limits how many nodes with many attachments are worked on at once. Each attachment costs requests, and
	// eight such nodes would share the client's rate limit until none could write while its read was fresh.
	attachmentsAtOnce = 256
	// pingInterval is how often the API server is asked whether it is there.
	pingInterval = time.Second
	// A manager that cannot watch the cluster does nothing, so it keeps saying so.
	disconnectedWarningInterval = 30 * time.Second
)

// Controller runs a Reconciler for the nodes that its Watcher wakes, and watches its own connection.
type Controller struct {
	*loop.Loop[string]
	store   *datastore.Store
	watcher *Watcher
	tracker *nodehealth.Tracker
	log     logrus.FieldLogger
	metrics *telemetry.Metrics
	// warnDisconnectedAt and brokenWatches belong to Observe.
	warnDisconnectedAt time.Time
	brokenWatches      []string
	failures           failures
	connected          atomic.Bool
	// yieldedFor is the time of the outage or fence request of its own node for which the manager last gave up the lead.
	yieldedFor time.Time
}

// New wires a controller to a store that has not been started.
func New(ctx context.Context, store *datastore.Store, devices Devices, emit func(datastore.Event), log logrus.FieldLogger) *Controller {
	c := &Controller{store: store, log: log, metrics: telemetry.MetricsFrom(ctx)}
	cluster := withDevices{store, devices}
	c.watcher = &Watcher{Snapshots: store.Builder, Now: time.Now, OwnNode: cluster.OwnNode, Log: log}
	c.watcher.Watch(store)
	c.tracker = c.watcher.Tracker
	reconciler := &Reconciler{
		Cluster:        cluster,
		Tracker:        c.tracker,
		CachedSettings: c.watcher.Settings,
		Dial:           nodehealth.Dial,
		Emit:           emit,
		Count:          c.metrics.CountFailover,
		Log:            log,
	}
	c.metrics.ExportOutages(c.outages)
	c.metrics.ExportProblems(c.Problems)
	c.Loop = loop.New(ctx, loop.Config[string]{
		Name:      "failover",
		Workers:   workers,
		Reconcile: inTurn(c.failures.watch(reconciler.Reconcile), store.CachedAttachmentCount),
		Routine:   datastore.IsStale,
		Log:       log,
	})
	reconciler.Wake, c.watcher.Wake = c.Wake, c.Wake

	devices.OnReading(c.Wake)
	return c
}

func inTurn(reconcile loop.Reconcile[string], attachments func(node string) int) loop.Reconcile[string] {
	room := semaphore.NewWeighted(attachmentsAtOnce)
	return func(ctx context.Context, node string) (time.Duration, error) {
		if weight := int64(min(attachments(node), attachmentsAtOnce/2)); weight > attachmentsAtOnce/workers {
			if err := room.Acquire(ctx, weight); err != nil {
				return 0, err
			}
			release := sync.OnceFunc(func() { room.Release(weight) })
			defer release()
			// By then the pass starts no more writes, so one that hangs delays no other node.
			defer time.AfterFunc(longestPreflightWait+freshness, release).Stop()
		}
		return reconcile(ctx, node)
	}
}

// Observe follows the API server's reachability and the kubelets' ports until the context ends. It runs on
// standbys too, once the caches are filled, so that a new leader need not start its waits anew.
func (c *Controller) Observe(ctx context.Context) {
	for _, node := range c.store.CachedNodeNames() {
		// The tracker may have asked about it before its pods were listed.
		c.tracker.PodsChanged(node)
	}
	var probing sync.WaitGroup
	defer probing.Wait()
	probing.Go(func() { nodehealth.ProbePorts(ctx, c.tracker, c.Wake) })

	c.warnDisconnectedAt = time.Now().Add(nodehealth.PingGap)
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		c.checkConnection(ctx)
		c.checkWatches()
		c.watcher.WakeIfLimitCrossed()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (c *Controller) checkConnection(ctx context.Context) {
	ping, cancel := context.WithTimeout(ctx, nodehealth.PingGap)
	defer cancel()
	err := c.store.Ping(ping)
	connected := err == nil && c.store.Watching()
	c.connected.Store(connected)
	c.metrics.SetConnected(connected)
	switch {
	case ctx.Err() != nil:
	case connected:
		c.watcher.ConfirmConnection()
	case c.tracker.LoseConnection() || time.Now().After(c.warnDisconnectedAt):
		c.warnDisconnectedAt = time.Now().Add(disconnectedWarningInterval)
		c.log.WithField("cause", cause(err)).Warn("Cannot watch the cluster; no node counts as down meanwhile")
	}
}

// Connected reports whether the API server last answered, with every essential watch working.
func (c *Controller) Connected() bool { return c.connected.Load() }

// IsDown reports whether a Node exists and counts as down under any trigger in use. It works on a standby too.
func (c *Controller) IsDown(node string) bool {
	snapshot, now := c.store.CachedSnapshotAlone(node), c.store.Now()
	if snapshot.Node == nil {
		return false
	}
	snapshot.Seen = c.tracker.Observation(node, now.Local)
	return nodehealth.Judge(&snapshot, c.watcher.trackerSettings(), &types.Clock{Now: now}).Down
}

func cause(pingError error) string {
	if pingError == nil {
		return "a watch is broken"
	}
	return pingError.Error()
}
