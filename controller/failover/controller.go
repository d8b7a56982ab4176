// Package failover is the loop that carries out the decisions of package plan, one node at a time.
package failover

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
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

// Controller wakes a Reconciler for every change that could alter a decision.
type Controller struct {
	*loop.Loop[string]
	store   *datastore.Store
	cfg     *settings.Cached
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
	c.cfg = settings.Watch(store, func(_, _ *settings.Settings) {
		for _, node := range store.CachedNodeNames() {
			c.tracker.PodsChanged(node)
			c.wakeIfConcerned(node)
		}
	})
	c.tracker = nodehealth.NewTracker(c.trackerSettings, store.CachedHasLivePods, func(node string) nodehealth.DownNodeFacts {
		facts := plan.FactsOf(store.CachedPodsOn(node), store.CachedOpenRecord(node), c.cfg.Get())
		facts.HasDevice, facts.HasWatchdog = len(store.CachedDevicesOf(node)) > 0, store.CachedWatchdog(node) != nil
		facts.RunsManager = node == store.CachedNodeOfHost(hostName())
		return facts
	})
	reconciler := &Reconciler{
		Cluster:        withDevices{store, devices},
		Tracker:        c.tracker,
		CachedSettings: c.cfg.Get,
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
	reconciler.Wake = c.Wake

	store.OnNodeChange(func(change cache.Change[cluster.Node]) {
		name := change.Either().Name
		if change.New == nil {
			// A deleted object carries the deletion's version, which outranks any read still on its way.
			c.tracker.SeeNode(name, change.Old, time.Now())
		}
		c.tracker.SeeNode(name, change.New, time.Now())
		c.wakeIfUnhealthy(name)
		// While the caches fill, nodes that have not been listed yet would count as gone.
		if !change.Initial {
			c.wakeIfLimitCrossed()
		}
	})
	store.OnLeaseChange(func(change cache.Change[cluster.Lease]) {
		c.tracker.SeeLease(change.New, time.Now())
		if change.New == nil {
			c.tracker.SeeNoLease(change.Old.Name, time.Now())
		}
		// A node that has not been listed yet would count as gone. Observe wakes all that are concerned.
		if !change.Initial {
			c.wakeIfUnhealthy(change.Either().Name)
		}
	})
	store.OnSnapshotChange(func(node string) {
		c.tracker.PodsChanged(node)
		c.wakeIfUnhealthy(node)
	})
	devices.OnReading(c.Wake)
	store.OnRecordChange(func(node string) {
		c.tracker.PodsChanged(node)
		c.Wake(node)
	})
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
			defer time.AfterFunc(freshness, release).Stop()
		}
		return reconcile(ctx, node)
	}
}

// trackerSettings returns the settings with the trigger heartbeat-lost if any allowed Namespace uses it, so that ports are probed.
func (c *Controller) trackerSettings() settings.Settings {
	cfg := c.cfg.Get()
	if cfg.Trigger != settings.HeartbeatLost {
		cfg.Trigger = selection.TriggerToWatchFor(c.store.CachedEarlyNamespaces(), cfg)
	}
	return cfg
}

// unhealthyOrMarked is false for a node that is Ready, is not suspected and has none of our marks, and so needs no decision.
func (c *Controller) unhealthyOrMarked(node string, marks datastore.NodeMarks) bool {
	return !marks.Node.IsReady() || marks.Marked || c.tracker.Suspected(node)
}

func (c *Controller) wakeIfUnhealthy(node string) {
	if c.unhealthyOrMarked(node, c.store.CachedNodeMarks(node)) {
		c.Wake(node)
	}
}

// wakeIfConcerned also wakes a healthy node that has a record to expire.
func (c *Controller) wakeIfConcerned(node string) {
	if marks := c.store.CachedNodeMarks(node); c.unhealthyOrMarked(node, marks) || marks.AnyRecord {
		c.Wake(node)
	}
}

func (c *Controller) wakeAll() {
	for _, node := range c.store.CachedNodeNames() {
		c.wakeIfConcerned(node)
	}
}

func (c *Controller) wakeIfLimitCrossed() {
	on, moved := c.tracker.OverLimit(time.Now())
	if !moved {
		return
	}
	if on {
		c.log.Warnf("More nodes are down than %s allows; nothing new starts", settings.NameMaxDownNodes)
	} else {
		c.log.Infof("The number of down nodes is within %s again; all waits start anew", settings.NameMaxDownNodes)
	}
	c.wakeAll()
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
		c.wakeIfLimitCrossed()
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
		if c.tracker.ConfirmConnection(time.Now()) {
			c.log.Info("Connected to the API server; all waits count from now")
			c.wakeAll()
		}
	case c.tracker.LoseConnection() || time.Now().After(c.warnDisconnectedAt):
		c.warnDisconnectedAt = time.Now().Add(disconnectedWarningInterval)
		c.log.WithField("cause", cause(err)).Warn("Cannot watch the cluster; no node counts as down meanwhile")
	}
}

// Connected reports whether the API server last answered, with every essential watch working.
func (c *Controller) Connected() bool { return c.connected.Load() }

// IsDown reports whether a Node exists and counts as down under any trigger in use. It works on a standby too.
func (c *Controller) IsDown(node string) bool {
	snapshot, now := c.store.CachedSnapshot(node), c.store.Now()
	if snapshot.Node == nil {
		return false
	}
	snapshot.Seen = c.tracker.Observation(node, now.Local)
	return nodehealth.Judge(&snapshot, c.trackerSettings(), &types.Clock{Now: now}).Down
}

func cause(pingError error) string {
	if pingError == nil {
		return "a watch is broken"
	}
	return pingError.Error()
}
