package datastore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// ErrUnreachable marks a failure to get any answer from the API server.
var ErrUnreachable = errors.New("cannot reach the API server")

// CheckInstalled fails, naming the cure, unless the API server answers and serves our kinds.
func (c *Client) CheckInstalled(ctx context.Context) error {
	var served metav1.APIResourceList
	body, err := c.kube.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).
		SetHeader("Accept", "application/json").DoRaw(ctx)
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fmt.Errorf("the API server at %s refused the credentials; renew them, or name another kubeconfig with --kubeconfig", c.host)
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("%w at %s (%w); check that it is up, and the server and certificate in the kubeconfig", ErrUnreachable, c.host, err)
	case json.Unmarshal(body, &served) != nil:
		return fmt.Errorf("%s does not answer like a Kubernetes API server; check the server in the kubeconfig", c.host)
	}

	var missing []string
	for _, name := range []string{v1alpha1.SettingsResource, v1alpha1.NodeFailoversResource, v1alpha1.RequestsResource} {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == name }) {
			missing = append(missing, name+"."+ownGroup)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the cluster lacks the CRD %s; install the chart, or run: kubectl apply -f deploy/crds", strings.Join(missing, " and "))
	}
	return nil
}

// CheckPermitted fails, naming all that is missing, unless the caller has the permissions.
func (c *Client) CheckPermitted(ctx context.Context, permissions []Permission) error {
	var missing []string
	for _, p := range permissions {
		denied, err := c.deniedVerbs(ctx, p)
		if err != nil {
			return err
		}
		if len(denied) > 0 {
			missing = append(missing, strings.Join(denied, ", ")+" "+c.describe(p))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s may not: %s. Grant these by RBAC; docs/permissions.md lists all that is needed, and why", c.LiveUser(ctx), strings.Join(missing, "; "))
	}
	return nil
}

func (c *Client) deniedVerbs(ctx context.Context, p Permission) ([]string, error) {
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	var denied []string
	for _, verb := range p.Verbs {
		review, err := c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: c.namespaceOf(p.Scope), Verb: verb, Group: p.Group, Resource: resource, Subresource: subresource, Name: p.Name,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, wrap(err, "checking the permissions on", p.Resource)
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	return denied, nil
}

func (c *Client) namespaceOf(scope Scope) string {
	switch scope {
	case ClusterWide:
		return ""
	case OwnNamespace:
		return c.namespace
	default:
		return string(scope)
	}
}

func (c *Client) describe(p Permission) string {
	text := p.Resource
	if p.Group != "" {
		text += " (" + p.Group + ")"
	}
	if namespace := c.namespaceOf(p.Scope); namespace != "" {
		text += " in " + namespace
	}
	return text
}

// CheckNamespace fails, naming the cure, if the installation's namespace does not exist.
// It tries a creation that is never stored, since the manager may not read namespaces.
func (c *Client) CheckNamespace(ctx context.Context) error {
	probe := &v1alpha1.Setting{ObjectMeta: metav1.ObjectMeta{Name: "paused"}, Value: []byte("false")}
	if _, err := c.settings.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %s does not exist; name another with --namespace, or run: kubectl create namespace %[1]s", c.namespace)
	}
	return nil
}

// LiveUser returns the caller's name as the API server knows it, for messages and records.
func (c *Client) LiveUser(ctx context.Context) string {
	review, err := c.kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "an unknown user"
	}
	return review.Status.UserInfo.Username
}
