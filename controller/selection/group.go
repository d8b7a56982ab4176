package selection

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Member is a pod that depends on the node.
type Member struct {
	cluster.Workload
	// WaitsElsewhere is true for a Pending pod that is not bound to the node, and waits for volumes that a pod
	// which is already gone left attached there. Its Mounts are only those. It is never deleted.
	WaitsElsewhere bool
}

// RecordKey identifies the member's entry in the record.
func (m Member) RecordKey() v1alpha1.PodKey {
	return v1alpha1.PodKey{UID: m.UID, WaitsElsewhere: m.WaitsElsewhere}
}

// NeedsOwnNode is false for a pod that gets no replacement, and for a helper, whose replacement follows its pod.
func (m Member) NeedsOwnNode() bool { return m.Controller != nil && !m.IsHelper() && !m.WaitsElsewhere }

// Controls reports whether the other is this pod's helper.
func (m Member) Controls(other Member) bool {
	return other.IsHelper() && other.Controller.UID == m.UID && !m.WaitsElsewhere && !other.WaitsElsewhere
}

// LinkedTo reports whether either is the other's helper.
func (m Member) LinkedTo(other Member) bool { return m.Controls(other) || other.Controls(m) }

// Group holds the pods that have to move together.
type Group []Member

// Members returns the pods that depend on the node.
func Members(node *cluster.Index, status *v1alpha1.NodeFailoverStatus, cfg settings.Settings) (members []Member) {
	for _, pod := range node.Pods {
		if pod.Live() || stuckTerminating(pod, status, cfg) {
			members = append(members, Member{Workload: pod})
		}
	}
	// Those that others need come first, and so get the room that there is.
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(b.Role, a.Role) })
	for _, m := range WaitingElsewhere(node, status, cfg) {
		// Once the node is back, what has begun for such a pod ends with the kubelet's unmount.
		// Leaving it to the kubelet would mean deleting a pod on another node.
		if status.NodeLost() || !status.PastPausing(m.RecordKey()) {
			members = append(members, m)
		}
	}
	return members
}

// stuckTerminating reports a selected pod that has finished, and that its dead kubelet cannot remove. Once it
// has its proof it counts as gone.
func stuckTerminating(pod cluster.Workload, status *v1alpha1.NodeFailoverStatus, cfg settings.Settings) bool {
	if !pod.Lingering() || Select(pod, cfg).Blocks() {
		return false
	}
	entry := status.FindPod(v1alpha1.PodKey{UID: pod.UID})
	if entry == nil {
		return true
	}
	return entry.FencedAt == nil && entry.ReleasedAt == nil
}

// mostWaiting bounds the pods that are listed for one volume. One is enough to free it, and a shared volume may have thousands.
const mostWaiting = 10

// WaitingElsewhere finds the Members that have WaitsElsewhere set. status may be nil.
func WaitingElsewhere(node *cluster.Index, status *v1alpha1.NodeFailoverStatus, cfg settings.Settings) (members []Member) {
	leftBehind := func(m cluster.Mount) bool {
		listedAsAttached := func() bool { return node.Node != nil && slices.Contains(node.Node.VolumesAttached, m.Name) }
		attached := node.AttachmentOf(m.Volume) != nil || listedAsAttached()
		return attached && node.Unused(m.Name) && !status.VolumeInProgress(m.Name)
	}
	type queue struct {
		volume   cluster.VolumeName
		selected bool
	}
	waiting := map[queue]int{}
	for _, pod := range node.Elsewhere {
		if pod.Phase != corev1.PodPending || pod.Deletion != nil {
			continue
		}
		pod.Mounts = slices.DeleteFunc(slices.Clone(pod.Mounts), func(m cluster.Mount) bool { return !leftBehind(m) })
		listed := false
		for _, mount := range pod.Mounts {
			q := queue{mount.Name, !Select(pod, cfg).Blocks()}
			waiting[q]++
			listed = listed || waiting[q] <= mostWaiting
		}
		if listed {
			members = append(members, Member{Workload: pod, WaitsElsewhere: true})
		}
	}
	return members
}

// Groups joins the pods on the node that share a volume or control each other, directly or through
// another. A pod on another node is always alone: it is never deleted, so it has nobody to wait for.
// needNotJoin names the volumes that one pod can leave to the others.
func Groups(members []Member, needNotJoin func(cluster.Mount) bool) []Group {
	parent := make([]int, len(members))
	for i := range parent {
		parent[i] = i
	}
	root := func(i int) int {
		for parent[i] != i {
			i = parent[i]
		}
		return i
	}
	firstUser := map[cluster.VolumeName]int{}
	for i, m := range members {
		if m.WaitsElsewhere {
			continue
		}
		for _, mount := range m.Mounts {
			if other, shared := firstUser[mount.Name]; !shared {
				firstUser[mount.Name] = i
			} else if !needNotJoin(mount) {
				parent[root(i)] = root(other)
			}
		}
		if !m.IsHelper() {
			continue
		}
		if above := slices.IndexFunc(members, func(other Member) bool { return other.Controls(m) }); above >= 0 {
			parent[root(i)] = root(above)
		}
	}
	byRoot := make([]Group, len(members))
	for i, m := range members {
		byRoot[root(i)] = append(byRoot[root(i)], m)
	}
	return slices.DeleteFunc(byRoot, func(g Group) bool { return g == nil })
}

// WaitsFor is the verdict for a member that only another of its group keeps back.
func (m Member) WaitsFor(blocker Member, why reason.Reason) types.Verdict {
	if why == reason.DaemonSetPod || why == reason.MirrorPod {
		return types.NewVerdict(reason.VolumeShared,
			"The pod shares a volume with %s, which can never move (%s), and for which Kubernetes would attach the volume to this node again.",
			blocker.Key(), why).
			Suggest(types.Remedy{
				Text:    "Keep that pod's owner off the node, and then run:",
				Command: types.NewCommand("kubectl", "-n", blocker.Namespace, "delete", "pod", blocker.Name, "--force"),
			})
	}
	link := "shares a volume with"
	if m.LinkedTo(blocker) {
		link = "controls, or is a helper of,"
	}
	return types.NewVerdict(reason.VolumeShared,
		"The pod %s %s, which may not be moved yet (%s). They move together.", link, blocker.Key(), why)
}
