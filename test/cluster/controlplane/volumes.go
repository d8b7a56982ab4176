package controlplane

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
)

// CreateBound creates a volume and its claim, and returns once they are bound. A pod that comes sooner is turned away by the
// scheduler, which can then miss the binding, and leave the pod Pending for minutes.
func (c *API) CreateBound(ctx context.Context, pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) error {
	const patience = 2 * time.Minute
	if err := c.Create(ctx, pv); err != nil {
		return err
	}
	// A claim that reaches the binder before its volume waits for the next resync.
	err := await.Eventually(ctx, patience, "volume "+pv.Name+" to be available", func(ctx context.Context) error {
		live, err := c.Client.CoreV1().PersistentVolumes().Get(ctx, pv.Name, metav1.GetOptions{})
		if err == nil && live.Status.Phase != corev1.VolumeAvailable {
			return fmt.Errorf("it is %s", live.Status.Phase)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := c.Create(ctx, claim); err != nil {
		return err
	}
	return await.Eventually(ctx, patience, "claim "+claim.Name+" to be bound", func(ctx context.Context) error {
		live, err := c.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{})
		if err == nil && live.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("it is %s", live.Status.Phase)
		}
		return err
	})
}
