package datastore

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/types"
)

// StopManagers scales the managers' Deployment to zero, and returns how many replicas it had.
func (c *Client) StopManagers(ctx context.Context) (replicas int32, err error) {
	deployments := c.kube.AppsV1().Deployments(c.namespace)
	deployment, err := deployments.Get(ctx, types.ManagerDeployment, metav1.GetOptions{})
	if IsStale(err) {
		return 0, nil
	}
	if err == nil {
		replicas = ptr.Deref(deployment.Spec.Replicas, 1)
	}
	if replicas > 0 {
		noReplicas := []byte(`{"spec":{"replicas":0}}`)
		_, err = deployments.Patch(ctx, deployment.Name, k8stypes.MergePatchType, noReplicas, metav1.PatchOptions{}, "scale")
	}
	return replicas, wrap(err, "scaling to zero Deployment", types.ManagerDeployment)
}
