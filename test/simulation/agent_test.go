package simulation

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/controller/selffence"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// stopGrace is how long the kubelet waits for an agent that it has stopped.
const stopGrace = 30 * time.Second

var (
	errKilled    = errors.New("the process has ended")
	errForbidden = apierrors.NewForbidden(schema.GroupResource{Resource: "object"}, "", errors.New("its role is gone"))
)

// agent is one run of the real selffence.Agent, wired to the model as RunWatchdog wires it to a machine.
type agent struct {
	process
	host *host
	real *selffence.Agent
	work *work
	// The real agent has two watches, which lag independently.
	own, revocations *watch[v1alpha1.NodeWatchdog]
	// offline is true while it has no API server to watch.
	offline bool

	// A pass is a coroutine. It yields how long it waits, and abort makes each wait fail.
	yield func(time.Duration) bool
	abort func()

	stopped, failedWhileStopping bool
	// missesVoterUntil is how long it may act on a voter's word that it is leaving.
	missesVoterUntil time.Duration
	// A proxy answers its reads with 404 until unservedUntil, and has since unservedSince, by its own clock.
	unservedUntil, unservedSince time.Duration
	// afterwards is called when it ends after a stop.
	afterwards func()
}

// superviseAgent is the kubelet's part. An agent cannot start without the API server.
func (h *host) superviseAgent() {
	if h.agent != nil || !h.machine.connected() || !h.reachesAPI() || h.now < h.agentDue || h.uninstalled {
		return
	}
	m, active := h.machine, true
	a := &agent{process: process{world: h.world}, host: h, abort: func() {}}
	a.work = &work{process: &a.process, active: &active, start: a.reconcile}
	a.own = newWatch(&a.process, h.watchdogs, func(before, after *v1alpha1.NodeWatchdog) {
		if before != nil && before.Name == m.name || after != nil && after.Name == m.name {
			a.work.wake()
		}
	})
	a.revocations = newWatch(&a.process, h.watchdogs, func(_, _ *v1alpha1.NodeWatchdog) {})
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], h.Uint64())
	var err error
	a.real, err = selffence.New(selffence.Config{
		Node: m.name, BootID: m.bootID(), Address: h.address, Cluster: a, Device: a, Machine: h, AllowUntested: true,
		Send: a.transmit, Uptime: h.uptime, Now: h.wall, Random: rand.NewChaCha8(seed), Wake: a.work.wake, Log: quiet,
	})
	if err != nil {
		panic(err)
	}
	h.note("agent %s starts", m.name)
	h.agent = a
	a.work.wake()
	a.regularly(selffence.TickInterval, a.tick)
}

func (h *host) reachesAPI() bool {
	m := h.machine
	return (m.connected() || m.condition == kubeletDown) && !m.retired && !h.apiAway()
}

func (a *agent) tick() bool {
	a.keepWatching()
	if a.real.Tick(); a.real.Done() {
		a.exit()
	}
	return !a.dead
}

// keepWatching loses the watches with the API server. A client comes back after a back-off.
func (a *agent) keepWatching() {
	switch reaches := a.host.reachesAPI() && !a.forbidden; {
	case !reaches && !a.offline:
		a.offline = true
		a.own.drop()
		a.revocations.drop()
	case reaches && a.offline:
		a.offline = false
		for _, f := range a.feeds {
			a.later(a.spell(30*time.Second), func() {
				if !a.offline {
					f.relist()
				}
			})
		}
	}
}

// stop is the kubelet's SIGTERM.
func (a *agent) stop(afterwards func()) {
	if a.stopped {
		return
	}
	a.note("agent %s is stopped", a.host.machine.name)
	a.stopped, a.afterwards = true, afterwards
	a.host.mayRelease()
	a.later(0, a.real.Stop)
	a.after(stopGrace, a.exit)
}

// exit takes the feeder with it. The next agent comes after a moment.
func (a *agent) exit() {
	if a.dead {
		return
	}
	h := a.host
	h.note("agent %s ends", h.machine.name)
	h.machine.endAgent()
	if h.feeder != nil {
		h.feeder.exit()
	}
	if h.held {
		h.closeDevice()
	}
	h.agentDue = h.now + h.between(0, pick(&h.clock, time.Second, 8*time.Second))
	if a.afterwards != nil {
		a.afterwards()
	}
}

func (m *machine) endAgent() {
	if m.host != nil && m.host.agent != nil {
		a := m.host.agent
		m.host.agent = nil
		a.end()
		a.abort()
	}
}

