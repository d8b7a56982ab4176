package kubelet

import corev1 "k8s.io/api/core/v1"

// Probe says whether a running pod is Ready. Every kubelet calls it at every step, for each of its pods.
type Probe func(*corev1.Pod) bool

// SetProbe replaces the readiness probe of all pods. Until then, a pod is Ready while it runs.
func (f *Fleet) SetProbe(probe Probe) { f.probe.Store(&probe) }

func (f *Fleet) passesProbe(pod *corev1.Pod) bool {
	probe := f.probe.Load()
	return probe == nil || (*probe)(pod)
}

// Reachable reports whether the pod runs on a node that has power and a network, whatever the API says.
func (f *Fleet) Reachable(pod *corev1.Pod) bool {
	n := f.Node(pod.Spec.NodeName)
	if n == nil || !n.connected.Load() {
		return false
	}
	b := n.boot.Load()
	if b == nil {
		return false
	}
	b.podsMu.Lock()
	defer b.podsMu.Unlock()
	state := b.pods[pod.UID]
	return state != nil && state.running()
}
