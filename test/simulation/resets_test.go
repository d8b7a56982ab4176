package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file judges the watchdogs, from the model's ground truth.

// arming is the truth about one lease.
type arming struct {
	host *host
	boot int
	// revokedAt is when it was first revoked, and revokedAgainAt when last, or 0.
	// renewedAt is the kubelet's last renewal that the first revocation knew of.
	revokedAt, revokedAgainAt, renewedAt time.Duration
	// mayBeReleased is true once its agent has had a cause to ask for that.
	mayBeReleased bool
	// reset is true if it was the watchdog that ended the boot.
	reset bool
	// answered is true if the machine was on the network when its proof came. That voids the proof of an untested watchdog.
	answered bool
	// lease is nil until its agent has sent it.
	lease *v1alpha1.WatchdogLease
	// outlived is true if the watchdog did not fire, and noticed once the agent knows. heardBy has the addresses that it has reached since.
	outlived, noticed, restartHangs bool
	heardBy                         map[string]bool
}

func (a *arming) ended() bool {
	return a.host.machine.condition == off || a.host.machine.boots != a.boot
}

// noteArming ties a lease to the boot whose agent first names it.
func (w *world) noteArming(h *host, lease *v1alpha1.WatchdogLease) {
	if lease == nil || w.armings[lease.Key] != nil {
		return
	}
	w.countIf(armedWithFive, len(lease.Voters) == 5)
	if w.armings[lease.Key] = h.running; h.running == nil {
		w.armings[lease.Key] = &arming{host: h, boot: h.machine.boots}
	}
	w.armings[lease.Key].lease = lease
}

// armingOf is nil unless the status has a lease.
func (w *world) armingOf(watchdog *v1alpha1.NodeWatchdog) *arming {
	if watchdog == nil || watchdog.Status.Lease == nil {
		return nil
	}
	return w.armings[watchdog.Status.Lease.Key]
}

// checkWatchdogProof is for each write of a record. It has no allowance, since a boot that has ended stays so.
func (w *world) checkWatchdogProof(before, after *v1alpha1.NodeFailoverStatus) {
	heldFor := func(why reason.Reason) bool {
		held := func(p v1alpha1.PodRecord) bool { return p.Reason == why }
		return slices.ContainsFunc(after.Pods, held) && !slices.ContainsFunc(before.Pods, held)
	}
	w.countIf(heldUnarmed, heldFor(reason.WatchdogNotArmed))
	w.countIf(heldByVoters, heldFor(reason.ResetUnconfirmed))
	if after.Watchdog == nil {
		return
	}
	a := w.armings[after.Watchdog.Lease]
	if !after.ResetByWatchdog() {
		a.answered = a.answered || after.Watchdog.ExpiredAt != nil && a.host.machine.answers()
		return
	}
	if !a.ended() {
		w.violate(bootEnded, "machine %s is still in boot %d", a.host.machine.name, a.boot)
	}
	w.countIf(provenByWatchdog, !before.ResetByWatchdog())
	w.countIf(provenAfterReset, !before.ResetByWatchdog() && a.reset)
}

func (w *world) checkRevocation(r *request, watchdog *v1alpha1.NodeWatchdog) {
	w.count(leaseRevoked)
	w.checkSilent(r, watchdog.Name)
	w.checkNoDryRun(r, false)
	w.checkStopIsNeeded(r, watchdog.Name)
	a := w.armingOf(watchdog)
	if a.revokedAgainAt = w.now; a.revokedAt == 0 {
		a.revokedAt, a.renewedAt = w.now, r.pass.read.renewedAt
	}
}

// checkStaysArmed is for a write of the status. A lease that was released, or is another boot's, may go.
func (w *world) checkStaysArmed(stored *v1alpha1.NodeWatchdog, next *v1alpha1.WatchdogLease) {
	a := w.armingOf(stored)
	revokedInThisBoot := stored.Revoked() && a.host.running == a && !a.host.machine.retired
	if revokedInThisBoot && (next == nil || next.Key != stored.Status.Lease.Key) {
		w.violate(staysArmed, "the agent on %s takes it out of the status", stored.Name)
	}
}

func (w *world) checkReset(h *host) {
	w.count(machineReset)
	w.countIf(resetTogether, h.isCut(together))
	if a := h.running; a != nil {
		a.reset = true
		w.countIf(stoppedWhileRevoked, a.revokedAt != 0 && h.agent != nil && h.agent.stopped)
	}
	if w.gentle && !h.isCut(together) {
		w.violate(spared, "machine %s is reset", h.machine.name)
	}
}

