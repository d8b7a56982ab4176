package nodehealth

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// This file is the part of the Tracker that says which kubelet ports to probe, and keeps the results.

const (
	// ProbeTick is how often DueProbes is to be called.
	ProbeTick = 100 * time.Millisecond
	// probeInterval is the pause between probes of one node, while the budget lasts.
	probeInterval = 500 * time.Millisecond
	// The budgets of one tick. Nodes under suspicion have their own, so that neither the
	// size of the cluster can crowd them out, nor a mass outage raise the rate without bound.
	routinePerTick = 5
	suspectPerTick = 20
	// reachedFor is how long a healthy node with a fence is left unprobed, in which a firewall may have been put up.
	reachedFor = time.Minute
	// resetSilence is less than any machine takes to boot, and more than a lost packet or two.
	resetSilence = 2 * time.Second
)

// Probe is one attempt to connect to a kubelet's port.
type Probe struct {
	Node string
	// Address is the first of Addresses, which are all tried.
	Address   netip.AddrPort
	Addresses []netip.AddrPort
	Started   time.Time
}

// Answer is what came of a Probe.
type Answer uint8

// The answers.
const (
	// NoAnswer is a timeout, or a router's answer that the host cannot be reached.
	NoAnswer Answer = iota
	// Refused comes from the host, so it is up even though its kubelet is not.
	Refused
	Connected
	// Inconclusive is a failure on the manager's own side.
	Inconclusive
)

type portHistory struct {
	address netip.AddrPort
	// reached is true if the port has been seen to answer while the node lived. Only then
	// does its silence mean anything.
	reached                              bool
	lastProbe, lastAnswer                time.Time
	failingSince, lastTried, lastFailure time.Time
	// unansweredSince is like failingSince, but only an answer ends it: no renewal, and no pause in probing.
	unansweredSince time.Time
	// wentSilent is when a run of failures last had lasted for resetSilence.
	wentSilent time.Time
}

func (p *portHistory) failing(now time.Time) bool {
	return p.reached && !p.failingSince.IsZero() && now.Sub(p.lastFailure) < PortEvidenceAge
}

// silent is true even of a port that was never reached. That is too little to call a node down. But for one that is down,
// it shows that the machine has gone, if other nodes answer.
func (p *portHistory) silent(now time.Time) bool {
	return !p.failingSince.IsZero() && p.lastFailure.Sub(p.failingSince) >= PortSilence && now.Sub(p.lastFailure) < PortEvidenceAge
}

// due reports whether the port is to be probed. In a run of failures one probe is sent early, so that it times out just as the
// run reaches PortSilence. Waiting for probeInterval instead would delay every failover.
func (p *portHistory) due(now time.Time) bool {
	deciding := p.failingSince.Add(PortSilence - probeTimeout)
	decidingProbeDue := p.failing(now) && p.lastProbe.Before(deciding) && !now.Before(deciding)
	return now.Sub(p.lastProbe) >= probeInterval || decidingProbeDue
}

// renewal notes that the node is alive. If its port has long been silent all the same,
// something else keeps the manager from it.
func (p *portHistory) renewal(now time.Time) {
	if !p.unansweredSince.IsZero() && now.Sub(p.unansweredSince) > PortEvidenceAge {
		p.reached = false
	}
	p.failingSince = time.Time{}
}

// PodsChanged says that the node's DownNodeFacts must be worked out again.
func (t *Tracker) PodsChanged(node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.nodes[node]; h != nil {
		h.facts = nil
	}
}

// DueProbes returns the probes to start now, and brings the set of suspected nodes up to date.
func (t *Tracker) DueProbes(now time.Time) []Probe {
	t.mu.Lock()
	defer t.mu.Unlock()
	cfg := t.settings()
	clear(t.suspects)
	if t.disconnected(now) {
		return nil
	}
	if cfg.Trigger == settings.HeartbeatLost {
		t.findSuspects(cfg, now)
	}
	due := t.queues(cfg, now)
	if peer := t.nextPeer(now); peer != nil && !slices.Contains(due, peer) {
		due = append(due, peer)
	}
	probes := make([]Probe, len(due))
	for i, h := range due {
		if h.port.address != h.node.Kubelet {
			h.port = portHistory{address: h.node.Kubelet}
		}
		h.port.lastProbe = now
		probes[i] = Probe{Node: h.node.Name, Address: h.node.Kubelet, Addresses: h.node.KubeletAddresses(), Started: now}
	}
	return probes
}

