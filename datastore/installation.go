package datastore

import (
	"cmp"
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// settingsAdmission names the ValidatingAdmissionPolicy for Settings, and its binding.
const settingsAdmission = "unmoor-settings"

// LiveLeader reads the managers' Lease.
func (c *Client) LiveLeader(ctx context.Context) (cluster.Leader, error) {
	return c.leaderIn(ctx, c.namespace)
}

func (c *Client) leaderIn(ctx context.Context, namespace string) (cluster.Leader, error) {
	lease, err := c.kube.CoordinationV1().Leases(namespace).Get(ctx, types.LeaderLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return cluster.Leader{}, nil
	}
	if err != nil {
		return cluster.Leader{}, wrap(err, "reading Lease", types.Key(namespace, types.LeaderLease))
	}
	l := trimLease(lease)
	// Written is cut to the second.
	until := cmp.Or(l.Written, l.Renewed).Add(l.Duration + time.Second)
	return cluster.Leader{Identity: ptr.Deref(lease.Spec.HolderIdentity, ""), Until: until, Problems: problemsOf(lease)}, nil
}

// LiveNamespace finds the namespace that unmoor is installed in by its Settings, and is empty if it
// cannot. Those of an earlier installation may remain, so the latest leader decides between several.
func (c *Client) LiveNamespace(ctx context.Context) string {
	list, err := c.metadata.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.SettingsResource)).List(ctx, metav1.ListOptions{})
	if err != nil {
		return ""
	}
	var found string
	var latest time.Time
	for i, setting := range list.Items {
		if i > 0 && setting.Namespace == list.Items[i-1].Namespace {
			continue
		}
		// One that cannot be read has no claim to be the latest.
		leader, _ := c.leaderIn(ctx, setting.Namespace)
		if found == "" || leader.Until.After(latest) {
			found, latest = setting.Namespace, leader.Until
		}
	}
	return found
}

// LiveInstallation looks at all that it can, and lists what it cannot.
func (c *Client) LiveInstallation(ctx context.Context) cluster.Installation {
	var found cluster.Installation
	read := func(err error, what string) bool {
		if err != nil && !apierrors.IsNotFound(err) {
			found.Unread = append(found.Unread, wrap(err, "reading", what).Error())
		}
		return err == nil
	}
	if version, err := c.kube.Discovery().ServerVersion(); read(err, "the version") {
		found.ServerVersion = version.GitVersion
	}
	if old, err := csiaddons.TooOld(c.kube.Discovery().OpenAPIV3()); read(err, "the schema of csi-addons") {
		found.OldCSIAddons = old
	}
	admission := c.kube.AdmissionregistrationV1()
	if _, err := admission.ValidatingAdmissionPolicies().Get(ctx, settingsAdmission, metav1.GetOptions{}); read(err, "the admission policy") {
		_, err = admission.ValidatingAdmissionPolicyBindings().Get(ctx, settingsAdmission, metav1.GetOptions{})
		found.Admission = read(err, "the admission policy's binding")
	}
	deployment, err := c.kube.AppsV1().Deployments(c.namespace).Get(ctx, types.ManagerDeployment, metav1.GetOptions{})
	if read(err, "the managers' Deployment") {
		found.Managers = &cluster.Managers{Wanted: ptr.Deref(deployment.Spec.Replicas, 1), Ready: deployment.Status.ReadyReplicas}
		found.Managers.Account = accountOf(deployment)
		found.Managers.Denied, err = c.denied(ctx, rbac.Manager, c.mayAccount(found.Managers.Account))
		read(err, "the managers' permissions")
	}
	return found
}

func (c *Client) mayAccount(name string) permissionTest {
	return func(ctx context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
		review, err := c.kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				ResourceAttributes: attributes, User: c.userOfAccount(name),
				Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + c.namespace},
			},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
}

// The resources whose names the shell completes.
var (
	Nodes          = corev1.SchemeGroupVersion.WithResource("nodes")
	Pods           = corev1.SchemeGroupVersion.WithResource("pods")
	Namespaces     = corev1.SchemeGroupVersion.WithResource("namespaces")
	StorageClasses = storagev1.SchemeGroupVersion.WithResource("storageclasses")
)

// ResourceOf takes a kind in lower case. It knows pods, nodes and Kubernetes' own owners of pods.
func ResourceOf(kind string) (_ schema.GroupVersionResource, known bool) {
	all := []schema.GroupVersionResource{Pods, Nodes}
	for _, owner := range builtInOwners {
		all = append(all, owner.resource)
	}
	for _, resource := range all {
		if resource.Resource == kind+"s" {
			return resource, true
		}
	}
	return schema.GroupVersionResource{}, false
}

// LiveNames lists the names of a resource's objects. The namespace is empty for one that has none.
func (c *Client) LiveNames(ctx context.Context, resource schema.GroupVersionResource, namespace string) (names []string, err error) {
	err = eachListed(ctx, c.metadata.Resource(resource).Namespace(namespace).List, func(object *metav1.PartialObjectMetadata) {
		names = append(names, object.Name)
	})
	return names, wrap(err, "listing", resource.Resource)
}
