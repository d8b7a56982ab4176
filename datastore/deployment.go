package datastore

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
)

// StopManagers scales the managers' Deployment to zero, and returns its name if that changed it.
func (c *Client) StopManagers(ctx context.Context) (stopped string, err error) {
	deployments := c.kube.AppsV1().Deployments(c.namespace)
	deployment, err := deployments.Get(ctx, types.ManagerDeployment, metav1.GetOptions{})
	if IsStale(err) || err == nil && deployment.Spec.Replicas != nil && *deployment.Spec.Replicas == 0 {
		return "", nil
	}
	if err == nil {
		_, err = deployments.Patch(ctx, deployment.Name, k8stypes.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{}, "scale")
	}
	return types.ManagerDeployment, wrap(err, "scaling to zero Deployment", types.ManagerDeployment)
}
