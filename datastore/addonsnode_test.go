package datastore

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/types"
)

func addons(name, node, cidr string) *addonsNode {
	return addonsNodeResource.trim(&unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": name},
		"spec":     map[string]any{"driver": map[string]any{"nodeID": node}},
		"status": map[string]any{"networkFenceClientStatus": []any{
			map[string]any{"networkFenceClassName": "ceph", "ClientDetails": []any{map[string]any{"cidrs": []any{cidr}}}},
		}},
	}})
}

func fill[T any](t *testing.T, w *watched[T], objects ...*T) {
	t.Helper()
	for _, object := range objects {
		if err := w.informer.GetIndexer().Add(object); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFenceAddresses(t *testing.T) {
	// The store is never started, so it sends no request.
	client, err := NewClient(&rest.Config{}, "")
	if err != nil {
		t.Fatal(err)
	}
	s := NewStore(client)
	silent := &types.Lease{Meta: types.Meta{Namespace: corev1.NamespaceNodeLease, Name: "dropped"}, Renewed: time.Unix(1, 0)}
	fill(t, s.leases, silent)
	fill(t, s.nodes, &types.Node{Meta: types.Meta{Name: "dropped"}})
	fill(t, s.addonsNodes, addons("a", "twin", "192.0.2.0/24"), addons("b", "garbled", "198.51.100.1/32"), addons("c", "garbled", "somewhere"))
	s.rememberVanished(Change[addonsNode]{Old: addons("d", "dropped", "192.0.2.1/32")})

	for what, c := range map[string]struct {
		node  string
		lease *types.Lease
		want  string
	}{
		"one unreadable address voids the others":   {"garbled", nil, ""},
		"a silent node keeps those that vanished":   {"dropped", silent, "[192.0.2.1/32] 0"},
		"a renewal voids them":                      {"dropped", &types.Lease{Renewed: time.Unix(2, 0)}, ""},
		"a neighbour's vanished ones still overlap": {"twin", nil, "[192.0.2.0/24] 1"},
	} {
		var got string
		for _, client := range s.cachedFenceClients(c.node, c.lease) {
			got += fmt.Sprint(client.CIDRs, len(client.Neighbours))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", what, got, c.want)
		}
	}
}