// findSuspects leaves out the nodes that are down anyway, so that one that stays dead does
// not keep the others under close watch for good.
func (t *Tracker) findSuspects(cfg settings.Settings, now time.Time) {
	for name, h := range t.nodes {
		if h.node != nil && h.lease != nil && (h.port.failing(now) || h.untilOverdue(cfg, now) <= 0) && !t.downAnyway(h, cfg, now) {
			t.suspects[name] = h
		}
	}
}

// queues returns the most urgent nodes that each of the two budgets allows. A node with a fence is probed under any trigger: closely once
// it has stopped renewing, since it is given time while it answers, and otherwise now and then, since only a port that is reached
// can fall silent.
func (t *Tracker) queues(cfg settings.Settings, now time.Time) []*history {
	var suspect, lost, routine []*history
	for name, h := range t.nodes {
		switch {
		case !h.mayProbe(now):
		case t.suspects[name] != nil && h.port.reached && t.mayBeFoundDownEarly(name, h, cfg, now):
			suspect = append(suspect, h)
		case CountsAsDown(h.node.Ready, now.Sub(h.heard), HeartbeatTimeout(h.lease, cfg)) && t.factsOf(name, h).mayBeStopped():
			lost = append(lost, h)
		case len(routine) == routinePerTick && byLastProbe(h, routine[routinePerTick-1]) > 0:
			// This runs ten times a second over every node, so one that would not fit in the budget is looked at no further.
		case t.mayBeFoundDownEarly(name, h, cfg, now), h.worthReaching(now) && t.factsOf(name, h).mayBeStopped():
			routine = append(routine, h)
			slices.SortFunc(routine, byLastProbe)
			routine = routine[:min(len(routine), routinePerTick)]
		}
	}
	// Those that fail already go first, since a pause would undo what they have shown. The lost go last, since they can stay so for good.
	slices.SortFunc(suspect, func(a, b *history) int { return startOfFailure(a, now).Compare(startOfFailure(b, now)) })
	slices.SortFunc(lost, byLastProbe)
	urgent := append(suspect, lost...)
	return append(urgent[:min(len(urgent), suspectPerTick)], routine...)
}

func byLastProbe(a, b *history) int {
	return cmp.Or(a.port.lastProbe.Compare(b.port.lastProbe), cmp.Compare(a.node.Name, b.node.Name))
}

// mayBeFoundDownEarly reports whether the trigger heartbeat-lost needs the node probed.
func (t *Tracker) mayBeFoundDownEarly(name string, h *history, cfg settings.Settings, now time.Time) bool {
	if cfg.Trigger != settings.HeartbeatLost || t.downAnyway(h, cfg, now) {
		return false
	}
	// While its Lease is far from overdue, a failing port could matter only to a FenceDevice. Once any node is
	// suspected, it is probed all the same, since max-down-nodes needs to know how many fail.
	tooSoon := h.port.reached && h.untilOverdue(cfg, now) > PortSilence+probeInterval && len(t.suspects) == 0
	facts := t.factsOf(name, h)
	return facts.Selected && (!tooSoon || facts.HasDevice)
}

// worthReaching reports a node that has renewed since its last probe, and whose port has not been reached lately.
func (h *history) worthReaching(now time.Time) bool {
	inDoubt := !h.port.reached || now.Sub(h.port.lastProbe) >= reachedFor
	return inDoubt && h.renewedAt.After(h.port.lastProbe)
}

// nextPeer returns the node whose answer would show that the manager is not itself cut off from those that fail, or nil.
func (t *Tracker) nextPeer(now time.Time) (peer *history) {
	after := now
	for _, since := range t.awaitingPeer(now) {
		after = earliest(after, since)
	}
	if after.Equal(now) {
		return nil
	}
	for _, h := range t.nodes {
		if h.renewedAt.After(after) && h.renewedAt.After(h.port.lastProbe) && h.mayProbe(now) && !h.port.failing(now) {
			peer, after = h, h.renewedAt
		}
	}
	return peer
}

// awaitingPeer yields the nodes whose ports fail, and since when, unless another node has answered since.
func (t *Tracker) awaitingPeer(now time.Time) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		for name, h := range t.suspects {
			if seen := t.portObservation(h, now); !seen.FailingSince.IsZero() && !seen.PeerAnswered && !yield(name, seen.FailingSince) {
				return
			}
		}
		for name, h := range t.unready {
			since := h.port.failingSince
			unwitnessed := !since.IsZero() && now.Sub(h.port.lastFailure) < PortEvidenceAge && !t.othersAnswer(&h.port)
			if unwitnessed && t.factsOf(name, h).mayBeStopped() && !yield(name, since) {
				return
			}
		}
	}
}

