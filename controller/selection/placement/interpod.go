package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// rule is a constraint that depends on where other pods run.
type rule struct {
	obstacle Obstacle
	allows   func(*cluster.Node) bool
}

func (f *Filter) interPodRules(pod *cluster.Pod, around Cluster) (rules []rule) {
	staying := around.stayingPods()
	for _, term := range f.demands.Affinity {
		rules = append(rules, around.affinityRule(pod, term.TopologyKey, staying))
	}
	for _, term := range f.demands.AntiAffinity {
		rules = append(rules, keepOut(term.TopologyKey, domainsOf(term.TopologyKey, staying, around.selects(pod, term))))
	}
	for _, other := range staying {
		for _, term := range other.Demands().AntiAffinity {
			if domain, found := other.On.Labels[term.TopologyKey]; found && around.selects(other.Pod, term)(pod) {
				rules = append(rules, keepOut(term.TopologyKey, map[string]int{domain: 1}))
			}
		}
	}
	for _, constraint := range f.demands.Spread {
		rules = append(rules, f.spreadRule(pod, constraint, staying, around.Nodes))
	}
	return rules
}

// stayingPods returns the other pods where they will be.
func (c Cluster) stayingPods() (staying []Placed) {
	moving := sets.New[k8stypes.UID]()
	for _, pod := range c.Leaving {
		moving.Insert(pod.UID)
	}
	for _, assumed := range c.Assumed {
		if !moving.Has(assumed.UID) {
			staying = append(staying, assumed)
		}
		moving.Insert(assumed.UID)
	}
	if len(c.Peers) == 0 {
		return staying
	}
	nodes := make(map[string]*cluster.Node, len(c.Nodes))
	for _, node := range c.Nodes {
		nodes[node.Name] = node
	}
	for _, peer := range c.Peers {
		if node := nodes[peer.Node]; node != nil && peer.Live() && !moving.Has(peer.UID) {
			staying = append(staying, Placed{peer, node})
		}
	}
	return staying
}

// selects returns the test of a term that the pod has.
func (c Cluster) selects(pod *cluster.Pod, term corev1.PodAffinityTerm) func(*cluster.Pod) bool {
	pods, namespaces := cluster.SelectorOf(term.LabelSelector), cluster.SelectorOf(term.NamespaceSelector)
	inScope := func(namespace string) bool {
		if term.NamespaceSelector == nil && len(term.Namespaces) == 0 {
			return namespace == pod.Namespace
		}
		return slices.Contains(term.Namespaces, namespace) || namespaces.Matches(c.LabelsOfNamespace(namespace))
	}
	return func(other *cluster.Pod) bool { return pods.Matches(other.Labels) && inScope(other.Namespace) }
}

// domainsOf counts the matching pods by the value that their node has for the key.
func domainsOf(key string, pods []Placed, match func(*cluster.Pod) bool) map[string]int {
	domains := map[string]int{}
	for _, pod := range pods {
		if domain, found := pod.On.Labels[key]; found && match(pod.Pod) {
			domains[domain]++
		}
	}
	return domains
}

func keepOut(key string, domains map[string]int) rule {
	return rule{AntiAffinity, func(node *cluster.Node) bool {
		domain, found := node.Labels[key]
		return !found || domains[domain] == 0
	}}
}

// affinityRule counts only the pods that match all of the pod's terms, as the scheduler does.
func (c Cluster) affinityRule(pod *cluster.Pod, key string, staying []Placed) rule {
	var terms []func(*cluster.Pod) bool
	for _, term := range pod.Demands().Affinity {
		terms = append(terms, c.selects(pod, term))
	}
	match := func(other *cluster.Pod) bool {
		return !slices.ContainsFunc(terms, func(selects func(*cluster.Pod) bool) bool { return !selects(other) })
	}
	domains := domainsOf(key, staying, match)
	// With no such pod left, the first of those that move may go anywhere, and the rest follow it.
	first := len(domains) == 0 && slices.ContainsFunc(c.Leaving, match)
	return rule{PodAffinity, func(node *cluster.Node) bool {
		domain, found := node.Labels[key]
		return found && (first || domains[domain] > 0)
	}}
}

// spreadRule counts the down node's domain too, unless the constraint honours taints. That empty
// domain is what keeps a replacement from doubling up elsewhere.
func (f *Filter) spreadRule(pod *cluster.Pod, c corev1.TopologySpreadConstraint, staying []Placed, nodes []*cluster.Node) rule {
	counts := func(node *cluster.Node) bool {
		honoursAffinity := ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor
		honoursTaints := ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor
		if honoursAffinity && !matches(f.affinity, node) {
			return false
		}
		if !honoursTaints {
			return true
		}
		return node.Name != pod.Node && f.toleratesTaintsOf(node)
	}
	selector := cluster.SelectorOf(c.LabelSelector)
	match := func(other *cluster.Pod) bool {
		differs := func(key string) bool { return pod.Labels.Has(key) && other.Labels.Get(key) != pod.Labels.Get(key) }
		return other.Namespace == pod.Namespace && selector.Matches(other.Labels) && !slices.ContainsFunc(c.MatchLabelKeys, differs)
	}
	counted := slices.DeleteFunc(slices.Clone(staying), func(p Placed) bool { return p.Deletion != nil || !match(p.Pod) || !counts(p.On) })
	domains := domainsOf(c.TopologyKey, counted, match)
	for _, node := range nodes {
		if domain, found := node.Labels[c.TopologyKey]; found && domains[domain] == 0 && counts(node) {
			domains[domain] = 0
		}
	}
	room := int(c.MaxSkew)
	if len(domains) >= int(max(1, ptr.Deref(c.MinDomains, 1))) {
		room += slices.Min(slices.Collect(maps.Values(domains)))
	}
	if match(pod) {
		room--
	}
	return rule{Spread, func(node *cluster.Node) bool {
		domain, found := node.Labels[c.TopologyKey]
		return found && domains[domain] <= room
	}}
}
