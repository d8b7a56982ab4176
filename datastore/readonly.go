package datastore

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// NewReadOnlyStore prepares a Store for the commands that only look. Where unmoor's kinds are not
// installed, it reads them as having no objects.
func NewReadOnlyStore(c *Client, installed bool) *Store {
	s := NewStore(c)
	s.command = &command{}
	s.Drop(s.services.Feed, s.requests.Feed)
	if !installed {
		s.Drop(s.records.Feed, s.stored.Feed, s.devices.Feed, s.watchdogs.Feed)
	}
	return s
}

// CachedNodeSummaries has an entry for each of CachedNodeNames.
func (s *Store) CachedNodeSummaries() []cluster.NodeSummary {
	var summaries []cluster.NodeSummary
	for _, name := range s.CachedNodeNames() {
		marks := s.CachedNodeMarks(name)
		summaries = append(summaries, cluster.NodeSummary{
			Name:     name,
			Node:     marks.Node,
			Lease:    s.cachedLease(name),
			Occupied: s.CachedHasLivePods(name),
			Marked:   marks.Marked,
		})
	}
	return summaries
}

// CachedWorkload returns a pod with its references followed, and whether there is one.
func (s *Store) CachedWorkload(name cluster.PodName) (cluster.Workload, bool) {
	pod := s.pods.Get(types.Key(name.Namespace, name.Name))
	if pod == nil {
		return cluster.Workload{}, false
	}
	return s.resolve(pod), true
}

// eachListed lists page by page, so that a large cluster is never in memory whole.
func eachListed[O, L runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), visit func(O)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(O))
		return nil
	})
}

// LiveAllRecords returns every NodeFailover that can be read, oldest first.
func (c *Client) LiveAllRecords(ctx context.Context) (records []*v1alpha1.NodeFailover, err error) {
	err = eachListed(ctx, c.failovers.List, func(record *v1alpha1.NodeFailover) {
		if record.Unreadable == "" {
			records = append(records, record)
		}
	})
	return oldestFirst(records), wrap(err, "listing", "the NodeFailovers")
}
