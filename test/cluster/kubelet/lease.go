package kubelet

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	leaseJitter = 0.04
	leaseRetry  = 200 * time.Millisecond
)

// keepLease has a goroutine to itself, so that work on pods never delays a heartbeat.
func (b *boot) keepLease(ctx context.Context, stop <-chan struct{}) {
	for {
		pause := leaseRetry
		if b.registered.Load() {
			if err := b.renewLease(ctx); err != nil {
				b.note(fmt.Errorf("renewing the Lease: %w", err))
			} else {
				pause = wait.Jitter(b.fleet.config.LeaseDuration/4, leaseJitter)
			}
		}
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
	}
}

func (b *boot) renewLease(ctx context.Context) error {
	leases := b.fleet.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	now := metav1.NewMicroTime(b.now())
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
	if _, err := leases.Patch(ctx, b.Name, types.MergePatchType, patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
		return err
	}

	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: b.Name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &b.Name,
			LeaseDurationSeconds: new(int32(b.fleet.config.LeaseDuration.Seconds())),
			RenewTime:            &now,
		},
	}
	// A kubelet whose Node was deleted goes on renewing a Lease that has no owner.
	switch node, err := b.fleet.client.CoreV1().Nodes().Get(ctx, b.Name, metav1.GetOptions{}); {
	case err == nil:
		lease.OwnerReferences = ownedBy(node)
	case !apierrors.IsNotFound(err):
		return err
	}
	_, err := leases.Create(ctx, lease, metav1.CreateOptions{})
	return err
}
