package csiaddons

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// csiAddonsNode is the part of csi-addons' type that unmoor uses.
type csiAddonsNode struct {
	Spec struct {
		Driver struct {
			NodeID string `json:"nodeID"`
		} `json:"driver"`
	} `json:"spec"`
	Status struct {
		Clients []struct {
			Class   string `json:"networkFenceClassName"`
			Details []struct {
				CIDRs []string `json:"cidrs"`
			} `json:"ClientDetails"`
		} `json:"networkFenceClientStatus"`
	} `json:"status"`
}

// AddonsNode is a trimmed CSIAddonsNode. A node has one for each of a driver's pods on it.
type AddonsNode struct {
	cluster.Meta
	Node string
	// ByClass holds the addresses of its storage clients, by NetworkFenceClass.
	ByClass map[string][]netip.Prefix
}

// unreadable stands for an address that could not be parsed, so that it voids its whole class.
var unreadable netip.Prefix

var addonsNodesByNode = cache.IndexBy("node", func(n *AddonsNode) string { return n.Node })

var addonsNodeResource = cache.Resource[*unstructured.Unstructured, AddonsNode]{
	Name:    csiAddonsNodes.Resource,
	Example: &unstructured.Unstructured{}, Same: cache.SameButForVersion[AddonsNode],
	Indexes: []cache.Index[AddonsNode]{addonsNodesByNode},
	Trim: func(object *unstructured.Unstructured) *AddonsNode {
		full := decode[csiAddonsNode](object)
		n := &AddonsNode{Meta: cache.MetaOf(object), Node: full.Spec.Driver.NodeID, ByClass: map[string][]netip.Prefix{}}
		for _, client := range full.Status.Clients {
			var texts []string
			for _, detail := range client.Details {
				texts = append(texts, detail.CIDRs...)
			}
			cidrs := parseCIDRs(texts)
			if len(cidrs) < len(texts) {
				cidrs = []netip.Prefix{unreadable}
			}
			n.ByClass[client.Class] = append(n.ByClass[client.Class], cidrs...)
		}
		return n
	},
}

// vanishedClients keeps addresses that left the API, because csi-addons drops a
// CSIAddonsNode that it cannot reach: just when it is needed. They are good only while
// the node stays silent, since a node that is alive may get others.
type vanishedClients struct {
	mu     sync.Mutex
	byNode map[string]vanishedClient
}

type vanishedClient struct {
	heartbeat time.Time
	at        time.Time
	byClass   map[string][]netip.Prefix
}

// vanishedFor bounds what is kept of nodes that never come back.
const vanishedFor = 24 * time.Hour

func (s *Store) rememberVanished(change cache.Change[AddonsNode]) {
	if change.Old == nil {
		return
	}
	node := change.Old.Node
	lease := s.leaseOf(node)
	s.vanished.mu.Lock()
	defer s.vanished.mu.Unlock()
	maps.DeleteFunc(s.vanished.byNode, func(_ string, v vanishedClient) bool { return time.Since(v.at) > vanishedFor })
	for class, cidrs := range change.Old.ByClass {
		stillReported := change.New != nil && len(change.New.ByClass[class]) > 0
		if len(cidrs) == 0 || stillReported {
			continue
		}
		kept, known := s.vanished.byNode[node]
		if !known || !kept.goodFor(lease) {
			kept = vanishedClient{at: time.Now(), byClass: map[string][]netip.Prefix{}}
			if lease != nil {
				kept.heartbeat = lease.Renewed
			}
		}
		kept.byClass[class] = append(kept.byClass[class], cidrs...)
		s.vanished.byNode[node] = kept
	}
}

func (v vanishedClient) goodFor(lease *cluster.Lease) bool {
	return lease == nil || lease.Renewed.Equal(v.heartbeat)
}

// clientAddresses returns a node's addresses by class, with those that have vanished during its silence.
func (s *Store) clientAddresses(node string, lease *cluster.Lease) map[string][]netip.Prefix {
	byClass := map[string][]netip.Prefix{}
	add := func(more map[string][]netip.Prefix) {
		for class, cidrs := range more {
			byClass[class] = append(byClass[class], cidrs...)
		}
	}
	for _, n := range s.AddonsNodes.By(addonsNodesByNode, node) {
		add(n.ByClass)
	}
	s.vanished.mu.Lock()
	defer s.vanished.mu.Unlock()
	if kept := s.vanished.byNode[node]; kept.goodFor(lease) {
		add(kept.byClass)
	}
	return byClass
}

// FenceClients returns the addresses from which a node reaches each storage system.
func (s *Store) FenceClients(node string, lease *cluster.Lease) []cluster.FenceClient {
	byClass := s.clientAddresses(node, lease)
	maps.DeleteFunc(byClass, func(_ string, cidrs []netip.Prefix) bool { return slices.Contains(cidrs, unreadable) })
	// A fence outlasts the driver's report, and the other nodes may still show that it is incomplete.
	for _, fence := range s.Fences.By(FencesByNode, node) {
		if _, reported := byClass[fence.Class]; !reported {
			byClass[fence.Class] = nil
		}
	}
	var clients []cluster.FenceClient
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		client := cluster.FenceClient{Class: class, CIDRs: slices.Compact(slices.SortedFunc(slices.Values(byClass[class]), netip.Prefix.Compare))}
		client.LastSources = s.lastSources(node)
		s.compareWithOthers(node, &client)
		clients = append(clients, client)
	}
	return clients
}

// compareWithOthers adds what the other nodes' addresses say about a client.
func (s *Store) compareWithOthers(node string, client *cluster.FenceClient) {
	toFence := slices.Concat(client.CIDRs, client.LastSources.CIDRs())
	var unlisted []string
	for _, other := range s.nodes.All() {
		if other.Name == node {
			continue
		}
		reported := s.clientAddresses(other.Name, s.leaseOf(other.Name))
		if overlap(toFence, s.addressesOf(other, reported)) {
			client.Neighbours = append(client.Neighbours, other)
		}
		seemsComplete := len(other.Sources.Addresses) > 0 && !other.Sources.Declared
		if cidrs := reported[client.Class]; seemsComplete && !slices.Contains(cidrs, unreadable) && !other.Sources.ShowAll(cidrs) {
			unlisted = append(unlisted, other.Name)
		}
	}
	cache.SortByName(client.Neighbours)
	if len(unlisted) > 0 {
		client.UnlistedOn = slices.Min(unlisted)
	}
}

// addressesOf returns a node's own addresses, and those of its storage clients and its fences.
func (s *Store) addressesOf(node *cluster.Node, reported map[string][]netip.Prefix) []netip.Prefix {
	all := cluster.Sources{Addresses: node.Addresses}.CIDRs()
	for _, cidrs := range reported {
		all = append(all, cidrs...)
	}
	for _, fence := range s.Fences.By(FencesByNode, node.Name) {
		all = append(all, fence.CIDRs...)
	}
	return all
}

func overlap(a, b []netip.Prefix) bool {
	return slices.ContainsFunc(a, func(cidr netip.Prefix) bool { return slices.ContainsFunc(b, cidr.Overlaps) })
}