func (a *agent) reconcile() {
	var again time.Duration
	var err error
	var next func() (time.Duration, bool)
	next, a.abort = iter.Pull(func(yield func(time.Duration) bool) {
		a.yield = yield
		again, err = a.real.Reconcile(context.Background())
	})
	var resume func()
	resume = func() {
		if wait, waiting := next(); waiting {
			a.later(wait, resume)
		} else {
			a.failedWhileStopping = a.failedWhileStopping || a.stopped && err != nil
			a.work.finish(a.host.lasts(again), err)
		}
	}
	resume()
}

// pause lets the world move on, and reports whether the process still runs.
func (a *agent) pause(wait time.Duration) bool { return !a.dead && a.yield(wait) }

// call makes a request. One that gets no answer in time may land all the same.
func (a *agent) call(ctx context.Context, write bool, serve func() error) error {
	deadline, _ := ctx.Deadline()
	timeout := a.host.lasts(time.Until(deadline))
	there, back := a.latency(), a.latency()
	answer := context.DeadlineExceeded
	switch {
	case a.dead:
		return errKilled
	case !a.host.reachesAPI():
		// A connection is refused, or hangs.
		there = pick(&a.clock, there, timeout)
	case a.forbidden:
		answer = errForbidden
		a.host.mayRelease()
	case a.strikes(throttled, 5):
		answer = errThrottled
	default:
		if write && a.faults[timedOutWrite] && a.strikes(lateStatusWrite, 15) {
			there, back = a.between(0, pick(&a.clock, 10*time.Millisecond, 10*time.Second)), timeout
		}
		a.after(there, func() { answer = serve() })
		if write && a.strikes(ambush, 5) {
			a.after(a.spell(there+back+time.Microsecond), func() { a.disturb(a.host.machine.name) })
		}
	}
	if !a.pause(min(there+back, timeout)) {
		return errKilled
	}
	if there+back > timeout {
		return context.DeadlineExceeded
	}
	return answer
}

// LiveWatchdog implements selffence.Cluster.
func (a *agent) LiveWatchdog(ctx context.Context, node string) (*v1alpha1.NodeWatchdog, error) {
	var found *v1alpha1.NodeWatchdog
	if err := a.call(ctx, false, func() error { found = a.watchdogs.get(node); return nil }); err != nil {
		return nil, err
	}
	if a.strikes(plainNotFound, 2) {
		a.unservedUntil = a.now + a.spell(pick(&a.clock, time.Second, 10*time.Second))
	}
	if a.now >= a.unservedUntil {
		a.unservedSince = 0
		return found, nil
	}
	if a.unservedSince = cmp.Or(a.unservedSince, a.host.uptime()); a.host.uptime()-a.unservedSince >= 3*time.Second {
		a.host.mayRelease()
	}
	return a.wire.readThroughProxy(node)
}

// SaveWatchdogStatus implements selffence.Cluster.
func (a *agent) SaveWatchdogStatus(ctx context.Context, w *v1alpha1.NodeWatchdog) (*v1alpha1.NodeWatchdog, error) {
	a.noteArming(a.host, w.Status.Lease)
	sent, err := a.wire.send(func(to *datastore.Client) error {
		return errorOf(to.SaveWatchdogStatus(ctx, &v1alpha1.NodeWatchdog{ObjectMeta: w.ObjectMeta}))
	})
	if err != nil {
		return nil, err
	}
	var saved *v1alpha1.NodeWatchdog
	save := func() error {
		switch saved = a.watchdogs.get(w.Name); {
		case saved == nil:
			return errNotFound
		case !sent.metBy(versionOf(saved.ObjectMeta)):
			return errConflict
		case !equality.Semantic.DeepEqual(saved.Status, w.Status):
			// The API server keeps the version when a write changes nothing.
			a.checkStaysArmed(saved, w.Status.Lease)
			saved = a.watchdogs.update(saved, func(stored *v1alpha1.NodeWatchdog) { stored.Status = w.Status })
			a.note("agent %s: %s", w.Name, watchdogSummary{saved})
		}
		return nil
	}
	if err := a.call(ctx, true, save); err != nil {
		return nil, err
	}
	if w.Status.Lease == nil {
		a.host.staleWrite = save
	}
	return saved, nil
}

// CachedRevocations implements selffence.Cluster.
func (a *agent) CachedRevocations() []*v1alpha1.NodeWatchdog {
	return a.revocations.where(func(w *v1alpha1.NodeWatchdog) bool { return w.Spec.Revocation != nil })
}
