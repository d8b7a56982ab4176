package simulation

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// kind is that of a pod's controller.
type kind string

const (
	statefulSet kind = "StatefulSet"
	deployment  kind = "ReplicaSet"
	// operator reuses its pod's name, like a StatefulSet.
	operator kind = "Cluster"
	bare     kind = ""
)

// workload keeps one pod running.
type workload struct {
	name, namespace   string
	kind              kind
	consent           types.Consent
	volumes           []*volume
	toleration, grace time.Duration
	// finalizer stays on each deleted pod until finalizerLag after its deadline.
	finalizer    bool
	finalizerLag time.Duration
	created      int
}

func (w *world) addWorkload() {
	c, name := &w.clock, "app"+strconv.Itoa(len(w.workloads))
	owner := &workload{
		name: name, namespace: pick(c, "default", "default", "default", guardedNamespace),
		kind:       pick(c, statefulSet, statefulSet, statefulSet, statefulSet, statefulSet, deployment, deployment, deployment, operator, bare),
		consent:    pick(c, types.ConsentUnset, types.ConsentUnset, types.ConsentUnset, types.ConsentUnset, types.ConsentGiven, types.ConsentGiven),
		toleration: pick(c, 0, 10*time.Second, 30*time.Second, 300*time.Second), grace: pick(c, 5*time.Second, 30*time.Second),
		finalizer: w.chance(20), finalizerLag: w.between(0, 90*time.Second),
	}
	if w.chance(8) {
		owner.consent = types.ConsentRefused
	}
	if len(w.volumes) > 0 && w.chance(25) {
		owner.volumes = append(owner.volumes, pick(c, w.volumes...))
	}
	for len(owner.volumes) == 0 || len(owner.volumes) < 2 && w.chance(25) {
		d := pick(c, revoking, revoking, revoking, revoking, revoking, revoking, revoking, blocking, blocking, blocking, blocking, leaky, leaky, shared, shared, stepless)
		owner.volumes = append(owner.volumes, w.addVolume(strconv.Itoa(len(w.volumes)), d))
	}
	w.workloads = append(w.workloads, owner)
}

func uses(pod *types.Pod, v *volume) bool {
	return slices.ContainsFunc(pod.Claims, func(c types.ClaimUse) bool { return c.Name == v.PersistentVolume })
}

func (w *world) runWorkloads() {
	for _, pod := range w.pods.all {
		switch owner := w.owners[pod.UID]; {
		case pod.Deletion.Forced() && w.wall().Sub(pod.Deletion.Deadline) > owner.finalizerLag:
			w.note("pod %s%s loses its finalizer", pod.Name, pod.UID)
			w.pods.remove(pod)
			w.stir()
		case !pod.Live() && pod.Deletion == nil && owner.kind == statefulSet:
			w.deletePod(pod, 0)
		}
	}
	for _, owner := range w.workloads {
		// A Deployment replaces a pod that is Terminating. The others must wait for its name.
		served := slices.ContainsFunc(w.pods.all, func(p *types.Pod) bool {
			return w.owners[p.UID] == owner && (owner.kind != deployment || p.Live() && p.Deletion == nil)
		})
		if !served && (owner.kind != bare || owner.created == 0) {
			w.createPod(owner)
		}
	}
	for _, pod := range w.pods.all {
		if pod.Node == "" && pod.Deletion == nil {
			w.schedule(pod)
		}
	}
}

func (w *world) createPod(owner *workload) {
	pod := types.Pod{Meta: w.newMeta(owner.name), Created: w.wall().Truncate(time.Second), Phase: corev1.PodPending, Consent: owner.consent, WantsVolumes: true}
	pod.Namespace = owner.namespace
	if owner.created++; owner.kind == deployment {
		pod.Name += "-" + strconv.Itoa(owner.created)
	}
	if owner.kind != bare {
		pod.Controller = &v1alpha1.Owner{Group: "apps", Kind: string(owner.kind), Name: owner.name, UID: k8stypes.UID(owner.name)}
	}
	for _, v := range owner.volumes {
		pod.Claims = append(pod.Claims, types.ClaimUse{Name: v.PersistentVolume})
	}
	w.owners[pod.UID] = owner
	w.pods.put(pod)
}

// schedule goes by the API alone, so it can choose a machine that has just died. It
// prefers a node where another pod has one of the volumes, and at the start the first node.
func (w *world) schedule(pod *types.Pod) {
	fit := w.nodes.where(func(n *types.Node) bool { return n.IsReady() && len(n.Taints) == 0 })
	if len(fit) == 0 {
		return
	}
	node, owner := pick(&w.clock, fit...), w.owners[pod.UID]
	if w.now < firstOutage && w.chance(80) {
		node = fit[0]
	}
	for _, other := range w.pods.all {
		beside := w.nodes.get(other.Node)
		if other.Live() && slices.Contains(fit, beside) && slices.ContainsFunc(owner.volumes, func(v *volume) bool { return uses(other, v) }) {
			node = beside
		}
	}
	w.note("pod %s%s (%s) with %v goes to %s", pod.Key(), pod.UID, owner.kind, owner.volumes, node.Name)
	w.pods.update(pod, func(p *types.Pod) { p.Node = node.Name })
	w.stir()
}
