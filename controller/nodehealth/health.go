// Package nodehealth says whether a node is down, and since when. The Tracker times heartbeats
// and probes kubelets, and Judge turns what it has observed into a verdict, with no I/O.
package nodehealth

import (
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// defaultLeaseDuration is the kubelet's, for a node whose Lease is gone.
	defaultLeaseDuration = 40 * time.Second
	// renewalMargin is for the renewal's way to the API server and on to the manager.
	renewalMargin = 500 * time.Millisecond
	// PortSilence is how long a kubelet's port must fail to answer, without a break.
	PortSilence = 5 * time.Second
	// PortEvidenceAge is the longest pause in probing that is not such a break.
	PortEvidenceAge = 2 * time.Second
)

const readyAgain = "The node is Ready again."

// HeartbeatTimeout returns how long a Lease, which may be nil, must go unrenewed to be
// silent. It is never shorter than a healthy kubelet's pause between two renewals: a
// quarter of the Lease's duration, plus 4% of jitter.
func HeartbeatTimeout(lease *cluster.Lease, cfg settings.Settings) time.Duration {
	duration := defaultLeaseDuration
	if lease != nil && lease.Duration > 0 {
		duration = lease.Duration
	}
	period := duration / 4
	return max(cfg.HeartbeatTimeout, period+period/25+renewalMargin)
}

// Health is the state of one node at one instant.
type Health struct {
	// Down is true once the node has been silent for long enough. It decides only whether a failover may start.
	// One that has started goes by NodeLost, which is the same judgement as the record remembers it.
	Down bool
	// Early is true if it is down only by the rules that the trigger heartbeat-lost adds.
	Early bool
	// Off is true if the machine is known to be off, and ConfirmedOff if that rests on more than a taint.
	Off, ConfirmedOff bool
	// Replaced is true if the Node is not the one that the open record is about.
	Replaced bool
	// NewOutage is zero unless Track has just started an outage.
	NewOutage NewOutage

	snapshot    *cluster.Snapshot
	cfg         settings.Settings
	clock       *types.Clock
	offEvidence []v1alpha1.OffEvidence
	// status is nil until Track is called.
	status *v1alpha1.NodeFailoverStatus
}

// Judge works out whether the node is down, and whether its machine is off. The reports are the
// fences' own evidence that it is off right now.
func Judge(snapshot *cluster.Snapshot, cfg settings.Settings, clock *types.Clock, reports ...v1alpha1.OffEvidence) *Health {
	h := &Health{snapshot: snapshot, cfg: cfg, clock: clock}
	record := snapshot.OpenRecord()
	h.Replaced = record != nil && snapshot.Node != nil && snapshot.Node.UID != record.Spec.NodeUID
	judge := offJudge{snapshot, record, h.Replaced, clock.Now}
	h.offEvidence = judge.evidence()
	reportedOff := false
	for _, report := range reports {
		report = judge.checked(report)
		h.offEvidence, reportedOff = append(h.offEvidence, report), reportedOff || !report.Void
	}
	for _, e := range h.offEvidence {
		h.Off = h.Off || !e.Void
		confirms := !e.Void && e.Source != types.OutOfServiceTaint
		h.ConfirmedOff = h.ConfirmedOff || confirms
	}
	ordinary := h.silentAndNotReady()
	downByReport := reportedOff && cfg.Trigger == settings.HeartbeatLost
	h.Early = !ordinary && (h.heartbeatLost() || downByReport)
	h.Down = ordinary || h.Early
	return h
}

// OffProof is the proof that a machine which is Off gives.
func (h *Health) OffProof() v1alpha1.Proof {
	for _, e := range h.offEvidence {
		if !e.Void && e.Source == v1alpha1.WatchdogSource {
			return v1alpha1.ProofWatchdog
		}
	}
	return v1alpha1.ProofNodeOff
}

// silentAndNotReady is the rule under every trigger.
func (h *Health) silentAndNotReady() bool {
	if h.snapshot.Node.IsReady() {
		return false
	}
	silent := h.clock.LocalElapsed(h.snapshot.Seen.SilentSince, max(h.downDelay(), HeartbeatTimeout(h.snapshot.Lease, h.cfg)))
	return h.NotReadyFor(h.downDelay()) && silent
}

