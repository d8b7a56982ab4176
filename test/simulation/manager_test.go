package simulation

import (
	"context"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/unmoor-io/unmoor/controller/failover"
	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	pingPeriod = time.Second
	// probePeriod is the pause between two probes of one port. The real loop looks more often only to spread them.
	probePeriod  = 500 * time.Millisecond
	probeTimeout = time.Second
	leaderLease  = 10 * time.Second
)

// manager is one life of one manager process: the real Reconciler and Tracker, wired to
// the model's watches as failover.New wires them to the datastore.
type manager struct {
	process
	slot       int
	tracker    *nodehealth.Tracker
	reconciler *failover.Reconciler
	cache      caches
	settings   settings.Settings
	queue      map[string]*work
	lines      map[string]*line
	// specs is the queue of the loop that writes the NodeWatchdogs. It is nil in a schedule without them.
	specs map[string]*work
	// waiting holds the requests that have had no answer.
	waiting []*request

	leading bool
	// A manager that is cut off reaches nothing.
	cutOffUntil time.Duration
}

type caches struct {
	nodes       *watch[cluster.Node]
	leases      *watch[cluster.Lease]
	pods        *watch[cluster.Pod]
	attachments *watch[cluster.Attachment]
	fences      *watch[cluster.NetworkFence]
	records     *watch[v1alpha1.NodeFailover]
	watchdogs   *watch[v1alpha1.NodeWatchdog]
}

var quiet = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}

func (w *world) startManager(slot int) {
	if w.apiAway() {
		w.after(w.apiAwayUntil-w.now, func() { w.startManager(slot) })
		return
	}
	m := &manager{
		process: process{world: w}, slot: slot, settings: settings.Load(w.config().stored()),
		queue: map[string]*work{}, lines: map[string]*line{},
	}
	w.managers[slot] = m
	current := func() settings.Settings { return m.settings }
	m.tracker = nodehealth.NewTracker(current, func(node string) bool {
		return slices.ContainsFunc(m.cache.pods.all, func(p *cluster.Pod) bool { return p.Node == node && p.Live() })
	}, func(node string) nodehealth.DownNodeFacts {
		cached := cluster.Snapshot{Records: recordsOf(node, m.cache.records.table)}
		facts := plan.FactsOf(m.podsOn(node, m.cache.pods.table), cached.OpenRecord(), m.settings)
		facts.HasDevice, facts.HasWatchdog = m.deviceOf(node) != nil, m.cachedWatchdog(node) != nil
		return facts
	})
	m.reconciler = &failover.Reconciler{
		Cluster: store{m}, Tracker: m.tracker, CachedSettings: current, Log: quiet,
		Dial: func(_ context.Context, addresses []netip.AddrPort) nodehealth.Answer { return m.answerAt(addresses[0]) },
		Emit: func(datastore.Event) {}, Count: func(telemetry.Failover) {},
	}
	for _, name := range w.names {
		m.queue[name], m.lines[name] = m.newWork(name, m.reconciler.Reconcile), &line{}
	}
	m.startWatches()
	if w.equipment == watchdogs {
		m.startSpecLoop()
	}
	m.regularly(pingPeriod, m.checkConnection)
	m.regularly(probePeriod, m.probePorts)
}

func (m *manager) checkConnection() bool {
	if m.now < m.cutOffUntil {
		m.tracker.LoseConnection()
	} else if m.tracker.ConfirmConnection(m.wall()) {
		m.wakeAll()
	}
	m.wakeIfBrakeMoved()
	return true
}

// probePorts stops for good under another trigger and with no fence, since no schedule changes to either.
func (m *manager) probePorts() bool {
	probes := m.tracker.DueProbes(m.wall())
	slices.SortFunc(probes, func(a, b nodehealth.Probe) int { return strings.Compare(a.Node, b.Node) })
	for _, probe := range probes {
		answer, took := m.answerAt(probe.Address), time.Millisecond
		if answer == nodehealth.NoAnswer {
			took = probeTimeout
		}
		m.later(took, func() {
			if answer == nodehealth.NoAnswer {
				answer = nodehealth.Classify(context.DeadlineExceeded, m.wall().Sub(probe.Started))
			}
			affected := m.tracker.SeeProbe(probe, answer, m.wall())
			slices.Sort(affected)
			for _, node := range affected {
				m.wake(node)
			}
		})
	}
	return m.settings.Trigger == settings.HeartbeatLost || m.equipment != nothing
}

func (m *manager) answerAt(address netip.AddrPort) nodehealth.Answer {
	target := m.machines[slices.IndexFunc(m.machines, func(t *machine) bool { return t.address == address.Addr() })]
	switch {
	case m.now < m.cutOffUntil || target.condition == off || target.condition == partitioned:
		return nodehealth.NoAnswer
	case target.condition == kubeletDown:
		return nodehealth.Refused
	default:
		return nodehealth.Connected
	}
}

func (m *manager) lead() {
	m.note("manager %d leads", m.slot)
	m.leading = true
	for _, node := range m.names {
		m.queue[node].dispatch()
	}
	for _, key := range slices.Sorted(maps.Keys(m.specs)) {
		m.specs[key].dispatch()
	}
}

// die ends the process. Writes that it has sent may still land.
func (m *manager) die() {
	m.leading = false
	m.end()
	for len(m.waiting) > 0 {
		m.answer(m.waiting[0], context.Canceled)
	}
}

func (m *manager) crash() {
	m.note("manager %d crashes", m.slot)
	m.die()
	m.after(m.between(time.Second, leaderLease), func() { m.startManager(m.slot) })
	m.after(leaderLease, m.elect)
}

// elect makes a manager the leader if there is none.
func (w *world) elect() {
	if m := pick(&w.clock, w.managers[:]...); m.dead {
		w.after(time.Second, w.elect)
	} else if !w.managers[0].leading && !w.managers[1].leading {
		m.lead()
	}
}
