package simulation

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/cluster"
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
	// helper holds volumes for the pod of another workload, on that pod's node.
	helper kind = "Pod"
)

// tie is what keeps a workload's pods on the first node, or lets them back onto it.
type tie string

const (
	untied       tie = ""
	byNodeName   tie = "nodeName"
	bySelector   tie = "nodeSelector"
	byToleration tie = "tolerates every taint"
)

func (w *world) placementOf(t tie) *cluster.Placement {
	return map[tie]*cluster.Placement{
		byNodeName:   {NamesNode: true},
		bySelector:   {NodeSelector: map[string]string{corev1.LabelHostname: w.names[0]}},
		byToleration: {Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}},
	}[t]
}

// workload keeps one pod running.
type workload struct {
	name, namespace   string
	kind              kind
	allow             cluster.AllowDeletion
	volumes           []*volume
	toleration, grace time.Duration
	// finalizer stays on each deleted pod until finalizerLag after its deadline.
	finalizer    bool
	finalizerLag time.Duration
	created      int
	tie          tie
	// helps is the workload of a helper's pod.
	helps *workload
	// reads is a volume of another workload's that this one's pods name as read-only, or nil.
	reads *volume
}

func (w *world) addWorkload() {
	c, name := &w.clock, "app"+strconv.Itoa(len(w.workloads))
	owner := &workload{
		name: name, namespace: pick(c, "default", "default", "default", guardedNamespace),
		kind: pick(c, statefulSet, statefulSet, statefulSet, statefulSet, statefulSet, deployment, deployment, deployment, operator, bare),
		allow: pick(c,
			cluster.AllowDeletionUnset, cluster.AllowDeletionUnset, cluster.AllowDeletionUnset, cluster.AllowDeletionUnset,
			cluster.AllowDeletionTrue, cluster.AllowDeletionTrue),
		toleration: pick(c, 0, 10*time.Second, 30*time.Second, 300*time.Second), grace: pick(c, 5*time.Second, 30*time.Second),
		finalizer: w.chance(20), finalizerLag: w.between(0, 90*time.Second),
	}
	if w.chance(8) {
		owner.allow = cluster.AllowDeletionFalse
	}
	if len(w.volumes) > 0 && w.chance(25) {
		v := pick(c, w.volumes...)
		if owner.volumes = append(owner.volumes, v); v.driver != shared && w.chance(30) {
			owner.reads = v
		}
	}
	if w.chance(15) {
		owner.tie = pick(c, byNodeName, bySelector, byToleration)
	}
	for len(owner.volumes) == 0 || len(owner.volumes) < 2 && w.chance(25) {
		d := pick(c,
			revoking, revoking, revoking, revoking, revoking, revoking, revoking,
			blocking, blocking, blocking, blocking,
			leaky, leaky, shared, shared, stepless, exported, exported, exported)
		if w.equipment == watchdogs && w.chance(60) {
			d = leaky
		}
		owner.volumes = append(owner.volumes, w.addVolume(strconv.Itoa(len(w.volumes)), d))
	}
	w.workloads = append(w.workloads, owner)
	if w.chance(12) {
		w.workloads = append(w.workloads, &workload{
			name: name + "-helper", namespace: owner.namespace, kind: helper, helps: owner, toleration: owner.toleration, grace: owner.grace,
			volumes: []*volume{w.addVolume(strconv.Itoa(len(w.volumes)), pick(c, revoking, revoking, blocking, leaky))},
		})
	}
}

func uses(pod *cluster.Pod, v *volume) bool {
	return slices.ContainsFunc(pod.Claims, func(c cluster.ClaimUse) bool { return c.Name == v.PersistentVolume })
}

