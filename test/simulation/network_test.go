package simulation

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/selffence/quorum"
)

// This file carries the agents' packets.

// cut says which packets a partitioned machine loses. It reaches the API server in no case.
type cut int

const (
	bothWays cut = iota
	deaf
	mute
	// apiOnly leaves it all of them, though the managers cannot reach its kubelet.
	apiOnly
	// together leaves it the other machines that are cut off in this way.
	together
)

// link is one direction between two machines.
type link struct{ from, to *host }

func (h *host) isCut(ways ...cut) bool {
	return h.machine.condition == partitioned && slices.Contains(ways, h.cut)
}

func (w *world) passes(l link) bool {
	return l.from == l.to || w.now >= w.linkDownUntil[l] &&
		!l.from.isCut(bothWays, mute) && !l.to.isCut(bothWays, deaf) && l.from.isCut(together) == l.to.isCut(together)
}

type packet struct {
	data []byte
	from *host
	// leaving is true if its sender had been stopped.
	leaving bool
	// overdue is set if its sender had outlived its reset.
	overdue *arming
}

func (a *agent) transmit(p quorum.Packet) {
	l, sent := link{a.host, a.hostAt[p.Address]}, packet{p.Data, a.host, a.stopped, a.host.overdue()}
	if !a.passes(l) || a.strikes(lostPacket, 10) {
		return
	}
	a.carry(l, sent, a.between(50*time.Microsecond, 2*time.Millisecond))
	if a.strikes(repeatedPacket, 2) {
		a.carry(l, sent, a.spell(40*time.Second))
	}
}

// carry delivers to whichever agent has the address by then.
func (w *world) carry(l link, p packet, delay time.Duration) {
	if w.now < w.stormEnds && l.from != l.to {
		delay += l.to.lag
	}
	if w.now < w.linkSlowUntil[l] {
		// A link that stalls delivers all that it has held at once.
		w.count(latePacket)
		delay += w.linkSlowUntil[l] - w.now
	} else if w.strikes(latePacket, 5) {
		delay += w.spell(pick(&w.clock, time.Second, 20*time.Second))
	}
	w.after(delay, func() {
		switch to := l.to.agent; {
		case to == nil:
		case w.now < to.frozenUntil:
			to.later(0, func() { to.receive(p) })
		default:
			to.receive(p)
		}
	})
}

func (a *agent) receive(p packet) {
	if p.leaving {
		a.missesVoterUntil = a.now + 10*time.Second
	}
	if h := a.host; p.leaving || p.from != h && h.feeder != nil && h.feeder.killed {
		h.mayRelease()
	}
	if p.overdue != nil {
		p.overdue.heardBy[a.host.address] = true
	}
	a.real.Receive(p.from.address, p.data)
}
