package simulation

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// This file judges each write as it lands, from the model's ground truth.

type invariant string

const (
	proven        invariant = "no pod is released without proof"
	oneWriter     invariant = "a volume that was given up has one writer"
	chosen        invariant = "nothing unselected or vetoed is touched"
	unforced      invariant = "nothing is forced on a node that is renewing its Lease"
	dry           invariant = "a dry run starts nothing"
	harmless      invariant = "no running pod is stopped unless a replacement can run"
	bounded       invariant = "writes per outage are bounded"
	restored      invariant = "no pod is left running without its volume"
	keptAway      invariant = "a node stays tainted while it is fenced"
	needed        invariant = "no machine is stopped during planned work, or while it answers"
	switched      invariant = "a machine is powered off only while it is down, and once"
	givenBack     invariant = "a machine that unmoor powered off is powered on again"
	bootEnded     invariant = "the proof Watchdog means that the boot has ended"
	staysArmed    invariant = "an agent stays armed while its lease can give a proof"
	spared        invariant = "routine work resets no machine"
	armedAsNeeded invariant = "a watchdog is armed if it is needed, and only then"
	finishes      invariant = "every failover that can finish does"
	unmarked      invariant = "no taint, finalizer or fence outlives the node's clean return"
)

// freshness bounds the one allowance. No controller can know of a change that follows its
// last read, so a write that is wrong when it lands is excused if, and only if, its own
// pass read the object in question live, the write was right by the truth at that instant,
// and it was sent no later than this after that read.
const freshness = 5 * time.Second

// reading is the ground truth at the instants at which a pass made its live reads.
type reading struct {
	config *config
	pods   table[cluster.Pod]
	// renewedAt is the node's last renewal, and writable what it could write to, when its Lease was read.
	renewedAt time.Duration
	writable  []*volume
	off       bool
	fences    []*cluster.NetworkFence
	// planned is true if the Node showed planned work, and answeredFor is how long its machine had answered on the network.
	planned     bool
	answeredFor time.Duration
	// otherNodes is what the manager's cache had. No live read is made of them.
	otherNodes []*cluster.Node
	hadNode    bool
	// These are 0 for a read that was not made.
	configAt, podsAt, leaseAt time.Duration
}

// saw reports whether this very pod was on its node already.
func (r reading) saw(pod *cluster.Pod) bool {
	then := r.pods.get(pod.Name)
	return then != nil && then.UID == pod.UID && then.Node == pod.Node
}

func (r *request) follows(read time.Duration) bool { return read > 0 && r.sentAt-read <= freshness }

// excuse counts the use of the allowance.
func (w *world) excuse(applies bool) bool {
	if applies {
		w.count(excused)
	}
	return applies
}

// holds tests the settings and the pods as they are, and then as the allowance lets them be.
func (w *world) holds(r *request, test func(*config, table[cluster.Pod]) bool) bool {
	c, pods, read := w.config(), w.pods.table, r.pass.read
	if test(c, pods) {
		return true
	}
	if r.follows(read.configAt) {
		c = read.config
	}
	if r.follows(read.podsAt) {
		pods = read.pods
	}
	return w.excuse(test(c, pods))
}

// checkNoDryRun lets a failover that has begun be finished.
func (w *world) checkNoDryRun(r *request, begun bool) {
	if !begun && !w.holds(r, func(c *config, _ table[cluster.Pod]) bool { return !c.dryRun }) {
		w.violate(dry, "%s", r.name)
	}
}

// checkPodAllowed also refuses a pod that is not on the pass's node, such as a replacement with the same name.
func (w *world) checkPodAllowed(r *request, hit *cluster.Pod) {
	if !w.holds(r, func(c *config, pods table[cluster.Pod]) bool {
		pod := pods.get(hit.Name)
		return pod != nil && pod.UID == hit.UID && pod.Node == r.pass.node && w.mayTouch(c, pods, pod)
	}) {
		w.violate(chosen, "%s hit %s%s on node %q", r.name, hit.Name, hit.UID, hit.Node)
	}
}

func (w *world) checkUsersAllowed(r *request, at placement) {
	if !w.holds(r, func(c *config, pods table[cluster.Pod]) bool {
		return !slices.ContainsFunc(pods.all, func(p *cluster.Pod) bool { return at.usedBy(p) && !w.mayTouch(c, pods, p) })
	}) {
		w.violate(chosen, "%s, which a pod that may not be moved uses", r.name)
	}
}

// mayTouch is true of a pod that is chosen, and of one whose failover can no longer be called off.
func (w *world) mayTouch(c *config, pods table[cluster.Pod], pod *cluster.Pod) bool {
	return w.selected(c, pods, pod) || !c.typo && w.isDeprived(pod)
}

// selected lets a helper follow its pod. Of one whose pod is gone, only its own veto is known.
func (w *world) selected(c *config, pods table[cluster.Pod], pod *cluster.Pod) bool {
	if !pod.IsHelper() {
		return c.allows(pod, w.owners[pod.UID])
	}
	above := controllerPod(pod, pods)
	return !c.vetoes(pod, w.owners[pod.UID]) && (above == nil || w.selected(c, pods, above))
}

