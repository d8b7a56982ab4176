// Package placement says on which nodes the scheduler could put a pod's replacement. A Filter goes by
// what a node is, and Shortage by what it has left.
package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// Obstacle is why a replacement cannot run on a node. It is empty if it can.
type Obstacle string

// The obstacles. Each completes a sentence such as "2 nodes are ruled out by".
const (
	NotReady       Obstacle = "not being Ready"
	NodeName       Obstacle = "the pod's nodeName"
	Cordon         Obstacle = "a cordon"
	Taint          Obstacle = "a taint"
	NodeAffinity   Obstacle = "the pod's nodeSelector or node affinity"
	VolumeTopology Obstacle = "a volume's topology"
	PodAffinity    Obstacle = "pod affinity"
	AntiAffinity   Obstacle = "pod anti-affinity"
	Spread         Obstacle = "a topology spread constraint"
	HostPort       Obstacle = "a host port that is taken"
	NoDriver       Obstacle = "a missing CSI driver"
	AttachLimit    Obstacle = "the limit on attached volumes"
)

// Cluster is what surrounds a pod.
type Cluster struct {
	// Nodes holds every node, also the pod's own.
	Nodes []*cluster.Node
	Peers []*cluster.Pod
	// Leaving holds the pods that are replaced together with it, and itself.
	Leaving []*cluster.Pod
	// Assumed holds pods that are on their way, each with the node on which its replacement is expected.
	Assumed []Placed
	cluster.Surroundings
}

// Placed is a pod and a node.
type Placed struct {
	*cluster.Pod
	On *cluster.Node
}

// Filter judges nodes for one pod.
type Filter struct {
	demands  *cluster.Placement
	affinity nodeaffinity.RequiredNodeAffinity
	volumes  []*nodeaffinity.LazyErrorNodeSelector
	rules    []rule
}

// NewFilter prepares to judge nodes for the replacement of a pod that needs these volumes.
func NewFilter(pod *cluster.Pod, volumes []cluster.Volume, around Cluster) *Filter {
	f := NewNodeFilter(pod, volumes)
	f.rules = f.interPodRules(pod, around)
	return f
}

// NewNodeFilter is like NewFilter, but leaves out all that depends on where other pods are.
func NewNodeFilter(pod *cluster.Pod, volumes []cluster.Volume) *Filter {
	f := &Filter{demands: pod.Demands()}
	f.affinity = nodeaffinity.NewRequiredNodeAffinity(f.demands.NodeSelector,
		&corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: f.demands.NodeAffinity}})
	for _, volume := range volumes {
		if volume.Affinity != nil {
			f.volumes = append(f.volumes, nodeaffinity.NewLazyErrorNodeSelector(volume.Affinity))
		}
	}
	return f
}

// Obstacle returns the first thing that keeps the replacement off the node.
func (f *Filter) Obstacle(node *cluster.Node) Obstacle {
	switch {
	case f.demands.NamesNode:
		return NodeName
	case !node.IsReady():
		return NotReady
	case node.Unschedulable && !f.Tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}):
		return Cordon
	case !f.toleratesTaintsOf(node):
		return Taint
	case !matches(f.affinity, node):
		return NodeAffinity
	case slices.ContainsFunc(f.volumes, func(s *nodeaffinity.LazyErrorNodeSelector) bool { return !matches(s, node) }):
		return VolumeTopology
	}
	for _, r := range f.rules {
		if !r.allows(node) {
			return r.obstacle
		}
	}
	return ""
}

// Tolerates reports whether the scheduler would pass over the taint.
func (f *Filter) Tolerates(taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
		scheduling.TolerationsTolerateTaint(klog.Background(), f.demands.Tolerations, &taint, true)
}

func (f *Filter) toleratesTaintsOf(node *cluster.Node) bool {
	return !slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool { return !f.Tolerates(taint) })
}

type nodeMatcher interface {
	Match(*corev1.Node) (bool, error)
}

// matches takes a term that cannot be read for no match, as the scheduler does.
func matches(selector nodeMatcher, node *cluster.Node) bool {
	match, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
	return match
}
