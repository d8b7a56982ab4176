package datastore

import (
	"slices"
	"sync"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// surroundings implements cluster.Surroundings.
type surroundings struct{ *Store }

// usages remembers the sums by node, since a search for room in a full cluster asks about every node.
type usages struct {
	mu     sync.Mutex
	byNode map[string]cluster.Usage
}

func (s *Store) forgetUsageOnChange() {
	s.usages.byNode = map[string]cluster.Usage{}
	s.pods.Handle(cache.Handler(func(_, _ *cluster.Pod) bool { return false }, func(change cache.Change[cluster.Pod]) {
		s.usages.mu.Lock()
		defer s.usages.mu.Unlock()
		change.Each(func(pod *cluster.Pod) { delete(s.usages.byNode, pod.Node) })
	}))
}

// UsageOf sums up under the lock, so that a change is either in the sum or removes it afterwards.
func (s surroundings) UsageOf(node string) cluster.Usage {
	s.usages.mu.Lock()
	defer s.usages.mu.Unlock()
	usage, known := s.usages.byNode[node]
	if !known {
		usage = s.sumUp(node)
		s.usages.byNode[node] = usage
	}
	return usage
}

func (s surroundings) sumUp(node string) cluster.Usage {
	finished := func(pod *cluster.Pod) bool { return !pod.Live() }
	return cluster.Usage{}.With(slices.DeleteFunc(s.pods.By(cache.ByNode, node), finished)...)
}

type csiNode struct {
	cluster.Meta
	attachLimits map[string]int32
}

var csiNodeResource = cache.Resource[*storagev1.CSINode, csiNode]{
	Name:    "csinodes",
	Example: &storagev1.CSINode{}, Same: cache.SameButForVersion[csiNode],
	Trim: func(node *storagev1.CSINode) *csiNode {
		limits := map[string]int32{}
		for _, driver := range node.Spec.Drivers {
			limits[cache.Intern(driver.Name)] = ptr.Deref(ptr.Deref(driver.Allocatable, storagev1.VolumeNodeResources{}).Count, 0)
		}
		return &csiNode{cache.MetaOf(node), limits}
	},
}

func (s surroundings) DriversOn(node string) map[string]int32 {
	if found := s.csiNodes.Get(node); found != nil {
		return found.attachLimits
	}
	return nil
}

func (s surroundings) LabelsOfNamespace(name string) labels.Set {
	if namespace := s.namespaces.Get(name); namespace != nil {
		return namespace.Labels
	}
	return nil
}

func (s surroundings) Siblings(pod *cluster.Pod) []*cluster.Pod {
	if pod.Controller == nil {
		return []*cluster.Pod{pod}
	}
	return s.pods.By(byController, string(pod.Controller.UID))
}

func (s surroundings) PodsOn(node string) []*cluster.Pod { return s.pods.By(cache.ByNode, node) }
