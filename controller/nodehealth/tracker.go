package nodehealth

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// PingGap is how long the API server may go unheard before the connection counts as lost, even if the manager itself was stalled.
const PingGap = 5 * time.Second

// Tracker times on the manager's monotonic clock how long each node has been silent or not Ready. For that it trusts no
// timestamp in any object, and counts only the time during which it was connected to the API server.
type Tracker struct {
	settings func() settings.Settings
	occupied func(node string) bool
	facts    func(node string) DownNodeFacts

	mu    sync.Mutex
	nodes map[string]*history
	// unready holds the nodes that are not Ready or are gone, so that counting them is cheap.
	unready map[string]*history
	// suspects holds the nodes whose Lease is overdue or whose port fails, under the trigger heartbeat-lost.
	suspects map[string]*history
	// lastPeerAnswer is the latest time since which one node has both renewed and answered.
	lastPeerAnswer time.Time
	// lastRemoteAnswer is the same for the nodes other than the manager's own.
	lastRemoteAnswer time.Time
	// confirmed is when the API server last answered, or zero while it is disconnected.
	confirmed time.Time
	// restarted is the earliest time from which any wait may count.
	restarted time.Time
	overLimit bool
	// limitCrossed is true if overLimit has changed since OverLimit was called, even if it has changed back.
	limitCrossed bool
}

type history struct {
	// node is nil while there is no such Node.
	node          *cluster.Node
	lease         *cluster.Lease
	heard         time.Time
	leaseGone     time.Time
	notReadySince time.Time
	renewed       bool
	shuttingDown  bool
	outOfService  cluster.TaintObservation
	// foundOff is when a probe last bore out that the machine is off.
	foundOff time.Time
	// facts is nil until it is needed.
	facts *DownNodeFacts
	// renewedAt is like heard, but only for what was surely a renewal.
	renewedAt time.Time
	port      portHistory
	// nodeVersion outlasts the Node, so that a slow read cannot bring it back.
	nodeVersion, leaseVersion string
}

// NewTracker returns a tracker that is not connected yet. occupied says whether pods
// are still bound to a node.
func NewTracker(cfg func() settings.Settings, occupied func(node string) bool, facts func(node string) DownNodeFacts) *Tracker {
	return &Tracker{
		settings: cfg,
		occupied: occupied,
		facts:    facts,
		nodes:    map[string]*history{},
		unready:  map[string]*history{},
		suspects: map[string]*history{},
	}
}

func (t *Tracker) history(name string, now time.Time) *history {
	h := t.nodes[name]
	if h == nil {
		h = &history{heard: now, notReadySince: now}
		t.nodes[name], t.unready[name] = h, h
	}
	return h
}

// seenBefore reports whether a version is no newer than the last. Live reads and watch
// events both feed the tracker, in any order.
func seenBefore(version, last string) bool {
	order, err := resourceversion.CompareResourceVersion(version, last)
	return err == nil && order <= 0
}

// SeeNode notes a Node, or with nil that there is none.
func (t *Tracker) SeeNode(name string, node *cluster.Node, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.history(name, now)
	if node != nil {
		if seenBefore(node.ResourceVersion, h.nodeVersion) {
			return
		}
		if h.node == nil || h.node.UID != node.UID {
			// This is another node, whatever its name.
			*h = history{lease: h.lease, leaseVersion: h.leaseVersion, leaseGone: h.leaseGone, heard: now}
		}
		h.nodeVersion = node.ResourceVersion
	}
	if gainedOffTaint(h.node, node) {
		h.outOfService = dateTaint(h.node, node, h.lease)
	}
	h.node = node
	stillShutDown := h.shuttingDown && !node.IsReady()
	h.shuttingDown = node != nil && (node.ShuttingDown || stillShutDown)
	switch {
	case node.IsReady():
		h.notReadySince, h.renewed = time.Time{}, false
		delete(t.unready, name)
	case h.notReadySince.IsZero():
		h.notReadySince = now
		t.unready[name] = h
	}
}

func (t *Tracker) factsOf(name string, h *history) DownNodeFacts {
	if h.facts == nil {
		h.facts = new(t.facts(name))
	}
	return *h.facts
}

// SeeNoLease notes that a node's Lease is missing.
func (t *Tracker) SeeNoLease(node string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.nodes[node]; h != nil && h.lease != nil && h.leaseGone.IsZero() {
		h.leaseGone = now
	}
}

// SeeLease notes a node's Lease, unless that is nil.
func (t *Tracker) SeeLease(lease *cluster.Lease, now time.Time) {
	if lease == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.history(lease.Name, now)
	if seenBefore(lease.ResourceVersion, h.leaseVersion) {
		return
	}
	last := h.lease
	h.lease, h.leaseVersion, h.leaseGone = lease, lease.ResourceVersion, time.Time{}
	switch {
	case last == nil:
		// The first version seen may or may not be a renewal, so it only starts the clock.
		h.heard = now
	case !lease.Renewed.Equal(last.Renewed):
		h.heard, h.renewed = now, !h.notReadySince.IsZero()
		h.renewedAt = now
		h.port.renewal(now)
		delete(t.suspects, lease.Name)
	}
}

