package datastore

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// needs walks the references that CachedSnapshot and CachedWorkload follow, as far as they have been read.
// Whatever those come to look up in a partial cache must be added here.
type needs struct {
	*Excerpt
	// parts are to be read next.
	parts parts
	// followed holds the pods whose owners are wanted.
	followed []*cluster.Pod
}

func (e *Excerpt) needsOf(q Question) *needs {
	n := &needs{Excerpt: e, parts: parts{}}
	if len(e.nodes.All()) <= e.ReadsAllPodsUpTo && !n.have(part{of: e.pods.Feed}) {
		return n
	}
	// A deleted node counts as down while it has pods.
	for _, node := range slices.Concat(q.UsageOf, e.deletedNodes()) {
		n.have(part{of: e.pods.Feed, node: node})
	}
	for _, name := range q.Pods {
		n.podNamed(name.Namespace, name.Name, longestOwnerChain)
	}
	for _, namespace := range q.Namespaces {
		n.have(part{of: e.pods.Feed, namespace: namespace})
		for _, pod := range e.pods.In(namespace) {
			n.ancestors(pod)
		}
	}
	if len(q.Nodes)+len(q.Placed) > 0 {
		n.waitingElsewhere()
	}
	for _, node := range q.Nodes {
		n.snapshot(node, false)
	}
	for _, node := range q.Placed {
		n.snapshot(node, true)
	}
	return n
}

// have reports whether the part has been read, and otherwise asks for it.
func (n *needs) have(p part) bool {
	if n.loaded.cover(p) {
		return true
	}
	n.parts[p] = true
	return false
}

func (n *needs) snapshot(node string, placed bool) {
	snapshot := cluster.Snapshot{
		NodeName:    node,
		Node:        n.nodes.Get(node),
		Attachments: n.attachments.By(cache.ByNode, node),
		Records:     oldestFirst(n.records.By(byOpenNode, node)),
	}
	for _, a := range snapshot.Attachments {
		n.volume(a.PersistentVolume)
	}
	if !n.have(part{of: n.pods.Feed, node: node}) {
		return
	}
	for _, pod := range n.CachedPodsOn(node) {
		n.workload(pod.Pod, longestOwnerChain)
		n.peers(pod, placed)
		if slices.ContainsFunc(pod.Mounts, func(m cluster.Mount) bool { return len(n.nodes.By(byVolume, string(m.Name))) > 1 }) {
			// The pods that share it from other nodes.
			n.have(part{of: n.pods.Feed, namespace: pod.Namespace})
		}
	}
	for _, entry := range unreplaced(n.CachedOpenRecord(node)) {
		n.replacement(entry)
	}
	for _, pod := range n.cachedElsewhere(snapshot) {
		n.workload(pod.Pod, longestOwnerChain)
	}
}

// waitingElsewhere starts from the pods, since nothing selects those that use a volume,
// nor the other PersistentVolumes for the same storage.
func (n *needs) waitingElsewhere() {
	n.have(part{of: n.pods.Feed, phase: corev1.PodPending})
	for _, pod := range n.pods.All() {
		if pod.Phase == corev1.PodPending {
			n.mounts(pod)
		}
	}
}

func (n *needs) replacement(entry v1alpha1.PodRecord) {
	switch pod := n.pods.Get(types.Key(entry.Namespace, entry.Name)); {
	case pod != nil && pod.UID == entry.UID && pod.Live():
		// None is looked for until this one has gone.
	case entry.WaitsElsewhere || entry.Owner == nil || entry.Owner.Kind == cluster.KindStatefulSet:
		n.have(part{of: n.pods.Feed, namespace: entry.Namespace, name: entry.Name})
	default:
		n.have(part{of: n.pods.Feed, namespace: entry.Namespace})
	}
}

func (n *needs) podNamed(namespace, name string, levels int) *cluster.Pod {
	n.have(part{of: n.pods.Feed, namespace: namespace, name: name})
	pod := n.pods.Get(types.Key(namespace, name))
	if pod != nil {
		n.workload(pod, levels)
	}
	return pod
}

func (n *needs) workload(pod *cluster.Pod, levels int) {
	n.mounts(pod)
	n.ancestors(pod)
	n.have(part{of: n.namespaces.Feed, name: pod.Namespace})
	if pod.IsHelper() && levels > 0 {
		if above := n.podNamed(pod.Namespace, pod.Controller.Name, levels-1); above != nil && above.Node != "" {
			// Its other helpers.
			n.have(part{of: n.pods.Feed, node: above.Node})
		}
	}
}

func (n *needs) mounts(pod *cluster.Pod) {
	for _, use := range pod.Claims {
		n.have(part{of: n.claims.Feed, namespace: pod.Namespace, name: use.Name})
		if claim := n.claims.Get(types.Key(pod.Namespace, use.Name)); claim != nil {
			n.volume(claim.PersistentVolume)
		}
	}
}

func (n *needs) volume(name string) {
	if name == "" {
		return
	}
	n.have(part{of: n.volumes.Feed, name: name})
	if pv := n.volumes.Get(name); pv != nil && pv.Volume.ReadOnly {
		// Any other could make the same storage writable.
		n.have(part{of: n.volumes.Feed})
	}
}

func (n *needs) ancestors(pod *cluster.Pod) {
	n.followed = append(n.followed, pod)
	for owner := range n.ownerChain(pod.Namespace, pod.Controller) {
		if owner.watch != nil {
			n.have(part{of: owner.watch.Feed, namespace: pod.Namespace, name: owner.Name})
		}
	}
}

// peers asks for the pods that the pod's own constraints select, and if placed for those that may have one against it.
func (n *needs) peers(pod cluster.Workload, placed bool) {
	mayMove := pod.Stateful() || pod.Helped
	if placed && (mayMove || pod.Attacher) {
		// These include its siblings.
		n.have(part{of: n.pods.Feed, namespace: pod.Namespace})
	}
	if !mayMove || pod.Placement == nil {
		return
	}
	for _, term := range slices.Concat(pod.Placement.Affinity, pod.Placement.AntiAffinity) {
		if term.NamespaceSelector != nil {
			n.have(part{of: n.namespaces.Feed})
		}
		for _, namespace := range namespacesOf(pod.Pod, []corev1.PodAffinityTerm{term}) {
			n.selected(namespace, term.LabelSelector)
		}
	}
	for _, constraint := range pod.Placement.Spread {
		n.selected(pod.Namespace, constraint.LabelSelector)
	}
}

func (n *needs) selected(namespace string, selector *metav1.LabelSelector) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || selector == nil {
		// It selects nothing.
		return
	}
	if namespace == everyNamespace {
		namespace = metav1.NamespaceAll
	}
	n.have(part{of: n.pods.Feed, namespace: namespace, labels: parsed.String()})
}
