package failover

import (
	"time"

	"github.com/sirupsen/logrus"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Watcher tells the Tracker of the cluster's changes, and wakes each node whose decision they could alter.
type Watcher struct {
	Snapshots *snapshot.Builder
	Wake      func(node string)
	Now       func() time.Time
	// OwnNode is the node that this manager runs on.
	OwnNode func() string
	Log     logrus.FieldLogger

	// Watch sets these.
	Tracker  *nodehealth.Tracker
	Settings func() settings.Settings
}

// Watch must be called before the Listers and the stored settings are filled.
func (w *Watcher) Watch(stored settings.Source) {
	w.Settings = settings.Watch(stored, func(_, _ *settings.Settings) { w.reconsiderAll() }).Get
	w.Tracker = nodehealth.NewTracker(w.trackerSettings, w.Snapshots.CachedHasLivePods, w.factsOf)
	w.Snapshots.Nodes.OnChange(func(change cache.Change[cluster.Node]) {
		name := change.Either().Name
		if change.New == nil {
			// A deleted object carries the deletion's version, which outranks any read still on its way.
			w.Tracker.SeeNode(name, change.Old, w.Now())
		}
		w.Tracker.SeeNode(name, change.New, w.Now())
		w.wakeIfUnhealthy(name)
		// While the caches fill, nodes that have not been listed yet would count as gone.
		if !change.Initial {
			w.WakeIfLimitCrossed()
		}
	})
	w.Snapshots.Leases.OnChange(func(change cache.Change[cluster.Lease]) {
		w.Tracker.SeeLease(change.New, w.Now())
		if change.New == nil {
			w.Tracker.SeeNoLease(change.Old.Name, w.Now())
		}
		// A node that has not been listed yet would count as gone. Observe wakes all that are concerned.
		if !change.Initial {
			w.wakeIfUnhealthy(change.Either().Name)
		}
	})
	w.Snapshots.OnSnapshotChange(func(node string) {
		w.Tracker.PodsChanged(node)
		w.wakeIfUnhealthy(node)
	})
	w.Snapshots.OnRecordChange(func(node string) {
		w.Tracker.PodsChanged(node)
		w.Wake(node)
	})
}

func (w *Watcher) factsOf(node string) nodehealth.DownNodeFacts {
	facts := plan.FactsOf(w.Snapshots.CachedPodsOn(node), w.Snapshots.CachedOpenRecord(node), w.Settings())
	facts.HasDevice, facts.HasWatchdog = len(w.Snapshots.CachedDevicesOf(node)) > 0, w.Snapshots.CachedWatchdog(node) != nil
	facts.RunsManager = node == w.OwnNode()
	return facts
}

// reconsiderAll is for a change that may alter which pods are selected.
func (w *Watcher) reconsiderAll() {
	for _, node := range w.Snapshots.CachedNodeNames() {
		w.Tracker.PodsChanged(node)
		w.wakeIfConcerned(node)
	}
}

// ConfirmConnection is called each time that the API server has answered, with every essential watch working.
func (w *Watcher) ConfirmConnection() {
	if w.Tracker.ConfirmConnection(w.Now()) {
		w.Log.Info("Connected to the API server; all waits count from now")
		w.wakeAll()
	}
}

// trackerSettings returns the settings with the trigger heartbeat-lost if any allowed Namespace uses it, so that ports are probed.
func (w *Watcher) trackerSettings() settings.Settings {
	cfg := w.Settings()
	if cfg.Trigger != settings.HeartbeatLost {
		cfg.Trigger = selection.TriggerToWatchFor(w.Snapshots.CachedEarlyNamespaces(), cfg)
	}
	return cfg
}

// unhealthyOrMarked is false for a node that is Ready, is not suspected and has none of our marks, and so needs no decision.
func (w *Watcher) unhealthyOrMarked(node string, marks snapshot.NodeMarks) bool {
	return !marks.Node.IsReady() || marks.Marked || w.Tracker.Suspected(node)
}

func (w *Watcher) wakeIfUnhealthy(node string) {
	if w.unhealthyOrMarked(node, w.Snapshots.CachedNodeMarks(node)) {
		w.Wake(node)
	}
}

// wakeIfConcerned also wakes a healthy node that has a record to expire.
func (w *Watcher) wakeIfConcerned(node string) {
	if marks := w.Snapshots.CachedNodeMarks(node); w.unhealthyOrMarked(node, marks) || marks.AnyRecord {
		w.Wake(node)
	}
}

func (w *Watcher) wakeAll() {
	for _, node := range w.Snapshots.CachedNodeNames() {
		w.wakeIfConcerned(node)
	}
}

// WakeIfLimitCrossed must also be called from time to time, since time alone can make a node count as down.
func (w *Watcher) WakeIfLimitCrossed() {
	on, moved := w.Tracker.OverLimit(w.Now())
	if !moved {
		return
	}
	if on {
		w.Log.Warnf("More nodes are down than %s allows; nothing new starts", settings.NameMaxDownNodes)
	} else {
		w.Log.Infof("The number of down nodes is within %s again; all waits start anew", settings.NameMaxDownNodes)
	}
	w.wakeAll()
}
