package simulation

import (
	"time"

	"github.com/unmoor-io/unmoor/controller/selffence"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has the faults that only the schedules with watchdogs have.

// selfFencing is the world's state in those schedules.
type selfFencing struct {
	hostAt  map[string]*host
	armings map[v1alpha1.PublicKey]*arming
	// A link that is down loses packets, and one that is slow holds them.
	linkDownUntil, linkSlowUntil map[link]time.Duration
	// gentle is true of a schedule with routine work in place of the storm.
	gentle bool
	// noSlack gives the first machine the slowest clock, kernel and watchdog that the proof allows for, and the others the fastest clocks.
	noSlack bool
	// mended is true once no partition is left for a machine to boot into.
	mended bool
	// forbidden is true once the agents' permissions are gone.
	uninstalled, forbidden bool
}

func (w *world) prepareWatchdogs() {
	w.selfFencing = selfFencing{
		hostAt: map[string]*host{}, armings: map[v1alpha1.PublicKey]*arming{},
		linkDownUntil: map[link]time.Duration{}, linkSlowUntil: map[link]time.Duration{}, gentle: w.chance(20), noSlack: w.chance(50),
	}
	for kind := lostPacket; kind < busyDevice && !w.gentle; kind++ {
		w.faults[kind] = w.chance(50)
	}
	w.configure(func(c *config) {
		w.chooseSelfFenceTimeout(c)
		if w.chance(60) {
			// Only so is a lease revoked before a node that is cut off has reset itself, which is when the voters' wait matters.
			c.trigger, c.policy, c.maxDown = settings.HeartbeatLost, settings.DeleteBoth, 2
		}
	})
}

func (w *world) chooseSelfFenceTimeout(c *config) {
	c.selfFence = pick(&w.clock, 15*time.Second, 15*time.Second, 5*time.Second, 8*time.Second)
}

// varyFirstFailure may make it one of those that matter to a watchdog.
func (w *world) varyFirstFailure() {
	switch m, h := w.machines[0], w.machines[0].host; {
	case m.condition == off && w.chance(25):
		w.failAgainUnarmed(m)
	case m.condition != partitioned:
	case w.strikes(cutTogether, 60):
		w.cutOffTogether(m, pick(&w.clock, w.machines[1:]...))
		w.after(30*time.Second, func() { w.countIf(keptAliveTogether, h.isCut(together) && h.held && h.running != nil) })
	case w.chance(40):
		// It lives on its grants up to the revocation, so the voters' wait has no time to spare.
		h.cut = apiOnly
		if w.strikes(latePacket, 70) {
			h.lag = w.between(0, 6*time.Second)
		}
	case w.chance(75):
		w.stallBeforeCut(h)
	}
}

// stallBeforeCut has a partition begin as a stall of the links to the machine, which deliver what they hold after the cut.
// Late grants alone can make no proof false, since the voters list no lease whose holder they still hear.
func (w *world) stallBeforeCut(h *host) {
	// A grant that is held for longer than the timeout finds the feeder dead.
	timeout := w.config().selfFence
	cut, length := h.cut, w.between(timeout/2, timeout)
	w.note("the links to it stall for %s", length)
	for _, m := range w.machines {
		if m.host != h {
			w.linkSlowUntil[link{m.host, h}] = w.now + length
		}
	}
	// It asks its voters about once a second, so this leaves a round of grants on their way.
	h.cut = apiOnly
	w.after(time.Second+selffence.TickInterval, func() {
		if h.isCut(apiOnly) {
			h.cut = cut
		}
	})
}

// failAgainUnarmed boots the machine without its agent, and cuts it off once its pods run. The status still has the last boot's lease.
func (w *world) failAgainUnarmed(m *machine) {
	w.recover(m)
	m.host.agentDue = w.stormEnds
	w.after(w.between(statusPeriod, 2*statusPeriod), func() {
		if m.connected() && !m.retired {
			w.afflict(m, partitioned)
		}
	})
}

func (w *world) cutOffTogether(machines ...*machine) {
	for _, m := range machines {
		w.afflict(m, partitioned)
		m.host.cut = together
	}
	w.note("they still reach each other")
}

// raceRevocation is called just before one lands. It may hide it from the voters, and disturbs the node while they count.
func (w *world) raceRevocation(node string) {
	if w.now >= w.stormEnds || w.gentle || !w.chance(50) {
		return
	}
	w.count(revocationRaced)
	if write := w.machine(node).host.staleWrite; write != nil {
		// Only its precondition keeps a write that arrives this late from taking the revoked lease out.
		w.after(0, func() { _ = write() })
	}
	blind, length := pick(&w.clock, 0, 50, 100), w.spell(40*time.Second)
	for _, m := range w.machines {
		if a := m.host.agent; a != nil && w.chance(blind) {
			a.breakWatches(length, a.revocations)
		}
	}
	w.after(w.spell(pick(&w.clock, time.Second, 20*time.Second)), func() {
		switch kind := pick(&w.clock, nodeReturned, nodeFlapped, rollout, agentStopped, agentStopped, agentCrashed, latePacket); kind {
		case nodeReturned, nodeFlapped:
			w.inject(kind, node)
		case rollout:
			w.rollOut(w.machines, 1)
		default:
			w.disturbAgent(kind, node)
		}
	})
}

func (w *world) disturbWatchdogs(node string) {
	kind := pick(&w.clock, linkCut, linkCut, latePacket,
		agentCrashed, agentFrozen, agentStopped, agentStopped, agentWatchBroken,
		apiOutage, timeoutChanged, watchdogDeleted)
	if w.faults[kind] {
		w.disturbAgent(kind, node)
	}
}

func (w *world) disturbAgent(kind tally, node string) {
	h, length := w.machine(node).host, w.spell(40*time.Second)
	switch a := h.agent; {
	case kind == linkCut:
		w.disturbLinks(h, w.linkDownUntil, length)
	case kind == latePacket:
		w.disturbLinks(h, w.linkSlowUntil, length)
	case kind == apiOutage && !w.apiAway():
		w.takeAPIAway(length)
	case kind == timeoutChanged:
		w.configure(w.chooseSelfFenceTimeout)
	case kind == watchdogDeleted && w.watchdogs.get(node) != nil && w.chance(30):
		w.watchdogs.remove(w.watchdogs.get(node))
	case a == nil:
		return
	case kind == agentCrashed:
		w.after(0, a.exit)
	case kind == agentFrozen:
		a.frozenUntil = max(a.frozenUntil, w.now+length)
	case kind == agentStopped:
		a.stop(nil)
	case kind == agentWatchBroken && w.chance(50):
		pick(&w.clock, a.feeds...).stall(length)
	case kind == agentWatchBroken:
		a.breakWatches(length, pick(&w.clock, a.feeds...))
	default:
		return
	}
	w.note("fault: %s (node %s, %s)", kind, node, length)
	w.count(kind)
}

// disturbLinks hits most of the links to a machine, or most of those from it.
func (w *world) disturbLinks(h *host, until map[link]time.Duration, length time.Duration) {
	inbound := w.chance(50)
	for _, m := range w.machines {
		l := link{h, m.host}
		if inbound {
			l = link{m.host, h}
		}
		if m.host != h && w.chance(75) {
			until[l] = max(until[l], w.now+length)
		}
	}
}

// takeAPIAway stops the API server for everyone. Kubernetes' controllers then give each node its full grace again.
func (w *world) takeAPIAway(length time.Duration) {
	w.note("the API server is away for %s", length)
	w.apiAwayUntil = w.now + length
	for _, m := range w.managers {
		m.cutOffUntil = max(m.cutOffUntil, w.apiAwayUntil)
		m.breakWatches(length, m.feeds...)
	}
	w.after(length, w.stir)
}
