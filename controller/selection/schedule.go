package selection

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/selection/placement"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// schedule remembers where replacements are expected, as the scheduler does with the pods that it has
// assumed. Otherwise all of a node's pods would count on the same free room.
type schedule struct {
	// underWay holds the groups whose room is yet to be reserved. WillBeScheduled does that, since most decisions never call it.
	underWay []Group
	assumed  []placement.Placed
	mounts   map[k8stypes.UID][]cluster.Mount
	// lackingDriver holds, by driver, the other nodes that do not have it.
	lackingDriver map[string][]*cluster.Node
}

func newSchedule(underWay []Group) schedule {
	return schedule{underWay: underWay, mounts: map[k8stypes.UID][]cluster.Mount{}, lackingDriver: map[string][]*cluster.Node{}}
}

// mostCompared bounds the nodes among which the emptiest is chosen.
const mostCompared = 16

// WillBeScheduled blocks unless the member's replacement would run on a healthy node. It then takes that room, until Forget.
func (r *Review) WillBeScheduled(m Member, g Group) types.Verdict {
	if !m.NeedsOwnNode() {
		return types.Verdict{}
	}
	r.assumeUnderWay()
	s := r.searchFor(m, g)
	why := s.whyUnsure(m)
	if why == "" {
		why = s.assume()
	}
	if why == "" {
		return types.Verdict{}
	}
	return types.NewVerdict(reason.NowhereToGo, "%s", why)
}

// Forget gives back the room of a member that stays after all.
func (r *Review) Forget(m Member) {
	r.assumed = slices.DeleteFunc(r.assumed, func(p placement.Placed) bool { return p.UID == m.UID })
}

func (r *Review) assumeUnderWay() {
	groups := r.underWay
	r.underWay = nil
	for _, g := range groups {
		for _, m := range g {
			if m.NeedsOwnNode() {
				r.searchFor(m, g).assume()
			}
		}
	}
}

// whyUnsure finds what could go wrong even if a node has the room.
func (s search) whyUnsure(m Member) string {
	switch {
	case m.NamesNode():
		return "The pod was created with nodeName, so its replacement would be put on this node again."
	case s.Node != nil && s.filters[0].Tolerates(corev1.Taint{Key: types.FailedOverTaint, Effect: corev1.TaintEffectNoSchedule}):
		return "The pod tolerates unmoor's taint, so its replacement could be put on this node again."
	case m.Demands().ClaimsDevices:
		return "The pod has a ResourceClaim, and unmoor cannot tell whether another node has such a device free."
	}
	// The scheduler does not look for the driver. But a new local volume takes the pod to a node that has it.
	for _, volume := range s.load.Mounts {
		madeOnItsNode := volume.Ephemeral && Pinned(volume.Volume)
		if madeOnItsNode || !slices.Contains(s.room.Drivers, volume.Driver) {
			continue
		}
		for _, node := range s.nodesLacking(volume.Driver) {
			if s.obstacle(node) == "" {
				return fmt.Sprintf("A replacement could be put on node %s, where the driver %s is not registered.", node.Name, volume.Driver)
			}
		}
	}
	return ""
}

func (r *Review) nodesLacking(driver string) []*cluster.Node {
	nodes, known := r.lackingDriver[driver]
	if !known {
		for _, node := range r.OtherNodes {
			if _, registered := r.around.DriversOn(node.Name)[driver]; !registered {
				nodes = append(nodes, node)
			}
		}
		slices.SortFunc(nodes, byName)
		r.lackingDriver[driver] = nodes
	}
	return nodes
}

func byName(a, b *cluster.Node) int { return strings.Compare(a.Name, b.Name) }

// assume finds a node for the load, or says why there is none.
func (s search) assume() (why string) {
	coming := map[*cluster.Node]placement.Load{}
	for _, p := range s.assumed {
		if p.UID == s.load.Pods[0].UID {
			return ""
		}
		load := coming[p.On]
		coming[p.On] = placement.Load{Pods: append(load.Pods, p.Pod), Mounts: append(load.Mounts, s.mounts[p.UID]...)}
	}
	var fitting []*cluster.Node
	ruledOut := map[placement.Obstacle]int{}
	for _, node := range s.OtherNodes {
		obstacle := s.obstacle(node)
		if obstacle == "" {
			obstacle = s.room.Shortage(node, coming[node])
		}
		if obstacle != "" {
			ruledOut[obstacle]++
		} else if fitting = append(fitting, node); len(fitting) == mostCompared {
			break
		}
	}
	if len(fitting) == 0 {
		return describeRuledOut(ruledOut)
	}
	best := slices.MinFunc(fitting, func(a, b *cluster.Node) int {
		return cmp.Or(cmp.Compare(s.room.Score(b, coming[b]), s.room.Score(a, coming[a])), byName(a, b))
	})
	s.mounts[s.load.Pods[0].UID] = s.load.Mounts
	for _, pod := range s.load.Pods {
		s.assumed = append(s.assumed, placement.Placed{Pod: pod, On: best})
	}
	return ""
}

func describeRuledOut(ruledOut map[placement.Obstacle]int) string {
	if len(ruledOut) == 0 {
		return "There is no other node."
	}
	var parts []string
	for _, obstacle := range slices.Sorted(maps.Keys(ruledOut)) {
		parts = append(parts, fmt.Sprintf("%d by %s", ruledOut[obstacle], obstacle))
	}
	return fmt.Sprintf("Every other node is ruled out for a replacement: %s.", strings.Join(parts, ", "))
}
