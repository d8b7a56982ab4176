package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/selection/placement"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func node(name, zone string) *cluster.Node {
	return &cluster.Node{
		Meta:   cluster.Meta{Name: name},
		Ready:  corev1.ConditionTrue,
		Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: zone},
	}
}

func pod(app, node string, demands *cluster.Placement) *cluster.Pod {
	return &cluster.Pod{
		Meta:      cluster.Meta{Namespace: "shop", UID: k8stypes.UID(app + node)},
		Node:      node,
		Labels:    cluster.Labels("app=" + app + ",tier=data"),
		Placement: demands,
	}
}

func app(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func term(name, key string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{LabelSelector: app(name), TopologyKey: key}}
}

func inZone(zone string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
	}}}}
}

// The pod db leaves node a in zone east, and is tried on node b in zone west. Node c is in the west too.
func TestWhatKeepsAReplacementOffANode(t *testing.T) {
	dedicated := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
	spread := func(skew int32, taints corev1.NodeInclusionPolicy) cluster.Placement {
		return cluster.Placement{Spread: []corev1.TopologySpreadConstraint{
			{MaxSkew: skew, TopologyKey: corev1.LabelHostname, LabelSelector: app("db"), NodeTaintsPolicy: &taints},
		}}
	}
	siblings := []*cluster.Pod{pod("db", "b", nil), pod("db", "c", nil)}
	stranger := pod("db", "b", nil)
	stranger.Namespace = "other"
	for name, c := range map[string]struct {
		demands cluster.Placement
		volume  *corev1.NodeSelector
		change  func(*cluster.Node)
		peers   []*cluster.Pod
		want    placement.Obstacle
	}{
		"nothing":   {},
		"nodeName":  {demands: cluster.Placement{NamesNode: true}, want: placement.NodeName},
		"not Ready": {change: func(n *cluster.Node) { n.Ready = corev1.ConditionUnknown }, want: placement.NotReady},
		"a cordon":  {change: func(n *cluster.Node) { n.Unschedulable = true }, want: placement.Cordon},
		"a taint":   {change: func(n *cluster.Node) { n.Taints = []corev1.Taint{dedicated} }, want: placement.Taint},
		"a taint that it tolerates": {
			demands: cluster.Placement{Tolerations: []corev1.Toleration{{Key: "dedicated"}}},
			change:  func(n *cluster.Node) { n.Taints = []corev1.Taint{dedicated} },
		},
		"a soft taint": {change: func(n *cluster.Node) {
			n.Taints = []corev1.Taint{{Key: "spot", Effect: corev1.TaintEffectPreferNoSchedule}}
		}},
		"nodeSelector": {
			demands: cluster.Placement{NodeSelector: map[string]string{corev1.LabelHostname: "a"}},
			want:    placement.NodeAffinity,
		},
		"node affinity":            {demands: cluster.Placement{NodeAffinity: inZone("east")}, want: placement.NodeAffinity},
		"a volume in another zone": {volume: inZone("east"), want: placement.VolumeTopology},
		"a volume in that zone":    {volume: inZone("west")},

		"a sibling there": {
			demands: cluster.Placement{AntiAffinity: term("db", corev1.LabelHostname)},
			peers:   siblings,
			want:    placement.AntiAffinity,
		},
		"a sibling on another node": {demands: cluster.Placement{AntiAffinity: term("db", corev1.LabelHostname)}, peers: siblings[1:]},
		"a sibling in the zone": {
			demands: cluster.Placement{AntiAffinity: term("db", corev1.LabelTopologyZone)},
			peers:   siblings[1:],
			want:    placement.AntiAffinity,
		},
		"a namesake from another namespace": {
			demands: cluster.Placement{AntiAffinity: term("db", corev1.LabelHostname)},
			peers:   []*cluster.Pod{stranger},
		},
		"another pod's anti-affinity": {
			peers: []*cluster.Pod{pod("web", "b", &cluster.Placement{AntiAffinity: term("db", corev1.LabelHostname)})},
			want:  placement.AntiAffinity,
		},
		"a partner that stays behind": {
			demands: cluster.Placement{Affinity: term("web", corev1.LabelHostname)},
			peers:   []*cluster.Pod{pod("web", "a", nil)},
			want:    placement.PodAffinity,
		},
		"a partner there": {
			demands: cluster.Placement{Affinity: term("web", corev1.LabelHostname)},
			peers:   []*cluster.Pod{pod("web", "b", nil)},
		},
		"affinity to its own kind alone": {demands: cluster.Placement{Affinity: term("db", corev1.LabelHostname)}},

		"a spread that counts the down node": {demands: spread(1, corev1.NodeInclusionPolicyIgnore), peers: siblings, want: placement.Spread},
		"a spread that does not":             {demands: spread(1, corev1.NodeInclusionPolicyHonor), peers: siblings},
		"a spread with room":                 {demands: spread(2, corev1.NodeInclusionPolicyIgnore), peers: siblings},
	} {
		t.Run(name, func(t *testing.T) {
			db, target := pod("db", "a", &c.demands), node("b", "west")
			if c.change != nil {
				c.change(target)
			}
			around := placement.Cluster{
				Nodes:   []*cluster.Node{node("a", "east"), target, node("c", "west")},
				Peers:   append([]*cluster.Pod{db}, c.peers...),
				Leaving: []*cluster.Pod{db},
			}
			around.Surroundings = cluster.NoSurroundings{}
			if got := placement.NewFilter(db, []cluster.Volume{{Affinity: c.volume}}, around).Obstacle(target); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
