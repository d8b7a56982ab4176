package snapshot

import (
	"context"
	"testing"
	"time"

	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// nodesInTurn answers each read of a Node with the next UID, and has a Lease that was just renewed.
type nodesInTurn struct {
	Source
	uids []k8stypes.UID
}

func (n *nodesInTurn) LiveNode(context.Context, string) (node *cluster.Node, _ error) {
	node, n.uids = &cluster.Node{Meta: cluster.Meta{UID: n.uids[0]}}, n.uids[1:]
	return node, nil
}

func (*nodesInTurn) LiveLease(context.Context, string) (*cluster.Lease, error) {
	return &cluster.Lease{Renewed: time.Now()}, nil
}

func TestANewMachinesRenewalIsNotPairedWithTheOldNode(t *testing.T) {
	for name, c := range map[string]struct {
		uids    []k8stypes.UID
		refused bool
	}{
		"the same Node": {uids: []k8stypes.UID{"old", "old"}},
		"a new Node":    {uids: []k8stypes.UID{"old", "new"}, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := &Builder{source: &nodesInTurn{uids: c.uids}}
			_, _, err := b.liveNodeAndLease(t.Context(), "a", &v1alpha1.NodeFailover{})
			if (err != nil) != c.refused {
				t.Errorf("got error %v, want one: %t", err, c.refused)
			}
		})
	}
}