// checkMayStop is for an agent that stops the device. It finds at once what only a partition at that moment would turn into a false proof.
func (w *world) checkMayStop(h *host) {
	if a := h.running; a != nil && a == w.armingOf(w.watchdogs.get(h.machine.name)) {
		if w.count(disarmedByRelease); !a.mayBeReleased {
			w.violate(staysArmed, "the agent on %s stops the device while the status shows its lease", h.machine.name)
		}
	}
}

// mayRelease notes that the agent has a cause to ask for a release.
func (h *host) mayRelease() {
	if h.running != nil {
		h.running.mayBeReleased = true
	}
}

// canReset reports whether a step towards the node's proof by watchdog is owed now: the revocation, or the proof itself.
func (w *world) canReset(name string) bool {
	node, watchdog := w.nodes.get(name), w.watchdogs.get(name)
	a := w.armingOf(watchdog)
	if a == nil || node == nil || a.mayBeReleased || node.BootID != fmt.Sprint(a.boot) {
		return false
	}
	if showedLife := a.outlived || a.answered || a.revokedAt != 0 && a.renewedAt != w.renewedAt[name]; showedLife {
		return false
	}
	lease := watchdog.Status.Lease
	able := 0
	for _, voter := range lease.Voters {
		h, own := w.hostAt[voter.Address], w.watchdogs.get(voter.NodeName)
		if h.agent != nil && h.reachesAPI() && own != nil && own.Status.Voter != nil && own.Status.Voter.Key == voter.Key {
			able++
		}
	}
	// This restates the voters' wait. One whose watch was broken has gone on granting until the end of the storm.
	wait := (lease.SelfFenceTimeout.Duration + killLag + 2*a.host.timeout) * 11 / 10
	owed := 2*able > len(lease.Voters) && (!watchdog.Revoked() || w.now > max(a.revokedAgainAt, w.stormEnds)+wait)
	w.countIf(resetOwed, owed)
	return owed
}

// rearming has room for an agent to start, and to try a device again that it could not arm.
const rearming = time.Minute + patience

// awaitWatchdogs is for when every node is healthy.
func (w *world) awaitWatchdogs() {
	if w.equipment != watchdogs {
		return
	}
	for deadline := w.now + rearming; w.broken == ""; w.pass(lookPeriod) {
		wrong := w.wronglyArmed()
		if wrong == "" {
			w.countIf(shownUnable, slices.ContainsFunc(w.machines, func(m *machine) bool { return m.host.busy && !m.retired }))
			return
		}
		if w.now > deadline {
			w.violate(armedAsNeeded, "%s", wrong)
		}
	}
}

// wronglyArmed describes a watchdog or a status that is not as it should be, or is empty.
func (w *world) wronglyArmed() string {
	for _, name := range w.names {
		h, watchdog := w.machine(name).host, w.watchdogs.get(name)
		needed := w.needsWatchdog(name) && !h.busy && h.failure == nil
		switch {
		case h.agent == nil || watchdog == nil:
			return "node " + name + " has no agent or no NodeWatchdog"
		case h.busy && (watchdog.Status.State != v1alpha1.WatchdogUnable || !strings.Contains(watchdog.Status.Message, errBusy.Error())):
			return "the status does not say that the watchdog of " + name + " is busy"
		case needed && (!h.held || h.running == nil || h.running != w.armingOf(watchdog)):
			return "node " + name + " is not armed"
		case needed && h.running.revokedAt != 0:
			return "node " + name + " keeps a lease that was once revoked, and can give no proof any more"
		case !needed && (h.started() || watchdog.Status.Lease != nil):
			return "node " + name + " is left armed"
		}
	}
	return ""
}

// needsWatchdog restates the documented rule.
func (w *world) needsWatchdog(name string) bool {
	c, node := w.config(), w.nodes.get(name)
	if c.dryRun || c.paused || c.typo || node == nil || node.Maintenance != "" {
		return false
	}
	return slices.ContainsFunc(w.pods.all, func(p *cluster.Pod) bool {
		owner := w.owners[p.UID]
		return p.Node == name && p.Live() && w.selected(c, w.pods.table, p) &&
			slices.ContainsFunc(owner.volumes, func(v *volume) bool { return c.methods[v.driver] == settings.NodeOff })
	})
}