// othersAnswer reports that another node has answered since the port began to fail. A port that was never reached may be
// behind a firewall, and the manager's own node, which can answer in spite of that, says nothing about it.
func (t *Tracker) othersAnswer(port *portHistory) bool {
	if port.reached {
		return t.lastPeerAnswer.After(port.failingSince)
	}
	return t.lastRemoteAnswer.After(port.failingSince)
}

func (h *history) mayProbe(now time.Time) bool {
	return h.node != nil && h.lease != nil && h.node.Kubelet.IsValid() && h.port.due(now)
}

func (h *history) untilOverdue(cfg settings.Settings, now time.Time) time.Duration {
	return HeartbeatTimeout(h.lease, cfg) - now.Sub(h.heard)
}

func startOfFailure(h *history, now time.Time) time.Time {
	if h.port.failing(now) {
		return h.port.failingSince
	}
	return now
}

// downAnyway reports a node that needs no probe to count as down.
func (t *Tracker) downAnyway(h *history, cfg settings.Settings, now time.Time) bool {
	since := latest(latest(h.notReadySince, h.heard), t.restarted)
	return !h.notReadySince.IsZero() && now.Sub(since) > max(cfg.NodeDownDelay, HeartbeatTimeout(h.lease, cfg))
}

// SeeProbe notes a probe's result, and returns the nodes whose decision it may change.
func (t *Tracker) SeeProbe(probe Probe, answer Answer, now time.Time) (affected []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.nodes[probe.Node]
	if h == nil || h.port.address != probe.Address {
		return nil
	}
	port := &h.port
	wasSilent := port.silent(now)
	if answer == NoAnswer && port.unansweredSince.IsZero() && !probe.Started.Before(port.lastAnswer) {
		port.unansweredSince = probe.Started
	}
	switch {
	case answer == NoAnswer && probe.Started.Before(latest(port.lastAnswer, h.renewedAt)):
		// Probes overlap, and this one is older than a sign of life.
	case answer == NoAnswer:
		// The first failure wakes the node, so that its pods' preflights start.
		first := port.failingSince.IsZero() || probe.Started.Sub(port.lastTried) > PortEvidenceAge
		if first {
			port.failingSince = probe.Started
		}
		port.lastTried, port.lastFailure = latest(port.lastTried, probe.Started), now
		if now.Sub(port.failingSince) >= resetSilence {
			port.wentSilent = now
		}
		if port.reached && (first || now.Sub(port.failingSince) >= PortSilence || t.factsOf(probe.Node, h).HasDevice) {
			affected = append(affected, probe.Node)
		}
	default:
		if port.failing(now) {
			affected = append(affected, probe.Node)
		}
		port.failingSince, port.unansweredSince, port.lastAnswer = time.Time{}, time.Time{}, now
	}
	if port.silent(now) != wasSilent {
		affected = types.AppendNew(affected, probe.Node)
	}
	if answer == Connected {
		port.reached = true
		// A node's own renewal ends its run of failures, so it cannot be its own peer.
		both, remote := earliest(h.renewedAt, probe.Started), !t.factsOf(probe.Node, h).RunsManager
		newRemoteAnswer := remote && both.After(t.lastRemoteAnswer)
		if both.After(t.lastPeerAnswer) || newRemoteAnswer {
			for name := range t.awaitingPeer(now) {
				affected = types.AppendNew(affected, name)
			}
			t.lastPeerAnswer = latest(t.lastPeerAnswer, both)
			if remote {
				t.lastRemoteAnswer = both
			}
		}
	}
	return affected
}

// OffProbeIsFresh reports whether a probe within PortEvidenceAge found no sign of life. Another
// can then be skipped, which would add a timeout to every step.
func (t *Tracker) OffProbeIsFresh(node string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.history(node, now)
	return now.Sub(h.foundOff) < PortEvidenceAge || h.port.failing(now)
}

// SeeOffProbe notes the probe of a machine that is said to be off, and reports whether it shows otherwise. A
// refusal does so only where the port has been reached, since a firewall may refuse in the machine's name.
func (t *Tracker) SeeOffProbe(node string, answer Answer, now time.Time) (alive bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.history(node, now)
	refusedByHost := answer == Refused && h.port.reached
	if alive = answer == Connected || refusedByHost; !alive {
		h.foundOff = now
	}
	return alive
}

func (t *Tracker) portObservation(h *history, now time.Time) cluster.PortObservation {
	if !h.port.failing(now) || t.disconnected(now) || h.node == nil || h.port.address != h.node.Kubelet {
		return cluster.PortObservation{}
	}
	since := latest(h.port.failingSince, t.restarted)
	return cluster.PortObservation{FailingSince: since, LastFailure: h.port.lastFailure, PeerAnswered: t.lastPeerAnswer.After(since)}
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
