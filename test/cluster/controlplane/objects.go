package controlplane

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/test/cluster/await"
)

// API is a connection to any cluster, also one that this package did not start.
type API struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
}

// Connect makes the clients, and no request.
func Connect(config *rest.Config) (api API, err error) {
	if api.Client, err = kubernetes.NewForConfig(config); err != nil {
		return API{}, err
	}
	api.Dynamic, err = dynamic.NewForConfig(config)
	return api, err
}

// Object is an object of a built-in kind, or any object with its apiVersion and
// kind filled in.
type Object interface {
	metav1.Object
	runtime.Object
}

// CreateNamespace creates a namespace and waits until it admits pods.
func (c *API) CreateNamespace(ctx context.Context, name string) error {
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		return err
	}
	return c.AwaitNamespace(ctx, name)
}

// AwaitNamespace waits until a new namespace admits pods.
func (c *API) AwaitNamespace(ctx context.Context, name string) error {
	return await.Eventually(ctx, startTimeout, "the service account of "+name, c.hasDefaultServiceAccount(name))
}

// Create creates the objects in order, and updates each from the server's answer.
func (c *API) Create(ctx context.Context, objects ...Object) error {
	for _, object := range objects {
		if err := c.create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %s: %w", object, object.GetName(), err)
		}
	}
	return nil
}

func (c *API) create(ctx context.Context, object Object) error {
	resource, kind, err := c.resourceOf(object)
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	request := &unstructured.Unstructured{Object: content}
	request.SetGroupVersionKind(kind)
	created, err := resource.Create(ctx, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(created.Object, object)
}

// Delete asks for the deletion of an object and its dependents, and does not wait.
func (c *API) Delete(ctx context.Context, object Object) error {
	return c.DeleteWith(ctx, object, metav1.DeletePropagationBackground)
}

// DeleteWith is Delete with a choice of what becomes of the dependents.
func (c *API) DeleteWith(ctx context.Context, object Object, propagation metav1.DeletionPropagation) error {
	resource, _, err := c.resourceOf(object)
	if err != nil {
		return err
	}
	return resource.Delete(ctx, object.GetName(), metav1.DeleteOptions{PropagationPolicy: &propagation})
}

// Patch applies a JSON merge patch to the stored object.
func (c *API) Patch(ctx context.Context, object Object, patch string) error {
	resource, _, err := c.resourceOf(object)
	if err == nil {
		_, err = resource.Patch(ctx, object.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	}
	return err
}

func (c *API) resourceOf(object Object) (dynamic.ResourceInterface, schema.GroupVersionKind, error) {
	kind := object.GetObjectKind().GroupVersionKind()
	if kind.Empty() {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return nil, kind, err
		}
		// Built-in kinds have regular plurals, which saves a request for each object.
		resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
		return c.Dynamic.Resource(resource).Namespace(object.GetNamespace()), kinds[0], nil
	}
	resource, err := c.ResourceFor(kind)
	if err != nil {
		return nil, kind, err
	}
	return c.Dynamic.Resource(resource).Namespace(object.GetNamespace()), kind, nil
}

// ResourceFor asks the API server which resource holds a kind. If none does,
// meta.IsNoMatchError is true of the error.
func (c *API) ResourceFor(kind schema.GroupVersionKind) (schema.GroupVersionResource, error) {
	list, err := c.Client.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return schema.GroupVersionResource{}, err
	default:
		for _, resource := range list.APIResources {
			if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
				return kind.GroupVersion().WithResource(resource.Name), nil
			}
		}
	}
	return schema.GroupVersionResource{}, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}
