package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// everyNamespace stands for those that a namespaceSelector may select.
const everyNamespace = "*"

// cachedPeers finds the pods that may narrow down where replacements of a node's pods can go.
func (b *Builder) cachedPeers(pods, elsewhere []cluster.Workload) []*cluster.Pod {
	own, named := sets.New[string](), sets.New[string]()
	for _, pod := range pods {
		if !pod.MayBeSelected() && !pod.Helped {
			continue
		}
		own.Insert(pod.Namespace, everyNamespace)
		if p := pod.Placement; p != nil {
			named.Insert(namespacesOf(pod.Pod, slices.Concat(p.Affinity, p.AntiAffinity))...)
			if len(p.Spread) > 0 {
				named.Insert(pod.Namespace)
			}
		}
	}
	tied := tiedTo(slices.Concat(pods, elsewhere))
	if named.Has(everyNamespace) {
		return b.CachedPodsWhere(tied)
	}
	var peers []*cluster.Pod
	for namespace := range named {
		peers = append(peers, where(b.Pods.By(PodsByNamespace, namespace), tied)...)
	}
	inNamedNamespace := func(p *cluster.Pod) bool { return named.Has(p.Namespace) }
	for namespace := range own {
		peers = append(peers, slices.DeleteFunc(b.Pods.By(PodsByAvoidedNamespace, namespace), inNamedNamespace)...)
	}
	return peers
}

// tiedTo returns a test that fails only for a pod that no constraint can tie to any of these: none of theirs selects
// its labels, and it has no anti-affinity of its own. Without it a snapshot could hold every pod.
func tiedTo(pods []cluster.Workload) func(*cluster.Pod) bool {
	selectors := map[string]labels.Selector{}
	add := func(selector *metav1.LabelSelector) {
		// One that is missing or malformed selects nothing.
		if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && selector != nil {
			selectors[parsed.String()] = parsed
		}
	}
	for _, pod := range pods {
		if p := pod.Placement; p != nil {
			for _, term := range slices.Concat(p.Affinity, p.AntiAffinity) {
				add(term.LabelSelector)
			}
			for _, constraint := range p.Spread {
				add(constraint.LabelSelector)
			}
		}
	}
	return func(other *cluster.Pod) bool {
		for _, selector := range selectors {
			if selector.Matches(&other.Labels) {
				return true
			}
		}
		return other.Placement != nil && len(other.Placement.AntiAffinity) > 0
	}
}

// namespacesOf lists the namespaces whose pods the terms may speak of.
func namespacesOf(pod *cluster.Pod, terms []corev1.PodAffinityTerm) (namespaces []string) {
	for _, term := range terms {
		switch {
		case term.NamespaceSelector != nil:
			namespaces = append(namespaces, everyNamespace)
		case len(term.Namespaces) == 0:
			namespaces = append(namespaces, pod.Namespace)
		default:
			namespaces = append(namespaces, term.Namespaces...)
		}
	}
	return namespaces
}

func avoidedNamespaces(pod *cluster.Pod) []string {
	if pod.Placement == nil {
		return nil
	}
	return namespacesOf(pod, pod.Placement.AntiAffinity)
}
