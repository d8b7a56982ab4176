package selection

import (
	"iter"
	"slices"

	"github.com/unmoor-io/unmoor/controller/selection/placement"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// search judges nodes for a member's replacement, and for those of the pods that must end up on the same node.
type search struct {
	*Review
	// filters has the member's own first.
	filters []*placement.Filter
	load    placement.Load
	room    placement.Room
}

func (r *Review) searchFor(m Member, g Group) search {
	around := placement.Cluster{Nodes: r.allNodes(), Peers: r.Peers, Assumed: r.assumed, Surroundings: r.around}
	together := []Member{m}
	for _, other := range g {
		around.Leaving = append(around.Leaving, other.Pod)
		if other.UID != m.UID && other.NeedsOwnNode() && sharesSingleNodeVolume(m, other) {
			together = append(together, other)
		}
	}
	s := search{Review: r}
	for _, pod := range together {
		load := loadOf(pod, g)
		s.filters, s.load = append(s.filters, placement.NewFilter(pod.Pod, volumesToReach(load), around)), s.load.Plus(load)
	}
	s.room = placement.NewRoom(s.load, r.Node, r.around)
	return s
}

func sharesSingleNodeVolume(a, b Member) bool {
	return slices.ContainsFunc(a.Mounts, func(mount cluster.Mount) bool {
		shared := slices.ContainsFunc(b.Mounts, func(other cluster.Mount) bool { return other.Name == mount.Name })
		return shared && !mount.MultiNode && mount.Attachable()
	})
}

// loadOf includes the member's helpers.
func loadOf(m Member, g Group) (load placement.Load) {
	for _, other := range g {
		if other.UID == m.UID || m.Controls(other) {
			load = load.Plus(placement.Load{Pods: []*cluster.Pod{other.Pod}, Mounts: other.Mounts})
		}
	}
	return load
}

func volumesToReach(load placement.Load) (volumes []cluster.Volume) {
	for _, mount := range load.Mounts {
		if mount.Ephemeral {
			// The replacement gets a new one, wherever the class allows.
			mount.Affinity = mount.Class.Topology
		}
		volumes = append(volumes, mount.Volume)
	}
	return volumes
}

// obstacle goes by what the node is, and not by what it has left.
func (s search) obstacle(node *cluster.Node) placement.Obstacle {
	if slices.Contains(s.Seen.Suspects, node.Name) {
		return placement.NotReady
	}
	for _, filter := range s.filters {
		if obstacle := filter.Obstacle(node); obstacle != "" {
			return obstacle
		}
	}
	return ""
}

// NewNodeWouldDo reports whether the replacement could run on a node that an autoscaler added beside its own, which must exist.
func (r *Review) NewNodeWouldDo(m Member, g Group) bool {
	return r.searchFor(m, g).obstacle(placement.NewNodeLike(r.Node)) == ""
}

// HasDestination reports whether Destinations yields any node.
func (r *Review) HasDestination(m Member, g Group) bool {
	for range r.Destinations(m, g) {
		return true
	}
	return false
}

// Destinations yields the healthy nodes on which the member's replacement could run, each with a test of whether it has the room.
// A helper goes where its pod does.
func (r *Review) Destinations(m Member, g Group) iter.Seq2[*cluster.Node, func() bool] {
	if i := slices.IndexFunc(g, func(other Member) bool { return other.Controls(m) }); i >= 0 {
		m = g[i]
	}
	return func(yield func(*cluster.Node, func() bool) bool) {
		s := r.searchFor(m, g)
		for _, node := range r.OtherNodes {
			if s.obstacle(node) == "" && !yield(node, func() bool { return s.room.Shortage(node, placement.Load{}) == "" }) {
				return
			}
		}
	}
}
