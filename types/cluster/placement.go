package cluster

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Placement is what a pod demands of its node. Preferences are left out, since they rule out no node.
type Placement struct {
	// NamesNode is true if the pod was created with its nodeName, as its replacement then will be.
	NamesNode    bool
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeSelector
	// Tolerations leaves out the two that every pod gets, which are about eviction.
	Tolerations            []corev1.Toleration
	Affinity, AntiAffinity []corev1.PodAffinityTerm
	Spread                 []corev1.TopologySpreadConstraint
	HostPorts              []HostPort
	// ClaimsDevices is true if the pod has ResourceClaims.
	ClaimsDevices bool
	// Preemptible is true if its priority is negative, as that of a placeholder which keeps room free for others.
	Preemptible, NeverPreempts bool
}

var noDemands Placement

// Demands returns the pod's Placement, and never nil.
func (p *Pod) Demands() *Placement { return cmp.Or(p.Placement, &noDemands) }

// Labels holds a pod's labels as key=value pairs with commas between them. That takes a
// fraction of a map's memory, and the pods of one controller can share it.
type Labels string

// Lookup implements labels.Labels.
func (l Labels) Lookup(key string) (string, bool) {
	for pair := range strings.SplitSeq(string(l), ",") {
		if k, value, _ := strings.Cut(pair, "="); k == key {
			return value, true
		}
	}
	return "", false
}

// Has implements labels.Labels.
func (l Labels) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

// Get implements labels.Labels.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// SelectorOf selects nothing for nil, and for a selector that cannot be parsed.
func SelectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}
