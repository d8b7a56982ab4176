package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file judges what must happen once the faults have stopped.

const (
	lookPeriod = 2 * time.Second
	// aftermath lets the last delayed request land, and the last crashed manager start.
	aftermath = 25 * time.Second
	// patience is for one step that is due: the waits, which may have started again, a retry, and the writes.
	patience = defaultDelay + slowestRetry + 10*time.Second
	// cleanUp also has room for a lost plugin to be let back, and for the kubelet to report twice.
	cleanUp = patience + 30*time.Second
	// calm is long enough for a node that failed at the end of the storm to be given up.
	calm = monitorGrace + 2*patience
)

// duty is a step that unmoor owes: to release a pod, or to free a volume.
type duty struct {
	pod string
	placement
}

func (d duty) String() string {
	if d.volume != nil {
		return fmt.Sprintf("volume %s is not freed from node %s", d.volume, d.node)
	}
	return fmt.Sprintf("pod %s is not released from node %s", d.pod, d.node)
}

// awaitFailovers leaves the dead nodes dead, and fails if a duty stands for too long.
func (w *world) awaitFailovers() {
	w.pass(aftermath)
	since := map[duty]time.Duration{}
	detachable := map[placement]bool{}
	for end := w.now + calm; w.broken == "" && (w.now < end && w.failing() || len(since) > 0); w.pass(lookPeriod) {
		w.noteDetachable(detachable)
		standing := map[duty]time.Duration{}
		for _, d := range w.duties(detachable) {
			if standing[d] = since[d]; standing[d] == 0 {
				standing[d] = w.now
				w.count(dutyWatched)
			} else if w.now-standing[d] > patience {
				w.violate(finishes, "%s, though that has been possible since %s", d, standing[d])
			}
		}
		since = standing
		w.checkGivenBack()
	}
}

// failing reports whether anything still depends on a machine that is not there.
func (w *world) failing() bool {
	return slices.ContainsFunc(w.pods.all, func(p *cluster.Pod) bool { return p.Node != "" && p.Live() && !w.machine(p.Node).connected() }) ||
		slices.ContainsFunc(w.attachments.all, func(a *cluster.Attachment) bool { return !w.machine(a.Node).connected() })
}

// noteDetachable keeps track of the attachments whose detach could be witnessed. One that
// vanishes under its pod stays so: with no fault left, only unmoor can have lost it.
func (w *world) noteDetachable(detachable map[placement]bool) {
	for _, a := range w.attachments.all {
		at := placement{w.volume(a.PersistentVolume), a.Node}
		// A detach that was finished for an earlier Node of the name proves nothing of this one.
		finished := !a.Attached && w.released[at] && !w.nameWasTaken(at.node)
		if a.Attached && a.AttacherFinalizer && !a.Deleting || a.Held && a.Deleting && (finished || w.witnessed[a.UID] && a.AttacherFinalizer) {
			detachable[at] = true
		}
	}
}

func (w *world) duties(detachable map[placement]bool) (duties []duty) {
	c, down := w.config(), 0
	for _, name := range w.names {
		if !w.nodes.get(name).IsReady() || w.now-w.renewedAt[name] > longestPause {
			down++
		}
	}
	if c.dryRun || c.paused || c.typo || down > c.maxDown {
		return nil
	}
	for _, name := range w.names {
		node := w.nodes.get(name)
		if w.machine(name).connected() || node.IsReady() || node != nil && node.Maintenance != "" {
			continue
		}
		for _, pod := range w.pods.all {
			if pod.Node == name && (pod.Live() || pod.Lingering()) && w.movable(pod, detachable, nil) {
				duties = append(duties, duty{pod.Name + string(pod.UID), placement{node: name}})
			}
		}
		for _, v := range w.volumes {
			if at := (placement{v, name}); w.freeable(at, detachable) {
				duties = append(duties, duty{placement: at})
			}
		}
	}
	return duties
}

// movable reports whether the pod, and all that share a volume with it, are chosen, due and provable.
func (w *world) movable(pod *cluster.Pod, detachable map[placement]bool, seen []*cluster.Pod) bool {
	c, owner := w.config(), w.owners[pod.UID]
	if !w.selected(c, w.pods.table, pod) || !w.due(pod) || !w.mayGo(pod) || pod.IsHelper() && controllerPod(pod, w.pods.table) == nil {
		return false
	}
	seen = append(seen, pod)
	if slices.ContainsFunc(w.pods.all, func(other *cluster.Pod) bool {
		return (other.Live() || other.Lingering()) && w.linked(pod, other) && !slices.Contains(seen, other) && !w.movable(other, detachable, seen)
	}) {
		return false
	}
	for _, v := range owner.volumes {
		if !w.provable(placement{v, pod.Node}, owner, detachable) {
			return false
		}
	}
	return true
}

