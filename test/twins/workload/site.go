package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	domain    = "twins.test/"
	siteLabel = domain + "site"
	// WatchdogLabel is on the nodes whose agents have a watchdog.
	WatchdogLabel = domain + "watchdog"
	// ample is more pods than any workload has.
	ample = 10
)

// Site is three nodes, one for each Place. Many twins share a site, but two twins of a pair never do: what the product does to a node,
// such as tainting it, must not reach the vetoed twin.
type Site string

// Node returns the name of the node at a place.
func (s Site) Node(place Place) string { return string(s) + "-" + string(place) }

// Machines returns the site's nodes. Every label, resource, port and limit that they have for a twin is that twin's alone.
func (s Site) Machines(twins []Twin) (machines []kubelet.Machine) {
	for _, place := range Places {
		m := kubelet.Machine{Name: s.Node(place), Labels: map[string]string{siteLabel: string(s)}, Resources: corev1.ResourceList{}}
		if place != Home {
			m.Taints = []corev1.Taint{{Key: taintOf(place), Effect: corev1.TaintEffectNoSchedule}}
		}
		m.Drivers = []storagev1.CSINodeDriver{{Name: diskDriver, NodeID: m.Name}, {Name: scratchDriver, NodeID: m.Name}}
		for _, t := range twins {
			t.equip(&m, place)
		}
		machines = append(machines, m)
	}
	return machines
}

func taintOf(place Place) string { return domain + string(place) }

func (t Twin) equip(m *kubelet.Machine, place Place) {
	if t.Fence == v1alpha1.ByWatchdog {
		m.Labels[WatchdogLabel] = "true"
	}
	if t.under(NodeSelector) && !t.closes(NodeSelector, place) {
		m.Labels[t.ownKey()] = "true"
	}
	if t.under(Room) {
		m.Resources[corev1.ResourceName(t.ownKey())] = *resource.NewQuantity(int64(t.slots(place)), resource.DecimalSI)
	}
	if t.driver() != diskDriver && !t.closes(MissingDriver, place) {
		driver := storagev1.CSINodeDriver{Name: t.driver(), NodeID: m.Name}
		if t.under(AttachLimit) {
			driver.Allocatable = &storagev1.VolumeNodeResources{Count: new(t.slots(place))}
		}
		m.Drivers = append(m.Drivers, driver)
	}
}

// slots leaves one slot of a spare node free. A neighbour takes it if the node is to be closed.
func (t Twin) slots(place Place) int32 {
	if place == Home {
		return ample
	}
	return int32(len(slices.DeleteFunc(slices.Clone(t.Replicas), func(p Place) bool { return p != place }))) + 1
}

// openNodes returns those that the constraint does not close.
func (t Twin) openNodes(c Constraint) (nodes []string) {
	for _, place := range Places {
		if !t.closes(c, place) {
			nodes = append(nodes, t.Site.Node(place))
		}
	}
	return nodes
}
