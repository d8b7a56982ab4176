package snapshot

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// CSINode is a trimmed CSINode.
type CSINode struct {
	cluster.Meta
	// AttachLimits is by driver.
	AttachLimits map[string]int32
}

// usages remembers the sums by node, since a search for room in a full cluster asks about every node.
type usages struct {
	mu     sync.Mutex
	byNode map[string]cluster.Usage
}

// sortedNodes remembers every node in the order of the names, since each snapshot lists them. all is nil after a change.
type sortedNodes struct {
	mu  sync.Mutex
	all []*cluster.Node
}

func (b *Builder) forgetOnChange() {
	b.usages.byNode = map[string]cluster.Usage{}
	b.Pods.OnChange(func(change cache.Change[cluster.Pod]) {
		b.usages.mu.Lock()
		defer b.usages.mu.Unlock()
		change.Each(func(pod *cluster.Pod) { delete(b.usages.byNode, pod.Node) })
	})
	b.Nodes.OnChange(func(cache.Change[cluster.Node]) {
		b.sortedNodes.mu.Lock()
		defer b.sortedNodes.mu.Unlock()
		b.sortedNodes.all = nil
	})
}

// ForgetUsages is for a Lister of pods that changes with no event.
func (b *Builder) ForgetUsages() {
	b.usages.mu.Lock()
	defer b.usages.mu.Unlock()
	clear(b.usages.byNode)
}

func (b *Builder) otherNodes(name string) []*cluster.Node {
	b.sortedNodes.mu.Lock()
	defer b.sortedNodes.mu.Unlock()
	if b.sortedNodes.all == nil {
		b.sortedNodes.all = cache.SortByName(b.Nodes.All())
	}
	return slices.DeleteFunc(slices.Clone(b.sortedNodes.all), func(node *cluster.Node) bool { return node.Name == name })
}

// surroundings implements cluster.Surroundings.
type surroundings struct{ *Builder }

// UsageOf sums up under the lock, so that a change is either in the sum or removes it afterwards.
func (s surroundings) UsageOf(node string) cluster.Usage {
	s.usages.mu.Lock()
	defer s.usages.mu.Unlock()
	usage, known := s.usages.byNode[node]
	if !known {
		usage = cluster.Usage{}.With(where(s.PodsOn(node), (*cluster.Pod).Live)...)
		s.usages.byNode[node] = usage
	}
	return usage
}

func (s surroundings) DriversOn(node string) map[string]int32 {
	if found := s.CSINodes.Get(node); found != nil {
		return found.AttachLimits
	}
	return nil
}

// LabelsOfNamespace is nil if there is no such Namespace.
func (b *Builder) LabelsOfNamespace(name string) labels.Set {
	if namespace := b.Namespaces.Get(name); namespace != nil {
		return namespace.Labels
	}
	return nil
}

func (s surroundings) Siblings(pod *cluster.Pod) []*cluster.Pod {
	if pod.Controller == nil {
		return []*cluster.Pod{pod}
	}
	return s.ControlledBy(pod.Namespace, pod.Controller.UID)
}

func (s surroundings) PodsOn(node string) []*cluster.Pod { return s.Pods.By(PodsByNode, node) }