// mayGo reports whether the pod has a healthy node to go to, or nothing to lose. Nothing is owed to one that could come back.
func (w *world) mayGo(pod *cluster.Pod) bool {
	owner := w.owners[pod.UID]
	if owner.tie == byNodeName || owner.tie == byToleration {
		return false
	}
	tiedToIt := func(other *cluster.Pod) bool {
		return w.owners[other.UID].tie != untied && (other == pod || w.linked(pod, other))
	}
	// A fence would keep it off the one node that it fits.
	stranded := owner.isBlockable() && slices.ContainsFunc(w.pods.all, tiedToIt)
	nothingToLose := pod.Deletion != nil && !stranded || w.machine(pod.Node).saidOff
	replaced := owner.kind != bare && !slices.ContainsFunc(w.pods.all, tiedToIt) && !w.hasRival(pod)
	hasPlace := slices.ContainsFunc(w.nodes.all, func(n *cluster.Node) bool { return w.fits(owner, n) && w.machine(n.Name).connected() })
	return nothingToLose || replaced && hasPlace
}

// hasRival reports another workload's pod that could take one of the pod's volumes before its replacement does.
func (w *world) hasRival(pod *cluster.Pod) bool {
	owner := w.owners[pod.UID]
	return slices.ContainsFunc(w.pods.all, func(other *cluster.Pod) bool {
		waits := other.Phase == corev1.PodPending && other.Deletion == nil && other.Node != pod.Node
		wanted := func(v *volume) bool { return v.driver != shared && uses(other, v) }
		return waits && w.owners[other.UID] != owner && slices.ContainsFunc(owner.volumes, wanted)
	})
}

// hasBystander reports a running pod that a network fence would cut off, and that is not sure to move with it.
func (w *world) hasBystander(node string) bool {
	c := w.config()
	return slices.ContainsFunc(w.pods.all, func(p *cluster.Pod) bool {
		owner := w.owners[p.UID]
		linked := func(other *cluster.Pod) bool { return other != p && w.linked(p, other) }
		simple := len(owner.volumes) == 1 && !slices.ContainsFunc(w.pods.all, linked)
		runsHere := p.Node == node && p.Live() && p.Deletion == nil
		return runsHere && owner.isBlockable() && (!simple || !c.covers(owner.kind) || !w.due(p) || !w.mayGo(p))
	})
}

func (w *world) due(pod *cluster.Pod) bool {
	c, d := w.config(), pod.Deletion
	if c.trigger != settings.PodTerminating {
		return true
	}
	return d != nil && (w.wall().After(d.Deadline) || (c.maxWait > 0 && w.wall().Sub(d.Requested) > c.maxWait))
}

func (w *world) provable(at placement, by *workload, detachable map[placement]bool) bool {
	c := w.config()
	switch method := c.methods[at.volume.driver]; {
	case method == settings.None || w.machine(at.node).saidOff:
		return true
	case method == settings.NodeOff:
		return w.stopIsOwed(at.node, by) && (w.canPowerOff(at.node) || w.canReset(at.node))
	case method == settings.NetworkFence:
		// A pod keeps its veto if it was Kubernetes that took a volume from it, or from the pod that it helps.
		cutOff := func(p *cluster.Pod) bool { _, cut := w.cutOff[p.UID]; return cut }
		return w.addressesKnown(at.node) && c.covers(by.kind) && !w.fenceVetoed(c, w.pods.table, at.node, cutOff) && !w.hasBystander(at.node)
	default:
		return method == settings.Detach && detachable[at]
	}
}

// addressesKnown is false once they are lost with the Node: its name has been taken, or no record has them and the leader came too late.
func (w *world) addressesKnown(node string) bool {
	if w.nodes.get(node) != nil {
		return true
	}
	noted := slices.ContainsFunc(recordsOf(node, w.records.table), func(r *v1alpha1.NodeFailover) bool {
		return r.Open() && slices.Contains(r.Status.FenceAddresses, "* "+w.machine(node).cidr().String())
	})
	cameTooLate := func(m *manager) bool { return m.leading && m.startedAt >= w.changedAt[node] }
	return !w.nameWasTaken(node) && (noted || !slices.ContainsFunc(w.managers[:], cameTooLate))
}

func (w *world) nameWasTaken(node string) bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.retired && m.name == node })
}

