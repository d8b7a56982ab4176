package csiaddons

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/cache/cachetest"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func addons(name, node, cidr string) *AddonsNode {
	return addonsNodeResource.Trim(&unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": name},
		"spec":     map[string]any{"driver": map[string]any{"nodeID": node}},
		"status": map[string]any{"networkFenceClientStatus": []any{
			map[string]any{"networkFenceClassName": "ceph", "ClientDetails": []any{map[string]any{"cidrs": []any{cidr}}}},
		}},
	}})
}

func fill[T any](l cache.Lister[T], objects ...*T) {
	l.(*cachetest.Lister[T]).Objects = func() []*T { return objects }
}

var silent = &cluster.Lease{Meta: cluster.Meta{Name: "dropped"}, Renewed: time.Unix(1, 0)}

func idleStore() *Store {
	listers := Listers{Fences: cachetest.Of[cluster.NetworkFence](), AddonsNodes: cachetest.Of[AddonsNode]()}
	return NewStore(listers, cachetest.Of[cluster.Node](), cachetest.Of(silent))
}

func TestWhatAnotherNodesReportSays(t *testing.T) {
	const own, gateway, other = "192.0.2.1", "198.51.100.1", "192.0.2.2"
	showing := func(texts ...string) cluster.Sources {
		return cluster.Sources{Addresses: parseAddresses(strings.Join(texts, ","))}
	}
	declared := showing(other)
	declared.Declared = true
	for name, c := range map[string]struct {
		sources    cluster.Sources
		reported   string
		neighbours int
		unlistedOn string
	}{
		"an address that its Node shows":  {showing(other), other + "/32", 0, ""},
		"one that its Node does not":      {showing(other), "203.0.113.2/32", 0, "other"},
		"one beside those it declares":    {declared, "203.0.113.2/32", 0, ""},
		"one of a Node that shows none":   {showing(), "203.0.113.2/32", 0, ""},
		"one that cannot be read":         {showing(other), "somewhere", 0, ""},
		"one that this node's Node shows": {showing(), gateway + "/32", 1, ""},
	} {
		s := idleStore()
		fill(s.nodes, &cluster.Node{Meta: cluster.Meta{Name: "this"}, Sources: showing(own, gateway)},
			&cluster.Node{Meta: cluster.Meta{Name: "other"}, Sources: c.sources})
		fill(s.AddonsNodes, addons("a", "this", own+"/32"), addons("b", "other", c.reported))
		if got := s.FenceClients("this", nil)[0]; len(got.Neighbours) != c.neighbours || got.UnlistedOn != c.unlistedOn {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestSourcesOutlastTheNode(t *testing.T) {
	s := idleStore()
	gone := &cluster.Node{Meta: cluster.Meta{Name: "gone"}, Sources: cluster.Sources{Addresses: parseAddresses("198.51.100.1")}}
	fill(s.AddonsNodes, addons("a", gone.Name, "192.0.2.1/32"))
	s.rememberDeleted(cache.Change[cluster.Node]{Old: gone})
	if got := fmt.Sprint(s.FenceClients(gone.Name, nil)[0].LastSources.Addresses); got != "[198.51.100.1]" {
		t.Errorf("they are %s", got)
	}
}

func TestFenceAddresses(t *testing.T) {
	s := idleStore()
	fill(s.nodes, &cluster.Node{Meta: cluster.Meta{Name: "dropped"}})
	fill(s.AddonsNodes, addons("a", "twin", "192.0.2.0/24"), addons("b", "garbled", "198.51.100.1/32"), addons("c", "garbled", "somewhere"))
	s.rememberVanished(cache.Change[AddonsNode]{Old: addons("d", "dropped", "192.0.2.1/32")})

	for what, c := range map[string]struct {
		node  string
		lease *cluster.Lease
		want  string
	}{
		"one unreadable address voids the others":   {"garbled", nil, ""},
		"a silent node keeps those that vanished":   {"dropped", silent, "[192.0.2.1/32] 0"},
		"a renewal voids them":                      {"dropped", &cluster.Lease{Renewed: time.Unix(2, 0)}, ""},
		"a neighbour's vanished ones still overlap": {"twin", nil, "[192.0.2.0/24] 1"},
	} {
		var got string
		for _, client := range s.FenceClients(c.node, c.lease) {
			got += fmt.Sprint(client.CIDRs, len(client.Neighbours))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", what, got, c.want)
		}
	}
}

func TestAFenceIsStillComparedWithOtherNodesOnceTheReportIsGone(t *testing.T) {
	s := idleStore()
	fill(s.nodes, &cluster.Node{Meta: cluster.Meta{Name: "other"}, Sources: cluster.Sources{Addresses: parseAddresses("192.0.2.2")}})
	fill(s.AddonsNodes, addons("b", "other", "203.0.113.2/32"))
	fill(s.Fences, &cluster.NetworkFence{Meta: cluster.Meta{Name: "fence"}, Node: "this", Class: "ceph"})
	if got := s.FenceClients("this", nil); len(got) != 1 || got[0].UnlistedOn != "other" {
		t.Errorf("got %+v", got)
	}
}
