// Package csiaddons reads and writes the kinds of csi-addons, which a cluster may lack.
package csiaddons

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Client reads NetworkFences live, and writes them.
type Client struct {
	dynamic dynamic.Interface
	fences  dynamic.ResourceInterface
}

// NewClient sends no request.
func NewClient(client dynamic.Interface) *Client {
	return &Client{dynamic: client, fences: client.Resource(networkFences)}
}

// Listers holds the objects of those kinds.
type Listers struct {
	Fences      cache.Lister[cluster.NetworkFence]
	Classes     cache.Lister[cluster.FenceClass]
	AddonsNodes cache.Lister[AddonsNode]
}

// WatchAddons adds their caches to a set.
func (c *Client) WatchAddons(set *cache.Set) Listers {
	return Listers{
		Fences:      cache.New(set, cache.Optional{Client: c.fences}, fenceResource),
		Classes:     cache.New(set, cache.Optional{Client: c.dynamic.Resource(networkFenceClasses)}, fenceClassResource),
		AddonsNodes: cache.New(set, cache.Optional{Client: c.dynamic.Resource(csiAddonsNodes)}, addonsNodeResource),
	}
}

// Store works out the addresses to fence, and remembers those that leave the API.
type Store struct {
	Listers
	nodes    cache.Lister[cluster.Node]
	leases   cache.Lister[cluster.Lease]
	vanished vanishedClients
	// deleted keeps the Sources of Nodes that are gone, because a cloud deletes the Node of a dead machine before it has a record.
	deleted *utilcache.Expiring
}

// NewStore takes listers that have not started.
func NewStore(listers Listers, nodes cache.Lister[cluster.Node], leases cache.Lister[cluster.Lease]) *Store {
	s := &Store{Listers: listers, nodes: nodes, leases: leases, deleted: utilcache.NewExpiring()}
	s.vanished.byNode = map[string]vanishedClient{}
	s.AddonsNodes.OnChange(s.rememberVanished)
	nodes.OnChange(s.rememberDeleted)
	return s
}

func (s *Store) leaseOf(node string) *cluster.Lease {
	return s.leases.Get(types.Key(corev1.NamespaceNodeLease, node))
}

func (s *Store) rememberDeleted(change cache.Change[cluster.Node]) {
	if change.New == nil {
		s.deleted.Set(change.Old.Name, change.Old.Sources, vanishedFor)
	}
}

func (s *Store) lastSources(name string) cluster.Sources {
	if node := s.nodes.Get(name); node != nil {
		return node.Sources
	}
	kept, _ := s.deleted.Get(name)
	sources, _ := kept.(cluster.Sources)
	return sources
}

// BrokenWatch names the first of the kinds that cannot be followed, or is empty.
func (s *Store) BrokenWatch() string {
	return cmp.Or(s.Fences.BrokenWatch(), s.Classes.BrokenWatch(), s.AddonsNodes.BrokenWatch())
}

func wrap(err error, doing, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, name, err)
}
