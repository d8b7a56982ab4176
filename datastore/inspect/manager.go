package inspect

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
)

// ManagerAccount is the service account of the managers, by which a command can answer with their rights and not its caller's.
type ManagerAccount struct {
	// User is its name to the API server.
	User   string
	MayGet func(resource schema.GroupResource, namespace string) (bool, error)
}

// LiveManagerAccount returns nil if the caller cannot find the account, or may not ask what it may do.
func LiveManagerAccount(ctx context.Context, c *datastore.Client) *ManagerAccount {
	// The manifests give the account the Deployment's name.
	name := types.ManagerDeployment
	if managers, err := c.Kube().AppsV1().Deployments(c.Namespace()).Get(ctx, types.ManagerDeployment, metav1.GetOptions{}); err == nil {
		name = accountOf(managers)
	}
	may := mayAccount(c, name)
	// An account that may not delete pods cannot be the manager's.
	if allowed, _ := may(ctx, &authorizationv1.ResourceAttributes{Verb: "delete", Resource: "pods"}); !allowed {
		return nil
	}
	return &ManagerAccount{User: userOfAccount(c, name), MayGet: func(resource schema.GroupResource, namespace string) (bool, error) {
		get := authorizationv1.ResourceAttributes{Verb: "get", Group: resource.Group, Resource: resource.Resource, Namespace: namespace}
		return may(ctx, &get)
	}}
}

func accountOf(managers *appsv1.Deployment) string {
	return cmp.Or(managers.Spec.Template.Spec.ServiceAccountName, "default")
}

func userOfAccount(c *datastore.Client, name string) string {
	return "system:serviceaccount:" + c.Namespace() + ":" + name
}

func mayAccount(c *datastore.Client, name string) datastore.PermissionTest {
	return func(ctx context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
		review, err := c.Kube().AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				ResourceAttributes: attributes, User: userOfAccount(c, name),
				Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + c.Namespace()},
			},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
}

// StopManagers scales the managers' Deployment to zero, and returns how many replicas it had.
func StopManagers(ctx context.Context, c *datastore.Client) (replicas int32, err error) {
	deployments := c.Kube().AppsV1().Deployments(c.Namespace())
	deployment, err := deployments.Get(ctx, types.ManagerDeployment, metav1.GetOptions{})
	if datastore.IsStale(err) {
		return 0, nil
	}
	if err == nil {
		replicas = ptr.Deref(deployment.Spec.Replicas, 1)
	}
	if replicas > 0 {
		noReplicas := []byte(`{"spec":{"replicas":0}}`)
		_, err = deployments.Patch(ctx, deployment.Name, k8stypes.MergePatchType, noReplicas, metav1.PatchOptions{}, "scale")
	}
	return replicas, datastore.Wrap(err, "scaling to zero Deployment", types.ManagerDeployment)
}
