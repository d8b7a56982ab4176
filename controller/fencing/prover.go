package fencing

import (
	"slices"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Prover takes proof that the node can no longer write to a volume. Every proof is worked out
// afresh from the snapshot, so one that no longer holds is not found.
type Prover struct {
	outage   *Outage
	byMethod map[settings.Method]Fence
	// Fences holds every method's Fence. NodeFences and OffFences hold those of them that implement these interfaces.
	Fences     []Fence
	NodeFences []NodeFence
	OffFences  []OffFence
	// CouldMove blocks if stopping the machine would do the pod no good. It must be set before ForPod is called.
	CouldMove func(cluster.Workload) types.Verdict
	// nodeFenceRefusal blocks once an OffFence is to be used in place of any new NodeFence.
	nodeFenceRefusal types.Verdict
}

// NewProver makes each method's Fence for one decision.
func NewProver(o *Outage, methods []Method) *Prover {
	p := &Prover{outage: o, byMethod: map[settings.Method]Fence{}}
	for _, m := range methods {
		fence := m.New(o)
		p.Fences = append(p.Fences, fence)
		if offFence, is := fence.(OffFence); is {
			p.OffFences = append(p.OffFences, offFence)
			continue
		}
		p.byMethod[m.Name] = fence
		if nodeFence, is := fence.(NodeFence); is {
			p.NodeFences = append(p.NodeFences, nodeFence)
		}
	}
	return p
}

// ForPod assesses a volume for one pod's failover. This is the proof on which a pod is released. It is
// ForMount, except that not every pod may start a NodeFence.
func (p *Prover) ForPod(pod cluster.Workload, mount cluster.Mount) Assessment {
	o := p.outage
	if unmounted(o, pod, mount) {
		return Assessment{Proof: v1alpha1.ProofUnmounted}
	}
	if detachedBefore(o, pod, mount) {
		return Assessment{Proof: v1alpha1.ProofDetach}
	}
	mayStart := func(pod cluster.Workload) bool { return selection.MayStartNodeFence(pod, o.Config) }
	a := p.unlessFutile(pod, p.ForMount(mount))
	if a.WholeNode && !p.begun(o.Describe(mount)) && !mayStart(pod) && !slices.ContainsFunc(o.Users(mount.Name), mayStart) {
		return p.fenceNotStarted(o.Describe(mount))
	}
	return a
}

// ForMount assesses a volume that a pod uses or waits for.
func (p *Prover) ForMount(mount cluster.Mount) Assessment {
	o := p.outage
	switch {
	case selection.PinnedTo(mount.Volume, o.NodeName):
		return Assessment{Proof: v1alpha1.ProofNodeLocal}
	case readOnly(o, mount):
		return Assessment{Proof: v1alpha1.ProofReadOnly}
	}
	volume := o.Describe(mount)
	a := p.byItsMethod(volume, o.methodOfMount(mount, volume))
	if a.Proof == "" && mount.Handle != "" && !mount.SkipsAttach {
		if unused, applies := neverMounted(o, volume); applies {
			return unused
		}
	}
	return a
}

// ForEntry assesses a volume whose pods are gone, so that only the record is left of them.
func (p *Prover) ForEntry(volume *v1alpha1.VolumeRecord) Assessment {
	mayStart := func(pod v1alpha1.PodRecord) bool {
		return pod.StartedAt != nil && slices.Contains(pod.Volumes, volume.Name) && selection.OwnerMayStartNodeFence(pod.Owner, p.outage.Config)
	}
	a := p.byItsMethod(volume, p.outage.methodOfEntry(volume))
	if a.WholeNode && !p.begun(volume) && !slices.ContainsFunc(p.outage.Status.Pods, mayStart) {
		return p.fenceNotStarted(volume)
	}
	return a
}

// byItsMethod judges a writable volume by its method, for which a machine that is off may stand in.
func (p *Prover) byItsMethod(volume *v1alpha1.VolumeRecord, choice method.Choice) (a Assessment) {
	fence := p.byMethod[choice.Method]
	switch {
	case choice.IsForcedAttach():
		return Assessment{Proof: v1alpha1.ProofForcedAttach}
	case choice.Method == settings.None:
		return Assessment{Proof: v1alpha1.ProofAccepted}
	case fence != nil:
		a = fence.Assess(volume)
	default:
		a.Verdict = awaitingOff(p.outage, volume, choice)
	}
	if a.WholeNode && p.nodeFenceRefusal.Blocks() && !p.begun(volume) {
		a = Assessment{Verdict: p.nodeFenceRefusal}
	}
	// A volume whose class cannot be read may have a fence of its own, which would come first.
	noFence := a.Request == nil && choice.Override != method.UnreadAnnotation
	if a.Proof == "" && (noFence || p.escalated(volume)) {
		return p.standIn(volume, a, fence != nil)
	}
	return a
}

func (p *Prover) begun(volume *v1alpha1.VolumeRecord) bool {
	return slices.ContainsFunc(p.NodeFences, func(f NodeFence) bool { return f.Begun(volume) })
}

// fenceNotStarted refuses to start a NodeFence when every pod that needs it was selected only by its annotation.
// Nor is the machine turned off instead, which would be harsher.
func (p *Prover) fenceNotStarted(volume *v1alpha1.VolumeRecord) Assessment {
	if p.outage.Health.Off {
		return Assessment{Proof: p.outage.Health.OffProof()}
	}
	return Assessment{Verdict: p.outage.Unproven(reason.FenceNotStarted,
		"Volume %s needs a fence that cuts off the whole node, and an annotation alone does not start one. Select the pod by %s or %s, or",
		volume.Label(), settings.NamePolicy, settings.NameControllerOwned).Until(types.NodeFenceStart)}
}

// NodeFenceOf returns the fence of the whole node that would take the volume away, or nil.
func (p *Prover) NodeFenceOf(mount cluster.Mount) NodeFence {
	if i := slices.IndexFunc(p.NodeFences, func(f NodeFence) bool { return f.Reaches(mount) }); i >= 0 {
		return p.NodeFences[i]
	}
	return nil
}

// State sums up the NodeFences.
func (p *Prover) State() (all State) {
	for _, fence := range p.NodeFences {
		s := fence.State()
		all = State{all.Fenced || s.Fenced, all.Lifting || s.Lifting, all.Unknown || s.Unknown}
	}
	return all
}

// NeedsNoDetach reports whether one pod can leave a volume to the others on the node: neither its
// replacement nor its proof needs the volume to be detached.
func (p *Prover) NeedsNoDetach(mount cluster.Mount) bool {
	o := p.outage
	if a := o.AttachmentOf(mount.Volume); a != nil && a.Deleting {
		return false
	}
	return !slices.ContainsFunc(append(o.MountsOf(mount.Name), mount), func(m cluster.Mount) bool {
		if !m.Attachable() {
			return false
		}
		if !m.MultiNode {
			return true
		}
		fencedByDetach := method.For(m, o.Config.Fencing).Method == settings.Detach
		return fencedByDetach && !o.Health.ConfirmedOff && !readOnly(o, m)
	})
}
