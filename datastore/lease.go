package datastore

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

var leaseResource = cache.Resource[*coordinationv1.Lease, cluster.Lease]{
	Name: "leases", Essential: true,
	Example: &coordinationv1.Lease{}, Trim: trimLease, Same: cache.SameButForVersion[cluster.Lease],
}

func trimLease(lease *coordinationv1.Lease) *cluster.Lease {
	l := &cluster.Lease{Meta: cache.MetaOf(lease)}
	if lease.Spec.RenewTime != nil {
		l.Renewed = lease.Spec.RenewTime.Time
	}
	if lease.Spec.LeaseDurationSeconds != nil {
		l.Duration = time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second
	}
	// The API server stamps managed fields itself, so a node's clock has no say in this.
	for _, entry := range lease.ManagedFields {
		if entry.Time != nil && entry.Time.After(l.Written) {
			l.Written = entry.Time.Time
		}
	}
	return l
}

func (c *Client) nodeLeases() coordinationclient.LeaseInterface {
	return c.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease)
}

// LiveLease returns a node's Lease, and nil only if the API server says that there is none.
func (c *Client) LiveLease(ctx context.Context, node string) (*cluster.Lease, error) {
	lease, err := c.nodeLeases().Get(ctx, node, metav1.GetOptions{})
	return Trimmed(lease, Wrap(err, "reading the Lease of node", node), trimLease)
}
