package datastore

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// cachedPeers finds the pods that may narrow down where replacements of a node's pods can go.
func (s *Store) cachedPeers(pods, elsewhere []cluster.Workload) []*cluster.Pod {
	own, named := sets.New[string](), sets.New[string]()
	for _, pod := range pods {
		if !pod.Stateful() && !pod.Helped {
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
		return s.pods.Where(tied)
	}
	var peers []*cluster.Pod
	for namespace := range named {
		peers = append(peers, s.pods.WhereIn(namespace, tied)...)
	}
	inNamedNamespace := func(p *cluster.Pod) bool { return named.Has(p.Namespace) }
	for namespace := range own {
		peers = append(peers, slices.DeleteFunc(s.pods.By(byAvoidedNamespace, namespace), inNamedNamespace)...)
	}
	return peers
}

// tiedTo returns a test that fails only for a pod that no constraint can tie to any of these: none of theirs selects
// its labels, and it has no anti-affinity of its own. Without it a snapshot could hold a copy of every pod.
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
