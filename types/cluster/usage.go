package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Resources holds CPU in thousandths, and every other resource in its own unit.
type Resources map[corev1.ResourceName]int64

// Usage is what some pods take up on their node.
type Usage struct {
	// Requests also counts the pods. Preemptible is the part of it that belongs to pods with a negative priority.
	Requests, Preemptible Resources
	HostPorts             []HostPort
}

// With returns the usage once the pods are there too.
func (u Usage) With(pods ...*Pod) Usage {
	sum := Usage{Requests: Resources{}, Preemptible: Resources{}, HostPorts: slices.Clip(u.HostPorts)}
	maps.Copy(sum.Requests, u.Requests)
	maps.Copy(sum.Preemptible, u.Preemptible)
	for _, pod := range pods {
		sum.Requests.add(pod)
		if pod.Demands().Preemptible {
			sum.Preemptible.add(pod)
		}
		sum.HostPorts = append(sum.HostPorts, pod.Demands().HostPorts...)
	}
	return sum
}

func (r Resources) add(pod *Pod) {
	r[corev1.ResourcePods]++
	for name, amount := range pod.Requests {
		r[name] += amount
	}
}

// HostPort is a port of the node that a pod takes.
type HostPort struct {
	// IP is empty for every address.
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

// Conflicts reports whether one node cannot give out both.
func (p HostPort) Conflicts(other HostPort) bool {
	sameAddress := p.IP == "" || other.IP == "" || p.IP == other.IP
	return p.Port == other.Port && p.Protocol == other.Protocol && sameAddress
}