// ConfirmConnection notes that the API server answered, and reports whether that restarts the waits.
func (t *Tracker) ConfirmConnection(now time.Time) (regained bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if regained = t.disconnected(now); regained {
		t.restarted = now
		// etcd may have been restored meanwhile, and then its versions start lower.
		for _, h := range t.nodes {
			h.nodeVersion, h.leaseVersion = "", ""
		}
	}
	t.confirmed = now
	return regained
}

// LoseConnection notes that the API server did not answer, and reports whether that is news.
func (t *Tracker) LoseConnection() (lost bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lost = !t.confirmed.IsZero()
	t.confirmed = time.Time{}
	return lost
}

func (t *Tracker) disconnected(now time.Time) bool {
	return t.confirmed.IsZero() || now.Sub(t.confirmed) > PingGap
}

// OverLimit reports whether too many nodes are down, and whether that has changed since the last call.
func (t *Tracker) OverLimit(now time.Time) (on, moved bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodeCount(now)
	moved, t.limitCrossed = t.limitCrossed, false
	return t.overLimit, moved
}

// DownNodes returns how many nodes count as down, and how many max-down-nodes allows.
func (t *Tracker) DownNodes(now time.Time) (down, limit int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	down, all := t.nodeCount(now)
	return down, t.settings().MaxDownNodes.Of(all)
}

// nodeCount counts the nodes, and restarts the waits when the count is within max-down-nodes again: nodes come
// back one by one, and the last must not look like a lone failure.
func (t *Tracker) nodeCount(now time.Time) (down, all int) {
	cfg := t.settings()
	all = len(t.nodes)
	var losses []Loss
	lost := func(name string, h *history) {
		losses = append(losses, Loss{Since: LostSince(h.lease, h.heard), DownNodeFacts: t.factsOf(name, h), Node: h.node})
	}
	for name, h := range t.unreadyOrSuspected {
		switch silence, timeout := now.Sub(h.heard), HeartbeatTimeout(h.lease, cfg); {
		case h.node != nil:
			if suspected := h.node.IsReady(); suspected || CountsAsDown(h.node.Ready, silence, timeout) {
				lost(name, h)
			}
		case t.occupied(name):
			lost(name, h)
		default:
			// An empty node that was deleted has left the cluster.
			all--
			if now.Sub(h.notReadySince) > cfg.NodeDownDelay+timeout+forgetAfter {
				delete(t.nodes, name)
				delete(t.unready, name)
			}
		}
	}
	counted := Count(losses, all, cfg, now)
	down, all = counted.Down, counted.All
	overLimit := down > cfg.MaxDownNodes.Of(all)
	if t.overLimit && !overLimit {
		t.restarted = now
	}
	t.overLimit, t.limitCrossed = overLimit, t.limitCrossed || overLimit != t.overLimit
	return down, all
}

// stoppedNodes counts, however long ago that was, the others that unmoor has stopped and that are not back.
func (t *Tracker) stoppedNodes(except string) (count int) {
	for name, h := range t.unreadyOrSuspected {
		if name != except && h.node != nil && t.factsOf(name, h).Stopped {
			count++
		}
	}
	return count
}

// unreadyOrSuspected yields each such node once.
func (t *Tracker) unreadyOrSuspected(yield func(string, *history) bool) {
	for name, h := range t.unready {
		if !yield(name, h) {
			return
		}
	}
	for name, h := range t.suspects {
		if h.node.IsReady() && !yield(name, h) {
			return
		}
	}
}

// forgetAfter bounds what is kept of deleted nodes. Should one still matter, its waits start again.
const forgetAfter = time.Hour

// Observation returns what has been seen of a node.
func (t *Tracker) Observation(name string, now time.Time) cluster.Observation {
	t.mu.Lock()
	defer t.mu.Unlock()
	var seen cluster.Observation
	h := t.history(name, now)
	seen.DownNodes, seen.AllNodes = t.nodeCount(now)
	from := t.restarted
	if t.disconnected(now) {
		from = now
	}
	seen.SilentSince, seen.LastRenewal, seen.LeaseGoneSince = latest(h.heard, from), h.renewedAt, h.leaseGone
	seen.LastLease = h.lease
	if !h.notReadySince.IsZero() {
		seen.NotReadySince = latest(h.notReadySince, from)
	}
	seen.RenewedWhileNotReady = h.renewed && h.heard.After(t.restarted)
	seen.Port, seen.PortAnswers = t.portObservation(h, now), h.port.failingSince.IsZero() && now.Sub(h.port.lastAnswer) < PortEvidenceAge
	seen.PortWentSilent = h.port.wentSilent.After(h.heard)
	seen.MayAnswer = t.disconnected(now) || !h.port.silent(now) || !t.othersAnswer(&h.port)
	seen.ShutdownAnnounced, seen.StoppedNodes = h.shuttingDown, t.stoppedNodes(name)
	seen.OutOfService, seen.Suspects = h.outOfService, slices.Collect(maps.Keys(t.suspects))
	return seen
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Suspected reports whether the node is under suspicion or has been said to be off since it was last heard, though it may still be Ready.
func (t *Tracker) Suspected(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.nodes[node]
	saidOff := h != nil && h.lease != nil && !h.outOfService.NotBefore.IsZero() && !h.outOfService.NotBefore.Before(h.lease.Written)
	return t.suspects[node] != nil || saidOff
}
