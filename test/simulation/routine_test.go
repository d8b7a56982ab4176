package simulation

import (
	"slices"
	"time"
)

// This file has the schedules in which no node fails, so that none may be reset.

const tenMinutes = 10 * time.Minute

// routine takes the place of the storm, and ends with an uninstall.
func (w *world) routine() {
	w.pass(firstOutage)
	if w.chance(15) || len(w.machines) >= 5 && w.chance(30) {
		w.awaitWatchdogs()
		w.outlastLongOutage()
	} else {
		w.doChores()
	}
	w.pass(aftermath)
	w.awaitWatchdogs()
	w.uninstall()
}

// outlastLongOutage may also cut two nodes off, where that leaves the others a majority. Only those two may be reset.
func (w *world) outlastLongOutage() {
	anyArmed := w.anyArmed()
	w.countIf(longOutage, anyArmed)
	w.takeAPIAway(tenMinutes)
	var pair []*machine
	if len(w.machines) >= 5 {
		w.countIf(longOutageWithPair, anyArmed)
		pair = w.machines[:2]
		w.cutOffTogether(pair...)
	} else {
		w.stopAgents(pick(&w.clock, 0, 40))
	}
	w.pass(tenMinutes - time.Minute)
	for _, m := range pair {
		w.recover(m)
	}
	w.pass(time.Minute)
}

func (w *world) anyArmed() bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.host.running != nil })
}

func (w *world) doChores() {
	for _, kind := range []tally{crashAfterWrite, throttled, injectedConflict, timedOutWrite, lateStatusWrite, slowRequest} {
		w.faults[kind] = w.chance(50)
	}
	w.stormEnds = w.now + w.between(30*time.Second, 2*time.Minute)
	for w.broken == "" && w.now < w.stormEnds {
		m := pick(&w.clock, w.machines...)
		kind := pick(&w.clock, apiOutage, apiOutage, rollout, rollout, cleanShutdown, timeoutChanged, settingsChanged,
			maintenance, podDeleted, managerCrashed, twoLeaders, stalledWatch)
		switch {
		case kind == apiOutage && !w.apiAway():
			w.count(kind)
			w.takeAPIAway(w.spell(2 * time.Minute))
			w.stopAgents(pick(&w.clock, 0, 40))
		case kind == rollout:
			w.count(kind)
			w.rollOut(w.machines, pick(&w.clock, 1, 1, len(w.machines)))
		case kind == cleanShutdown && m.host.agent != nil:
			w.count(kind)
			m.host.agent.stop(func() { w.afflict(m, off); m.host.boot(false) })
		case kind == timeoutChanged:
			w.configure(w.chooseSelfFenceTimeout)
		default:
			w.inject(kind, m.name)
		}
		w.pass(w.spell(20 * time.Second))
	}
}

// stopAgents stops each with that chance.
func (w *world) stopAgents(percent int) {
	for _, m := range w.machines {
		if a := m.host.agent; a != nil && w.chance(percent) {
			a.stop(nil)
		}
	}
}

// rollOut replaces the agents, so many at a time.
func (w *world) rollOut(machines []*machine, atOnce int) {
	if len(machines) == 0 || w.now >= w.stormEnds {
		return
	}
	for _, m := range machines[:atOnce] {
		if a := m.host.agent; a != nil {
			a.stop(nil)
		}
	}
	w.after(w.between(time.Second, pick(&w.clock, 3*time.Second, 15*time.Second)), func() { w.rollOut(machines[atOnce:], atOnce) })
}

// uninstall removes the managers, the permissions and the agents in any order, and perhaps the NodeWatchdogs.
func (w *world) uninstall() {
	if w.broken != "" {
		return
	}
	w.note("unmoor is uninstalled")
	w.countIf(uninstall, w.anyArmed())
	w.uninstalled = true
	soon := func(do func()) { w.after(w.between(0, pick(&w.clock, time.Second, 15*time.Second)), do) }
	soon(func() { w.forbidden = true })
	for _, m := range w.managers {
		soon(m.die)
	}
	for _, m := range w.machines {
		soon(func() { m.host.agent.stop(nil) })
	}
	if w.chance(30) {
		soon(func() {
			for _, watchdog := range w.watchdogs.all {
				w.watchdogs.remove(watchdog)
			}
		})
	}
	w.pass(15*time.Second + stopGrace)
	if slices.ContainsFunc(w.machines, func(m *machine) bool { return m.host.started() }) {
		w.violate(spared, "a watchdog still runs after the uninstall")
	}
}
