// Package install puts unmoor into a test cluster, for a manager that runs outside it.
package install

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const account = types.ManagerDeployment

// Unmoor installs the CRDs and a service account with just the manager's permissions, and
// returns that account's configuration.
func Unmoor(ctx context.Context, c *controlplane.ControlPlane) (*rest.Config, error) {
	crds, err := repo.Path("deploy/crds")
	if err != nil {
		return nil, err
	}
	if err := c.Apply(ctx, crds); err != nil {
		return nil, err
	}
	if err := c.CreateNamespace(ctx, types.DefaultNamespace); err != nil {
		return nil, err
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: types.DefaultNamespace, Name: account}}
	objects := []controlplane.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: types.DefaultNamespace, Name: account}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: account}, Rules: datastore.Rules(datastore.ManagerPermissions, datastore.ClusterWide)},
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: account}, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: account}},
	}
	for namespace, scope := range map[string]datastore.Scope{types.DefaultNamespace: datastore.OwnNamespace, corev1.NamespaceNodeLease: datastore.NodeLeases} {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: account}
		objects = append(objects,
			&rbacv1.Role{ObjectMeta: meta, Rules: datastore.Rules(datastore.ManagerPermissions, scope)},
			&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: account}})
	}
	if err := c.Create(ctx, objects...); err != nil {
		return nil, err
	}
	return c.ServiceAccountConfig(ctx, types.DefaultNamespace, account)
}

// Set gives a Setting a value, which is JSON, as `kubectl apply` would.
func Set(ctx context.Context, c *controlplane.ControlPlane, name settings.Name, value json.RawMessage) error {
	body, err := json.Marshal(v1alpha1.Setting{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Setting"},
		ObjectMeta: metav1.ObjectMeta{Name: string(name)},
		Value:      value,
	})
	if err != nil {
		return err
	}
	_, err = c.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.SettingsResource)).Namespace(types.DefaultNamespace).
		Patch(ctx, string(name), k8stypes.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "test", Force: new(true)})
	return err
}
