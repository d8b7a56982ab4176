// Package csiaddons reads and writes the kinds of csi-addons, which a cluster may lack.
package csiaddons

import (
	"fmt"

	"k8s.io/client-go/dynamic"

	"github.com/unmoor-io/unmoor/datastore/cache"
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

// Store holds the watch caches of those kinds.
type Store struct {
	Fences      *cache.Cache[cluster.NetworkFence]
	Classes     *cache.Cache[cluster.FenceClass]
	AddonsNodes *cache.Cache[AddonsNode]

	nodes    *cache.Cache[cluster.Node]
	leaseOf  func(node string) *cluster.Lease
	vanished vanishedClients
	deleted  deletedNodes
}

// NewStore adds the caches to a set.
func NewStore(c *Client, set *cache.Set, nodes *cache.Cache[cluster.Node], leaseOf func(node string) *cluster.Lease) *Store {
	s := &Store{
		Fences:      cache.New(set, cache.Optional{Client: c.fences}, fenceResource),
		Classes:     cache.New(set, cache.Optional{Client: c.dynamic.Resource(networkFenceClasses)}, fenceClassResource),
		AddonsNodes: cache.New(set, cache.Optional{Client: c.dynamic.Resource(csiAddonsNodes)}, addonsNodeResource),
		nodes:       nodes, leaseOf: leaseOf, deleted: deletedNodes{byName: map[string]deletedNode{}},
	}
	s.AddonsNodes.OnChange(s.rememberVanished)
	nodes.OnChange(s.rememberDeleted)
	return s
}

// BrokenWatch names the first of the kinds that cannot be followed, or is empty.
func (s *Store) BrokenWatch() string {
	return cache.FirstFailing(s.Fences.Feed, s.Classes.Feed, s.AddonsNodes.Feed)
}

func wrap(err error, doing, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, name, err)
}
