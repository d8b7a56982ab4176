package policy

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
)

// Destinations names the other usable nodes from which a replacement could reach all the pod's
// volumes. It knows nothing of resources, taints or the pod's own affinities.
func Destinations(pod types.Workload, topology types.Topology) iter.Seq[string] {
	var selectors []*nodeaffinity.LazyErrorNodeSelector
	for _, mount := range pod.Mounts {
		if affinity := topology.Affinity[mount.PersistentVolume]; affinity != nil && !mount.Ephemeral {
			selectors = append(selectors, nodeaffinity.NewLazyErrorNodeSelector(affinity))
		}
	}
	return func(yield func(string) bool) {
		for _, site := range topology.Sites {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: site.Name, Labels: site.Labels}}
			barred := !site.Usable || site.Name == pod.Node || slices.ContainsFunc(selectors, func(s *nodeaffinity.LazyErrorNodeSelector) bool {
				// The scheduler too takes a term that it cannot read for no match.
				matches, _ := s.Match(node)
				return !matches
			})
			if !barred && !yield(site.Name) {
				return
			}
		}
	}
}

// Exposed returns a volume to which Kubernetes itself could let a second pod write. These controllers
// replace a pod as soon as it is Terminating, and only an attachment to one node keeps the new one out.
func Exposed(pod types.Workload, cfg settings.Settings) (types.Mount, bool) {
	if !slices.Contains([]string{kindReplicaSet, "ReplicationController", "Job"}, controllerKind(pod)) || pod.Eviction.Never {
		return types.Mount{}, false
	}
	return Unguarded(pod, cfg)
}

// Unguarded returns a volume that the pod writes to, and that a replacement could mount on another
// node at the same time. Those on which the administrator accepts two writers do not count.
func Unguarded(pod types.Workload, cfg settings.Settings) (types.Mount, bool) {
	for _, mount := range pod.Mounts {
		unguarded := mount.MultiNode || mount.SkipsAttach || mount.Driver == "nfs" || mount.PersistentVolume == "" && mount.Handle == ""
		method, _ := cfg.Fencing.MethodFor(mount.Driver, mount.MultiNode)
		if unguarded && method != settings.None && !mount.ReadOnly && !mount.SourceReadOnly && !mount.Ephemeral && !Pinned(mount.Volume) {
			return mount, true
		}
	}
	return types.Mount{}, false
}