// freeable reports a volume that is left on the node while a chosen pod waits for it. Like
// a pod on the node, that pod needs proof for all that it has there.
func (w *world) freeable(at placement, detachable map[placement]bool) bool {
	// The volume of a pod that has finished, and is still there, goes with that pod.
	lingers := slices.ContainsFunc(w.pods.all, func(p *cluster.Pod) bool { return p.Node == at.node && p.Lingering() && uses(p, at.volume) })
	return w.leftOver(at) && !lingers && slices.ContainsFunc(w.pods.all, func(p *cluster.Pod) bool {
		owner := w.owners[p.UID]
		waits := p.Phase == corev1.PodPending && p.Deletion == nil && p.Node != at.node && uses(p, at.volume)
		return waits && !p.IsHelper() && w.config().allows(p, owner) && !slices.ContainsFunc(owner.volumes, func(v *volume) bool {
			return w.leftOver(placement{v, at.node}) && !w.provable(placement{v, at.node}, owner, detachable)
		})
	})
}

func (w *world) leftOver(at placement) bool {
	return w.attachment(at.volume, at.node) != nil && !slices.ContainsFunc(w.pods.all, at.usedBy)
}

// awaitCleanReturn does what an administrator would, and then expects every mark to go.
func (w *world) awaitCleanReturn() {
	if w.broken != "" {
		return
	}
	w.note("every node comes back")
	w.mended = true
	if c := w.config(); c.dryRun || c.typo {
		w.configure(func(c *config) { c.dryRun, c.typo = false, false })
	}
	for _, name := range w.names {
		if m := w.machine(name); m.condition != healthy || w.nodes.get(name) == nil {
			if w.nodes.get(name) == nil && m.condition != off {
				w.afflict(m, kubeletDown)
			}
			w.recover(m)
		}
	}
	for deadline := w.now + cleanUp; w.broken == ""; w.pass(lookPeriod) {
		busy := w.tidyUp() || slices.ContainsFunc(w.machines, func(m *machine) bool {
			return m.host != nil && m.host.booting || m.connected() && w.now < max(m.renewsFrom, m.reportsFrom, m.syncsFrom)+statusPeriod
		})
		mark, left := w.mark(), w.leftWithoutVolume()
		switch {
		case mark == "" && left == "" && !busy:
			return
		case busy:
			deadline = w.now + cleanUp
		case w.now > deadline && left != "":
			w.violate(restored, "%s", left)
		case w.now > deadline:
			w.violate(unmarked, "%s", mark)
		}
	}
}

// tidyUp is the administrator's part, and reports whether there was any: to remove an
// off-taint, to reboot a fenced machine, to replace a pod that unmoor cannot, and to answer for one whose name was taken.
func (w *world) tidyUp() (acted bool) {
	for _, node := range w.nodes.all {
		if node.IsReady() && node.HasTaint(types.OutOfServiceTaint) {
			w.untaint(node, types.OutOfServiceTaint)
			acted = true
		}
	}
	for _, f := range w.fences.all {
		m, node := w.machine(f.Node), w.nodes.get(f.Node)
		if node.IsReady() && w.now > m.syncsFrom && f.NodeUID == node.UID && f.BootID == m.bootID() {
			w.afflict(m, off)
			w.recover(m)
			acted = true
		}
	}
	for _, record := range w.records.all {
		for _, entry := range record.Status.Pods {
			pod := w.pods.get(entry.Name)
			if entry.Reason == reason.ReplacementWouldOverlap && pod != nil && pod.UID == entry.UID && pod.Deletion == nil && record.Open() {
				w.deletePod(pod, w.owners[pod.UID].grace)
				acted = true
			} else if entry.Reason == reason.NodeNotKnownOff && pod != nil && pod.UID == entry.UID && pod.Deletion == nil &&
				record.Spec.NodeUID != w.nodes.get(pod.Node).UID {
				// The advice stands even if the record has been closed, because the new node failed too.
				w.switchOffPredecessors(pod.Node)
				w.deletePod(pod, w.owners[pod.UID].grace)
				acted = true
			}
		}
	}
	return acted
}

func (w *world) switchOffPredecessors(name string) {
	for _, m := range w.machines {
		if m.retired && m.name == name {
			w.afflict(m, off)
		}
	}
}

// mark describes one of unmoor's marks, or is empty. The fences of a Node that was deleted
// stay for an administrator, and with them all others of that name.
func (w *world) mark() string {
	for _, node := range w.nodes.all {
		fences := fencesOf(node.Name, w.fences.table)
		switch {
		case node.HasTaint(types.FailedOverTaint) && len(fences) == 0:
			return "the taint is still on node " + node.Name
		case slices.ContainsFunc(fences, func(f *cluster.NetworkFence) bool { return f.NodeUID != node.UID }):
		case len(fences) > 0 || w.blocked[w.machine(node.Name).cidr()]:
			return "node " + node.Name + " is still fenced"
		}
	}
	for _, a := range w.attachments.all {
		if a.Held {
			return "attachment " + a.PersistentVolume + " on " + a.Node + " is still held"
		}
	}
	return ""
}
