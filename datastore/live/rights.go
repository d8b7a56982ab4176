package live

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// A command's caller may read more than the manager, or less. What it predicts has to rest on what the manager can know.

// rights holds what was found out about the owners of an operator's kind.
type rights struct {
	// owners holds those that have been looked up, as the caller has read them.
	owners map[snapshot.OwnerKey]snapshot.OwnerRead
	// namespaces holds those in which the last look has asked for one.
	namespaces sets.Set[string]
	// managerMayGet has no entry until the API server has been asked.
	managerMayGet map[scope]bool
}

func newRights() rights {
	return rights{map[snapshot.OwnerKey]snapshot.OwnerRead{}, sets.New[string](), map[scope]bool{}}
}

type scope struct {
	resource  schema.GroupResource
	namespace string
}

// CachedOwner implements snapshot.Source. It hides an owner that the manager may not read.
func (r *Reader) CachedOwner(namespace string, owner *v1alpha1.Owner) snapshot.OwnerRead {
	r.rights.namespaces.Insert(namespace)
	read := r.Store.CachedOwner(namespace, owner)
	if read.Resource.Empty() {
		return read
	}
	r.rights.owners[snapshot.OwnerKey{Namespace: namespace, Owner: *owner}] = read
	shown := read
	if !r.managerMayGet(read.Resource, namespace) {
		shown = snapshot.ForbiddenOwner(read.Resource)
	} else if read.Forbidden {
		// UnreadOwners says that this is a guess.
		shown = snapshot.OwnerRead{Known: true}
	}
	shown.At = read.At
	return shown
}

func (r *Reader) podsWithOwnersLookedUp() (pods []*cluster.Pod) {
	for namespace := range r.rights.namespaces {
		pods = append(pods, r.pods.Cache.By(snapshot.PodsByNamespace, namespace)...)
	}
	return pods
}

// managerMayGet asks about all namespaces first, which is how such a right is mostly granted.
func (r *Reader) managerMayGet(resource schema.GroupResource, namespace string) bool {
	return slices.ContainsFunc([]scope{{resource, metav1.NamespaceAll}, {resource, namespace}}, func(s scope) bool {
		if _, asked := r.rights.managerMayGet[s]; !asked {
			r.rights.managerMayGet[s] = r.askManagerMayGet(s)
		}
		return r.rights.managerMayGet[s]
	})
}

// askManagerMayGet takes the leader's word where the caller may not ask the API server.
func (r *Reader) askManagerMayGet(s scope) bool {
	if account := r.manager(); account != nil {
		if allowed, err := account.MayGet(s.resource, s.namespace); err == nil {
			return allowed
		}
	}
	return !slices.Contains(r.Leader.ForbiddenOwners, s.resource.String())
}

// UnreadOwners lists the resources of the owners that the manager may read and the caller may not.
func (r *Reader) UnreadOwners() []string {
	resources := sets.New[string]()
	for key, read := range r.rights.owners {
		if read.Forbidden && r.managerMayGet(read.Resource, key.Namespace) {
			resources.Insert(read.Resource.String())
		}
	}
	return sets.List(resources)
}

// HiddenAnnotations returns the owners on which the caller has found one of our annotations, and that the manager may not read.
func (r *Reader) HiddenAnnotations() (hidden []cluster.HiddenAnnotation) {
	for key, read := range r.rights.owners {
		if read.Object.Annotated() && !r.managerMayGet(read.Resource, key.Namespace) {
			hidden = append(hidden, cluster.HiddenAnnotation{
				Resource: read.Resource.String(), Owner: key.Kind + " " + read.Object.Key(), Vetoes: read.Object.AllowDeletion.Vetoes(),
			})
		}
	}
	return hidden
}