func (w *world) runWorkloads() {
	for _, pod := range w.pods.all {
		switch owner := w.owners[pod.UID]; {
		case pod.Deletion.Forced() && w.wall().Sub(pod.Deletion.Deadline) > owner.finalizerLag:
			w.note("pod %s%s loses its finalizer", pod.Name, pod.UID)
			w.pods.remove(pod)
			w.stir()
		case !pod.Live() && pod.Deletion == nil && (owner.kind == statefulSet || owner.kind == helper):
			w.deletePod(pod, 0)
		case owner.kind == helper && pod.Deletion == nil && controllerPod(pod, w.pods.table) == nil:
			w.deletePod(pod, owner.grace)
		}
	}
	for _, owner := range w.workloads {
		if owner.kind == helper {
			w.runHelpers(owner)
			continue
		}
		// A Deployment replaces a pod that is Terminating. The others must wait for its name.
		served := slices.ContainsFunc(w.pods.all, func(p *cluster.Pod) bool {
			return w.owners[p.UID] == owner && (owner.kind != deployment || p.Live() && p.Deletion == nil)
		})
		if !served && (owner.kind != bare || owner.created == 0) {
			w.createPod(owner, nil)
		}
	}
	for _, pod := range w.pods.all {
		if pod.Node == "" && pod.Deletion == nil {
			w.schedule(pod)
		}
	}
}

// runHelpers gives each running pod of the workload that is helped one helper.
func (w *world) runHelpers(owner *workload) {
	for _, pod := range w.pods.all {
		helped := func(p *cluster.Pod) bool { return p.IsHelper() && p.Controller.UID == pod.UID }
		running := pod.Node != "" && pod.Live() && pod.Deletion == nil
		if w.owners[pod.UID] == owner.helps && running && w.machine(pod.Node).connected() && !slices.ContainsFunc(w.pods.all, helped) {
			w.createPod(owner, pod)
		}
	}
}

func controllerPod(pod *cluster.Pod, pods table[cluster.Pod]) *cluster.Pod {
	if pod.IsHelper() {
		if above := pods.get(pod.Controller.Name); above != nil && above.UID == pod.Controller.UID {
			return above
		}
	}
	return nil
}

// createPod takes the pod that a helper is for.
func (w *world) createPod(owner *workload, above *cluster.Pod) {
	pod := cluster.Pod{
		Meta: w.newMeta(owner.name), Created: w.wall().Truncate(time.Second),
		Phase: corev1.PodPending, AllowDeletion: owner.allow, WantsVolumes: true,
	}
	pod.Namespace, pod.Placement = owner.namespace, w.placementOf(owner.tie)
	if owner.tie == byNodeName {
		pod.Node = w.names[0]
	}
	if owner.created++; owner.kind == deployment || owner.kind == helper {
		pod.Name += "-" + strconv.Itoa(owner.created)
	}
	if above != nil {
		pod.Node, pod.Controller = above.Node, &v1alpha1.Owner{Kind: string(helper), Name: above.Name, UID: above.UID}
	} else if owner.kind != bare {
		pod.Controller = &v1alpha1.Owner{Group: "apps", Kind: string(owner.kind), Name: owner.name, UID: k8stypes.UID(owner.name)}
	}
	for _, v := range owner.volumes {
		pod.Claims = append(pod.Claims, cluster.ClaimUse{Name: v.PersistentVolume, ReadOnly: v == owner.reads})
	}
	w.owners[pod.UID] = owner
	w.pods.put(pod)
	w.stir()
}

// fits reports whether the API shows a healthy node that the workload's pods may run on.
func (w *world) fits(owner *workload, node *cluster.Node) bool {
	tiedToFirst := owner.tie == bySelector || owner.tie == byNodeName
	return node.IsReady() && (len(node.Taints) == 0 || owner.tie == byToleration) && (!tiedToFirst || node.Name == w.names[0])
}

// schedule goes by the API alone, so it can choose a machine that has just died. It
// prefers a node where another pod has one of the volumes, and at the start the first node.
func (w *world) schedule(pod *cluster.Pod) {
	owner := w.owners[pod.UID]
	fit := w.nodes.where(func(n *cluster.Node) bool { return owner.tie == byToleration || w.fits(owner, n) })
	if len(fit) == 0 {
		return
	}
	node := pick(&w.clock, fit...)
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
	w.pods.update(pod, func(p *cluster.Pod) { p.Node = node.Name })
	w.stir()
}
