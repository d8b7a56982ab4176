package placement

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// Load is what some replacements bring to their node.
type Load struct {
	Pods   []*cluster.Pod
	Mounts []cluster.Mount
}

// Plus returns both loads together.
func (l Load) Plus(other Load) Load {
	return Load{slices.Concat(l.Pods, other.Pods), slices.Concat(l.Mounts, other.Mounts)}
}

// Room judges what nodes have left for one load.
type Room struct {
	cluster.Surroundings
	// from is the node that the load leaves, or nil. The scheduler does not count a resource or a driver that it lacks.
	from     *cluster.Node
	needs    cluster.Usage
	mounts   []cluster.Mount
	preempts bool
	// Drivers lists the CSI drivers that the load needs, as far as its present node has them registered.
	Drivers []string
}

// NewRoom prepares to judge nodes. from may be nil.
func NewRoom(load Load, from *cluster.Node, around cluster.Surroundings) Room {
	r := Room{Surroundings: around, from: from, needs: cluster.Usage{}.With(load.Pods...), mounts: load.Mounts}
	r.preempts = !slices.ContainsFunc(load.Pods, func(pod *cluster.Pod) bool {
		return pod.Demands().Preemptible || pod.Demands().NeverPreempts
	})
	if from != nil {
		r.Drivers = slices.DeleteFunc(slices.Sorted(maps.Keys(around.DriversOn(from.Name))), func(driver string) bool {
			return !slices.ContainsFunc(load.Mounts, func(m cluster.Mount) bool { return m.Driver == driver })
		})
	}
	return r
}

// Shortage returns the first thing that the node lacks once it has taken the load that is coming, or "".
// It counts on the preemption of placeholders alone: any other pod would be worse off for the failover.
func (r Room) Shortage(node *cluster.Node, coming Load) Obstacle {
	usage := r.usageOf(node, coming)
	for _, port := range r.needs.HostPorts {
		if slices.ContainsFunc(usage.HostPorts, port.Conflicts) {
			return HostPort
		}
	}
	var lacking corev1.ResourceName
	for name, amount := range r.needs.Requests {
		if amount > 0 && amount > r.free(node, usage, name) && r.counted(node, name) && (lacking == "" || name < lacking) {
			lacking = name
		}
	}
	if lacking != "" {
		return Obstacle("a lack of free " + lacking)
	}
	return r.volumeShortage(node, coming)
}

func (r Room) usageOf(node *cluster.Node, coming Load) cluster.Usage {
	if len(coming.Pods) == 0 {
		return r.UsageOf(node.Name)
	}
	return r.UsageOf(node.Name).With(coming.Pods...)
}

func (r Room) free(node *cluster.Node, usage cluster.Usage, name corev1.ResourceName) int64 {
	free := node.Allocatable[name] - usage.Requests[name]
	if r.preempts {
		free += usage.Preemptible[name]
	}
	return free
}

func (r Room) counted(node *cluster.Node, name corev1.ResourceName) bool {
	if _, offered := node.Allocatable[name]; offered {
		return true
	}
	return r.from != nil && r.from.Allocatable[name] > 0
}

// Score is higher for an emptier node, which the scheduler prefers.
func (r Room) Score(node *cluster.Node, coming Load) (score float64) {
	usage := r.usageOf(node, coming)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		score -= float64(usage.Requests[name]) / float64(max(1, node.Allocatable[name]))
	}
	return score
}

func (r Room) volumeShortage(node *cluster.Node, coming Load) Obstacle {
	limits := r.DriversOn(node.Name)
	for _, driver := range r.Drivers {
		limit, registered := limits[driver]
		if !registered {
			return NoDriver
		}
		if limit > 0 && attachedWith(node, driver, slices.Concat(r.mounts, coming.Mounts)) > int(limit) {
			return AttachLimit
		}
	}
	return ""
}

func attachedWith(node *cluster.Node, driver string, mounts []cluster.Mount) int {
	volumes := sets.New[cluster.VolumeName]()
	for _, name := range node.VolumesAttached {
		if strings.HasPrefix(string(name), "kubernetes.io/csi/"+driver+"^") {
			volumes.Insert(name)
		}
	}
	for _, mount := range mounts {
		if mount.Driver == driver {
			volumes.Insert(mount.Name)
		}
	}
	return len(volumes)
}
