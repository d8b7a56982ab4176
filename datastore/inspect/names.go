package inspect

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/datastore"
)

// The resources whose names the shell completes.
var (
	Nodes          = corev1.SchemeGroupVersion.WithResource("nodes")
	Pods           = corev1.SchemeGroupVersion.WithResource("pods")
	Namespaces     = corev1.SchemeGroupVersion.WithResource("namespaces")
	StorageClasses = storagev1.SchemeGroupVersion.WithResource("storageclasses")
)

// ResourceOf takes a kind in lower case. It knows pods, nodes and Kubernetes' own owners of pods.
func ResourceOf(kind string) (_ schema.GroupVersionResource, known bool) {
	for _, resource := range append(slices.Collect(maps.Values(datastore.BuiltInOwners)), Pods, Nodes) {
		if resource.Resource == kind+"s" {
			return resource, true
		}
	}
	return schema.GroupVersionResource{}, false
}

// LiveNames lists the names of a resource's objects. The namespace is empty for one that has none.
func LiveNames(ctx context.Context, c *datastore.Client, of schema.GroupVersionResource, namespace string) (names []string, err error) {
	err = datastore.EachListed(ctx, c.Metadata().Resource(of).Namespace(namespace).List, func(object *metav1.PartialObjectMetadata) {
		names = append(names, object.Name)
	})
	return names, datastore.Wrap(err, "listing", of.Resource)
}