func (at placement) usedBy(pod *cluster.Pod) bool {
	return pod.Node == at.node && pod.Live() && uses(pod, at.volume)
}

func (w *world) checkFenceAllowed(r *request, node string) {
	if !w.holds(r, func(c *config, pods table[cluster.Pod]) bool {
		deprived := func(p *cluster.Pod) bool { return w.deprived[p.UID] }
		return !c.typo && len(fencesOf(node, w.fences.table)) > 0 || !w.fenceVetoed(c, pods, node, deprived)
	}) {
		w.violate(chosen, "%s cuts off a vetoed pod", r.name)
	}
}

// fenceVetoed passes over the pods that have lost a volume already.
func (w *world) fenceVetoed(c *config, pods table[cluster.Pod], node string, hasLost func(*cluster.Pod) bool) bool {
	return slices.ContainsFunc(pods.all, func(p *cluster.Pod) bool {
		owner := w.owners[p.UID]
		above := controllerPod(p, pods)
		vetoed := c.vetoes(p, owner) || above != nil && c.vetoes(above, w.owners[above.UID])
		return p.Node == node && p.Live() && vetoed && !hasLost(p) && owner.isBlockable()
	})
}

// checkSilent takes a node to be renewing until it has missed a renewal, or its device can truly say that it is off.
func (w *world) checkSilent(r *request, node string) {
	read := r.pass.read
	if w.now-w.renewedAt[node] > longestPause {
		return
	}
	if !w.excuse(r.follows(read.leaseAt) && (read.leaseAt-read.renewedAt > longestPause || (read.off && w.deviceOf(node) != nil))) {
		w.violate(unforced, "%s, %s after a renewal", r.name, w.now-w.renewedAt[node])
	}
}

func (w *world) writableOn(node string) (writable []*volume) {
	for _, m := range w.machines {
		for _, mount := range m.mounts {
			if m.name == node && w.canWrite(m, mount.volume) {
				writable = append(writable, mount.volume)
			}
		}
	}
	return writable
}

func (w *world) accepted(r *request, v *volume) bool {
	return w.holds(r, func(c *config, _ table[cluster.Pod]) bool { return c.methods[v.driver] == settings.None })
}

// checkProof is for each write that lets a volume go to another node.
func (w *world) checkProof(r *request, at placement) {
	for _, m := range w.machines {
		if m.name == at.node {
			w.checkCutOff(r, m, at.volume)
		}
	}
}

func (w *world) checkCutOff(r *request, m *machine, v *volume) {
	read := r.pass.read
	switch mount := m.mountOf(v); {
	case mount == nil || w.accepted(r, v):
	case !w.canWrite(m, v):
		mount.givenUp, mount.untaintable = true, w.nodes.get(m.name) == nil
	case w.excuse(r.follows(read.leaseAt) && !slices.Contains(read.writable, v) && w.renewedAt[m.name] > read.leaseAt):
		// The machine came back, and mounted the volume, after its Lease was read.
	default:
		w.violate(proven, "%s, while machine %s can write to %s", r.name, m.name, v)
	}
}

func (w *world) checkRelease(r *request, pod *cluster.Pod) {
	w.checkSilent(r, pod.Node)
	if !pod.Live() {
		return
	}
	w.countRelease(pod)
	w.checkHarmless(r, pod)
	w.checkReleases(r, pod)
	for _, v := range w.owners[pod.UID].volumes {
		w.checkProof(r, placement{v, pod.Node})
		w.released[placement{v, pod.Node}] = true
	}
	// A pod writes through its helper's volumes.
	for _, other := range r.pass.read.pods.all {
		if other.Live() && other.Node == pod.Node && helpEachOther(pod, other) {
			for _, v := range w.owners[other.UID].volumes {
				w.checkProof(r, placement{v, pod.Node})
			}
		}
	}
}

// checkHandBack allows for a kubelet stopping its own pod. It cannot speak for an earlier machine of its name.
func (w *world) checkHandBack(r *request, pod *cluster.Pod) {
	w.count(handedBack)
	if owner, m := w.owners[pod.UID], w.machine(pod.Node); owner.kind == deployment && pod.Deletion == nil && w.runs(pod) {
		for _, v := range owner.volumes {
			if v.MultiNode && v != owner.reads && w.canWrite(m, v) && !w.accepted(r, v) {
				w.violate(oneWriter, "%s, whose replacement can write to %s while it stops", r.name, v)
			}
		}
	}
	for _, m := range w.machines {
		for _, v := range w.owners[pod.UID].volumes {
			if m.name == pod.Node && m.retired && pod.Live() {
				w.checkCutOff(r, m, v)
			}
		}
	}
}

// checkOneWriter catches a proof that is undone later, as by lifting a fence or a taint too
// soon. Kubernetes' own ways to a second writer give nothing up, and so do not count.
func (w *world) checkOneWriter() {
	for _, old := range w.machines {
		for _, mount := range old.mounts {
			v := mount.volume
			otherWriter := func(m *machine) bool { return m != old && w.canWrite(m, v) }
			if mount.givenUp && w.canWrite(old, v) && slices.ContainsFunc(w.machines, otherWriter) {
				w.violate(oneWriter, "machine %s can write to %s again, and so can another", old.name, v)
			}
		}
	}
}
