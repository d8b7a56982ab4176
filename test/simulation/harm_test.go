package simulation

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// This file judges whether a failover leaves a workload worse off than none would.

func helpEachOther(a, b *cluster.Pod) bool {
	return a.IsHelper() && a.Controller.UID == b.UID || b.IsHelper() && b.Controller.UID == a.UID
}

func (owner *workload) isBlockable() bool {
	return slices.ContainsFunc(owner.volumes, func(v *volume) bool { return v.driver == blocking })
}

func (w *world) linked(a, b *cluster.Pod) bool {
	usedByB := func(v *volume) bool { return uses(b, v) }
	return a.Node == b.Node && (helpEachOther(a, b) || slices.ContainsFunc(w.owners[a.UID].volumes, usedByB))
}

// takeFromUsers notes that a volume is being taken from a node, whoever does that.
func (w *world) takeFromUsers(at placement) {
	w.taken[at] = true
	for _, pod := range w.pods.all {
		if pod.Node == at.node && uses(pod, at.volume) {
			w.deprive(pod)
		} else if !pod.Started && uses(pod, at.volume) {
			// A pod that waits for it needs all that it has on that node.
			for _, v := range w.owners[pod.UID].volumes {
				w.taken[placement{v, at.node}] = true
			}
		}
	}
}

func (w *world) deprive(pod *cluster.Pod) {
	if w.deprived[pod.UID] {
		return
	}
	w.deprived[pod.UID] = true
	for _, v := range w.owners[pod.UID].volumes {
		w.taken[placement{v, pod.Node}] = true
	}
	for _, other := range w.pods.all {
		if w.linked(pod, other) {
			w.deprive(other)
		}
	}
}

// isDeprived is also true of a pod that came after the volume was taken, and for that reason cannot use it.
func (w *world) isDeprived(pod *cluster.Pod) bool {
	taken := func(v *volume) bool { return w.taken[placement{v, pod.Node}] }
	return w.deprived[pod.UID] || slices.ContainsFunc(w.pods.all, func(other *cluster.Pod) bool {
		return (other == pod || w.linked(pod, other)) && slices.ContainsFunc(w.owners[other.UID].volumes, taken)
	})
}

func (w *world) runs(pod *cluster.Pod) bool {
	m := w.machine(pod.Node)
	return pod.Live() && pod.Started && !slices.ContainsFunc(w.owners[pod.UID].volumes, func(v *volume) bool { return m.mountOf(v) == nil })
}

// checkCut is for a write that takes a volume from the pods that use it.
func (w *world) checkCut(r *request, at placement) {
	for _, pod := range w.pods.where(at.usedBy) {
		w.checkHarmless(r, pod)
		if w.runs(pod) && r.pass.read.saw(pod) {
			w.cutOff[pod.UID] = w.machine(pod.Node).boots
		}
	}
}

// checkHarmless is for a write that stops a pod. One that is being deleted has nothing left to lose.
func (w *world) checkHarmless(r *request, pod *cluster.Pod) {
	read := r.pass.read
	if !w.runs(pod) || pod.Deletion != nil || w.isDeprived(pod) || read.off || !read.saw(pod) {
		return
	}
	owner := w.owners[pod.UID]
	if !w.holds(r, func(c *config, pods table[cluster.Pod]) bool {
		return pods.get(pod.Name) != nil && w.selected(c, pods, pods.get(pod.Name))
	}) {
		w.violate(harmless, "%s stops %s, which is not moved", r.name, pod.Name)
	}
	hasPlace := slices.ContainsFunc(read.otherNodes, func(n *cluster.Node) bool { return w.fits(owner, n) })
	comesBack := owner.tie == byToleration && read.hadNode && w.nodes.get(pod.Node) != nil
	if owner.kind != bare && owner.kind != helper && (!hasPlace || comesBack) {
		w.violate(harmless, "%s stops %s, which has nowhere to go", r.name, pod.Name)
	}
}

// leftWithoutVolume names a pod that still runs on the mount that unmoor cut off, or is empty.
func (w *world) leftWithoutVolume() string {
	for _, pod := range w.pods.all {
		if boot, cut := w.cutOff[pod.UID]; cut && pod.Live() && pod.Deletion == nil && w.machine(pod.Node).boots == boot {
			return "pod " + pod.Name + " runs on, though its volume was cut off"
		}
	}
	return ""
}

// outage counts what has been written since a node was last heard from.
type outage struct {
	began  time.Duration
	writes int
	// releases holds the times at which a workload's pod was released that came after the release before.
	releases map[*workload][]time.Time
}

const (
	// mostReleases is the pod, one replacement that lands on the node again, and one that a user's delete brings.
	mostReleases = 3
	mostWrites   = 300
)

func (w *world) outageOf(node string) *outage {
	if o := w.outages[node]; o == nil || o.began != w.heardAt[node] {
		w.outages[node] = &outage{began: w.heardAt[node], releases: map[*workload][]time.Time{}}
	}
	return w.outages[node]
}

func (w *world) checkWrites(r *request) {
	if w.managers[0].leading && w.managers[1].leading {
		// Each corrects the other's record for as long as both lead, which a real election keeps to seconds.
		return
	}
	o := w.outageOf(r.pass.node)
	if o.writes++; o.writes > mostWrites {
		w.violate(bounded, "%s is write %d for node %s", r.name, o.writes, r.pass.node)
	}
}

func (w *world) checkReleases(r *request, pod *cluster.Pod) {
	o, owner := w.outageOf(pod.Node), w.owners[pod.UID]
	chain := o.releases[owner]
	if len(chain) > 0 && pod.Created.Before(chain[len(chain)-1].Truncate(time.Second)) {
		// Kubernetes made this one by itself, as it does again and again under the out-of-service taint.
		return
	}
	if o.releases[owner] = append(chain, w.wall()); len(chain) == mostReleases {
		w.violate(bounded, "%s is release %d of that workload", r.name, len(chain)+1)
	}
}

// checkUnfenced is for lifting the taint.
func (w *world) checkUnfenced(r *request, node *cluster.Node) {
	inPlace := func(f *cluster.NetworkFence) bool { return f.NodeUID == node.UID && (!f.Lifting || !f.Done) }
	// A fence that an earlier pass asked for may land after this one's read.
	if slices.ContainsFunc(r.pass.read.fences, inPlace) {
		w.violate(keptAway, "%s", r.name)
	}
}
