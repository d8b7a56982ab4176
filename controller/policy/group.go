package policy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
)

// member is a pod that depends on the node: one that is bound to it, or a waiter, whose
// Mounts are then only those left on the node.
type member struct {
	types.Workload
	waiter bool
}

func (m member) key() podKey { return podKey{m.UID, m.waiter} }

// group holds the pods that have to move together.
type group []member

func (o *outage) members() []member {
	var members []member
	for _, pod := range o.Pods {
		if pod.Live() {
			members = append(members, member{Workload: pod})
		}
	}
	for _, waiter := range o.waiters() {
		// Once the node is back, what has begun for a waiter ends with the kubelet's unmount.
		// Handing it back would delete a pod on another node.
		if o.away() || !o.underway(waiter) {
			members = append(members, waiter)
		}
	}
	return members
}

// waiters finds the pods elsewhere that cannot start because a pod that is already gone
// left their volume attached to the node.
func (o *outage) waiters() []member {
	var waiters []member
	for _, pod := range o.Elsewhere {
		if pod.Phase != corev1.PodPending || pod.Deletion != nil {
			continue
		}
		pod.Mounts = slices.DeleteFunc(slices.Clone(pod.Mounts), func(m types.Mount) bool { return !o.leftOver(m.Volume) })
		if len(pod.Mounts) > 0 {
			waiters = append(waiters, member{Workload: pod, waiter: true})
		}
	}
	return waiters
}

func (o *outage) leftOver(volume types.Volume) bool {
	attached := o.attachments[o.attachmentName(volume)] != nil ||
		o.Node != nil && slices.Contains(o.Node.VolumesAttached, volume.Name)
	return attached && len(o.users[volume.Name]) == 0 && !o.claimed(volume.Name)
}

// groups joins the pods on the node that share a volume, directly or through another.
// A waiter is always alone: it is never deleted, so it has nobody to wait for.
func groups(members []member) []group {
	parent := make([]int, len(members))
	root := func(i int) int {
		for parent[i] != i {
			i = parent[i]
		}
		return i
	}
	firstUser := map[types.VolumeName]int{}
	for i, m := range members {
		parent[i] = i
		if m.waiter {
			continue
		}
		for _, mount := range m.Mounts {
			if other, shared := firstUser[mount.Name]; shared {
				parent[root(i)] = root(other)
			} else {
				firstUser[mount.Name] = i
			}
		}
	}
	byRoot := make([]group, len(members))
	for i, m := range members {
		byRoot[root(i)] = append(byRoot[root(i)], m)
	}
	return slices.DeleteFunc(byRoot, func(g group) bool { return g == nil })
}
