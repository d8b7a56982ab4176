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
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache/cachetest"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	pingPeriod = time.Second
	// probePeriod is the pause between two probes of one port. The real loop looks more often only to spread them.
	probePeriod  = 500 * time.Millisecond
	probeTimeout = time.Second
	leaderLease  = 10 * time.Second
)

// manager is one life of one manager process: the real Builder, Watcher and Reconciler, over the model's watches.
// A node is reconciled when the Watcher wakes it, at the deadline that its last pass returned, and after an error. Nothing polls.
type manager struct {
	process
	*snapshot.Builder
	slot          int
	startedAt     time.Duration
	watcher       *failover.Watcher
	cachedConfigs *cachetest.Lister[config]
	cachedDevices *cachetest.Lister[v1alpha1.FenceDevice]
	// firstLists announce what each watch has at the start.
	firstLists []func()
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

var quiet = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}

func (w *world) startManager(slot int) {
	if w.apiAway() {
		w.after(w.apiAwayUntil-w.now, func() { w.startManager(slot) })
		return
	}
	m := &manager{process: process{world: w}, slot: slot, startedAt: w.now, queue: map[string]*work{}, lines: map[string]*line{}}
	w.managers[slot] = m
	m.Builder, m.cachedConfigs = snapshot.NewBuilder(m.newListers(), store{m}), watched(m, w.configs)
	m.watcher = &failover.Watcher{Snapshots: m.Builder, Wake: m.wake, Now: m.wall, OwnNode: store{m}.OwnNode, Log: quiet}
	m.watcher.Watch(store{m})
	reconciler := &failover.Reconciler{
		Cluster: store{m}, Tracker: m.watcher.Tracker, CachedSettings: m.watcher.Settings, Log: quiet,
		Dial: func(_ context.Context, addresses []netip.AddrPort) nodehealth.Answer { return m.answerAt(addresses[0]) },
		Emit: func(datastore.Event) {}, Count: func(telemetry.Failover) {},
	}
	for _, name := range w.names {
		m.queue[name], m.lines[name] = m.newWork(name, reconciler.Reconcile), &line{}
	}
	if w.equipment == watchdogs {
		m.startSpecLoop()
	}
	for _, announce := range m.firstLists {
		announce()
	}
	m.regularly(pingPeriod, m.checkConnection)
	m.regularly(probePeriod, m.probePorts)
}

func (m *manager) wake(node string) { m.queue[node].wake() }

// newWork gives a node its place in the queue of one of the manager's loops.
func (m *manager) newWork(node string, reconcile func(context.Context, string) (time.Duration, error)) *work {
	item := &work{process: &m.process, active: &m.leading}
	item.start = func() {
		p := &pass{node: node, work: item}
		m.resume(p, func() {
			go func() {
				p.next, p.err = reconcile(context.WithValue(context.Background(), passKey{}, p), node)
				p.over = true
			}()
		})
	}
	return item
}

func (m *manager) checkConnection() bool {
	if m.now < m.cutOffUntil {
		m.watcher.Tracker.LoseConnection()
	} else {
		m.watcher.ConfirmConnection()
	}
	m.watcher.WakeIfLimitCrossed()
	return true
}

// probePorts stops for good under another trigger and with no fence, since no schedule changes to either.
func (m *manager) probePorts() bool {
	probes := m.watcher.Tracker.DueProbes(m.wall())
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
			affected := m.watcher.Tracker.SeeProbe(probe, answer, m.wall())
			slices.Sort(affected)
			for _, node := range affected {
				m.wake(node)
			}
		})
	}
	return m.watcher.Settings().Trigger == settings.HeartbeatLost || m.equipment != nothing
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