// heartbeatLost is the rule that the trigger of that name adds, which holds long before Kubernetes
// marks the node. A silent Lease alone could be a kubelet that restarts, and a silent port alone a
// firewall. Both could be a manager that is cut off, so another node must have answered meanwhile.
// The rule is not used on Windows, which drops packets to a closed port, so that a kubelet that restarts looks like a dead host.
func (h *Health) heartbeatLost() bool {
	s, port := h.snapshot, h.snapshot.Seen.Port
	if h.cfg.Trigger != settings.HeartbeatLost || s.Node == nil || s.Node.Windows || s.Lease == nil || port.FailingSince.IsZero() {
		return false
	}
	overdue := h.clock.LocalElapsed(s.Seen.SilentSince, HeartbeatTimeout(s.Lease, h.cfg))
	unanswered := port.LastFailure.Sub(port.FailingSince) >= PortSilence
	return overdue && unanswered && port.PeerAnswered && !h.clock.LocalElapsed(port.LastFailure, PortEvidenceAge)
}

// downDelay gives a node the chance to come back, which one that is off will not.
func (h *Health) downDelay() time.Duration {
	if h.Off {
		return 0
	}
	return h.cfg.NodeDownDelay
}

// DownIn returns how much longer a node that is not Ready must stay silent to count as down.
func (h *Health) DownIn() time.Duration {
	seen, delay := h.snapshot.Seen, h.downDelay()
	silence := max(delay, HeartbeatTimeout(h.snapshot.Lease, h.cfg))
	return latest(seen.NotReadySince.Add(delay), seen.SilentSince.Add(silence)).Sub(h.clock.Local)
}

// NotReadyFor reports whether the manager has seen the node other than Ready for so long.
func (h *Health) NotReadyFor(delay time.Duration) bool {
	since := h.snapshot.Seen.NotReadySince
	return !h.snapshot.Node.IsReady() && !since.IsZero() && h.clock.LocalElapsed(since, delay)
}

// StillRenewing reports a node that is not Ready by its own kubelet's account.
func (h *Health) StillRenewing() bool {
	s := h.snapshot
	return !h.Down && s.Node != nil && !s.Node.IsReady() && s.Seen.RenewedWhileNotReady
}

// OffOrLost reports a node that is not healthy, whatever its Ready condition still says.
func (h *Health) OffOrLost() bool { return h.Off || h.status.NodeLost() }

// Healthy reports that the same Node is Ready, and that nothing speaks against that.
func (h *Health) Healthy() bool {
	return h.snapshot.Node.IsReady() && !h.Replaced && !h.Down && !h.OffOrLost()
}

// LeaseJustDeleted reports a lost node whose Lease has only just been deleted, as happens when the Node is. The manager may
// have missed a last renewal just before that, so nothing may be written.
func (h *Health) LeaseJustDeleted() bool {
	s := h.snapshot
	if !h.status.NodeLost() || s.Lease != nil {
		return false
	}
	return !h.clock.LocalElapsed(latest(s.Seen.SilentSince, s.Seen.LeaseGoneSince), HeartbeatTimeout(nil, h.cfg))
}

// Verdict blocks unless the node is down.
func (h *Health) Verdict() types.Verdict {
	switch {
	case h.Replaced:
		return types.NewVerdict(reason.NodeReplaced, "A new Node has taken the name.")
	case h.LeaseJustDeleted():
		return types.NewVerdict(reason.NodeNotDown,
			"The node's Lease has just been deleted, and may have taken a last renewal with it. The wait for one starts again.")
	case h.Down:
		return types.Verdict{}
	case h.Healthy():
		return types.NewVerdict(reason.NodeReturned, readyAgain)
	case h.StillRenewing():
		return types.NewVerdict(reason.NodeStillRenewing,
			"The node is not Ready, but its kubelet still renews its Lease, so nothing is forced. Repair or drain the node.")
	default:
		return types.NewVerdict(reason.NodeNotDown, "The node counts as down once the manager has seen it silent and not Ready for %s (%s).",
			settings.FormatDuration(h.cfg.NodeDownDelay), settings.NameNodeDownDelay)
	}
}
