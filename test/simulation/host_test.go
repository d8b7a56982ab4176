package simulation

import (
	"errors"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/selffence"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has a machine's clock and its watchdog, which behaves as the kernel's does.

const (
	// killLag is the longest that the kernel takes to end a feeder.
	killLag = time.Second
	// fastClock is just under a tenth faster than a clock with the rate 1.
	fastClock = 1.0999
)

// host is what a machine has in a schedule with watchdogs.
type host struct {
	*world
	machine *machine
	address string
	// rate is the speed of its clock, and bootedAt when that was at 0.
	rate     float64
	bootedAt time.Duration
	// timeout is what the device says, and firesAfter what it does.
	timeout, firesAfter time.Duration
	// killedAfter is how long a feeder outlives its deadline.
	killedAfter time.Duration
	// busy is true if another program holds the device.
	busy bool
	// failure is on its disk.
	failure *v1alpha1.WatchdogFailure

	// held is true while a process has the device open, and pings it. countdown identifies the present one, and is 0 if there is none.
	held                  bool
	countdown, countdowns int
	feeder                *feeder
	// running is the arming that the device was started for, until it is stopped.
	running *arming

	// agent is nil if none runs, and none is started before agentDue.
	agent    *agent
	agentDue time.Duration
	// staleWrite is its agent's last write of a status with no lease, or nil.
	staleWrite func() error
	booting    bool
	cut        cut
	// lag is how late packets from other machines reach it during the storm.
	lag time.Duration
}

func (w *world) addHost(m *machine) {
	h := &host{
		world: w, machine: m, address: m.address.String(),
		rate:    pick(&w.clock, 1, fastClock),
		timeout: pick(&w.clock, 5*time.Second, 5*time.Second, 2*time.Second),
	}
	h.firesAfter = pick(&w.clock, h.timeout, 2*h.timeout)
	h.killedAfter = pick(&w.clock, time.Millisecond, killLag-time.Millisecond)
	if w.noSlack {
		h.rate, h.firesAfter, h.killedAfter = fastClock, 2*h.timeout, killLag-time.Millisecond
		if len(w.machines) == 1 {
			h.rate = 1
		}
	}
	h.busy = w.chance(4)
	w.countIf(busyDevice, h.busy)
	// No two machines share a boot ID.
	m.host, m.boots = h, 100*len(w.machines)
	w.hostAt[h.address] = h
	w.every(time.Second, h.superviseAgent)
}

func (h *host) uptime() time.Duration {
	return time.Duration(float64(h.now-h.bootedAt)*h.rate) + time.Second
}

// lasts is how long it takes the machine's clock to advance by that much.
func (h *host) lasts(d time.Duration) time.Duration { return time.Duration(float64(d) / h.rate) }

// conditionChanges is called before the machine's condition does.
func (h *host) conditionChanges(to condition) {
	switch was := h.machine.condition; {
	case to == off:
		h.machine.endAgent()
		h.stopDevice()
	case was == off:
		h.bootedAt, h.booting = h.now, false
		// Its kubelet's port can show that it has booted, even if it never gets to renew its Lease.
		h.machine.saidOff = false
		if h.now < h.stormEnds && h.chance(50) {
			// The old pods may start before the agent has taken the last boot's lease out of the status.
			h.agentDue = h.now + h.spell(2*time.Minute)
		}
	}
	if to == partitioned {
		h.cut = pick(&h.clock, bothWays, bothWays, deaf, mute)
	}
}

var errBusy = errors.New("device or resource busy")

func (h *host) openDevice() error {
	if h.busy || h.held {
		return errBusy
	}
	h.held, h.countdown = true, 0
	return nil
}

// closeDevice is a close without the magic character, which pings once more.
func (h *host) closeDevice() {
	h.countdowns++
	mine := h.countdowns
	h.held, h.countdown = false, mine
	h.after(h.lasts(h.firesAfter), func() {
		if h.countdown == mine && !h.failsToFire() {
			h.reset()
		}
	})
}

// stopDevice is a magic close.
func (h *host) stopDevice() {
	if h.feeder != nil {
		h.feeder.exited = true
	}
	h.held, h.countdown, h.feeder, h.running = false, 0, nil, nil
}

func (h *host) started() bool { return h.held || h.countdown != 0 }

func (h *host) reset() {
	m := h.machine
	h.note("the watchdog resets machine %s", m.name)
	h.checkReset(h)
	cutOff := m.condition == partitioned || m.condition == isolated
	h.afflict(m, off)
	if !m.retired && (h.gentle || h.now >= h.stormEnds || h.chance(80)) {
		h.boot(cutOff && (h.gentle || h.chance(70)))
	}
}

// boot takes seconds, and may bring the machine up in the same partition.
func (h *host) boot(cutOff bool) {
	m, ended := h.machine, h.machine.boots
	h.booting = true
	h.after(h.between(2*time.Second, pick(&h.clock, 5*time.Second, 20*time.Second)), func() {
		if m.boots != ended || m.retired {
			h.booting = h.booting && !m.retired
			return
		}
		if cutOff && !h.mended {
			m.boots++
			h.afflict(m, partitioned)
			return
		}
		startedHere := func(p *cluster.Pod) bool { return p.Node == m.name && p.Live() && p.Started }
		h.countIf(oldPodsRestarted, h.watchdogs.get(m.name).Revoked() && slices.ContainsFunc(h.pods.all, startedHere))
		h.recover(m)
	})
}

func (a *agent) Hardware() v1alpha1.WatchdogHardware {
	return v1alpha1.WatchdogHardware{Model: "simulated"}
}
func (a *agent) CausedBoot() bool  { return false }
func (a *agent) LeftRunning() bool { return a.host.started() }

func (a *agent) Inspect() error {
	if a.host.busy {
		return errBusy
	}
	return nil
}

func (a *agent) Stop() error { return a.runDevice(time.Millisecond) }

// Check implements selffence.Device. It watches the device count down, and stops it.
func (a *agent) Check() error { return a.runDevice(a.between(100*time.Millisecond, 2*time.Second)) }

func (a *agent) runDevice(length time.Duration) error {
	if !a.pause(a.latency()) {
		return errKilled
	}
	if err := a.host.openDevice(); err != nil {
		return err
	}
	if !a.pause(length) {
		return errKilled
	}
	a.checkMayStop(a.host)
	a.host.stopDevice()
	return nil
}

// Arm implements selffence.Device.
func (a *agent) Arm(deadline time.Duration) (selffence.Feeder, error) {
	h := a.host
	if !a.pause(a.latency()) {
		return nil, errKilled
	}
	if deadline <= h.uptime() {
		return nil, errors.New("the deadline has passed")
	}
	if err := h.openDevice(); err != nil {
		return nil, err
	}
	f := &feeder{agent: a, deadline: deadline}
	mayBeReleased := a.stopped || h.now < a.missesVoterUntil
	h.feeder, h.running = f, &arming{host: h, boot: h.machine.boots, heardBy: map[string]bool{}, mayBeReleased: mayBeReleased}
	h.note("agent %s arms", h.machine.name)
	h.count(armed)
	f.awaitDeadline()
	if !a.pause(a.latency()) {
		return nil, errKilled
	}
	return f, nil
}

// feeder is the agent's child. It goes on when the agent is frozen.
type feeder struct {
	agent    *agent
	deadline time.Duration
	// killed is true from the deadline on, and exited once its file is closed.
	killed, exited bool
}

func (f *feeder) awaitDeadline() {
	h := f.agent.host
	h.after(h.lasts(f.deadline-h.uptime())+time.Nanosecond, func() {
		switch {
		case f.exited:
		case h.uptime() < f.deadline:
			f.awaitDeadline()
		default:
			f.killed = true
			h.after(h.lasts(h.killedAfter), f.exit)
		}
	})
}

func (f *feeder) exit() {
	if h := f.agent.host; !f.exited {
		h.note("the feeder on %s is dead", h.machine.name)
		f.exited = true
		h.closeDevice()
	}
}

func (f *feeder) Timeout() time.Duration { return f.agent.host.timeout }
func (f *feeder) Alive() bool            { return !f.exited }

func (f *feeder) Extend(deadline time.Duration) {
	if !f.killed {
		f.deadline = max(f.deadline, deadline)
	}
}

func (f *feeder) Disarm() error {
	a, h := f.agent, f.agent.host
	if !a.pause(a.between(time.Millisecond, 10*time.Millisecond)) {
		return errKilled
	}
	h.note("agent %s disarms", h.machine.name)
	h.countIf(disarmedAfterDeadline, f.exited)
	h.checkMayStop(h)
	h.countIf(stoppedDespiteError, a.failedWhileStopping)
	h.stopDevice()
	return nil
}
