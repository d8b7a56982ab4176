package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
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
	owners map[ownerKey]snapshot.OwnerRead
	// managerMayGet has no entry until the API server has been asked.
	managerMayGet map[scope]bool
}

func newRights() rights { return rights{map[ownerKey]snapshot.OwnerRead{}, map[scope]bool{}} }

type ownerKey struct {
	namespace string
	v1alpha1.Owner
}

type scope struct {
	resource  schema.GroupResource
	namespace string
}

// CachedOwner implements snapshot.Source. It hides an owner that the manager may not read.
func (r *Reader) CachedOwner(namespace string, owner *v1alpha1.Owner) snapshot.OwnerRead {
	read := r.Store.CachedOwner(namespace, owner)
	if read.Resource.Empty() {
		return read
	}
	r.rights.owners[ownerKey{namespace, *owner}] = read
	switch {
	case !r.rights.managerMayGet[scope{read.Resource, namespace}]:
		return snapshot.ForbiddenOwner(read.Resource)
	case read.Forbidden:
		// UnreadOwners says that this is a guess.
		return snapshot.OwnerRead{Known: true}
	default:
		return read
	}
}

// readOwners reads the owners of the pods that were looked up, and the manager's rights to them. It reports whether it has read any.
func (r *Reader) readOwners(ctx context.Context, olderThan time.Duration) bool {
	if r.ReadOwnersOlderThan(ctx, r.pods.found.UnsortedList(), olderThan) {
		return true
	}
	unasked := sets.New[scope]()
	for key, read := range r.rights.owners {
		s := scope{read.Resource, key.namespace}
		if _, asked := r.rights.managerMayGet[s]; !asked {
			unasked.Insert(s)
		}
	}
	var mu sync.Mutex
	var reviews errgroup.Group
	reviews.SetLimit(parallelRequests)
	for s := range unasked {
		reviews.Go(func() error {
			allowed := r.managerMayGet(ctx, s)
			mu.Lock()
			defer mu.Unlock()
			r.rights.managerMayGet[s] = allowed
			return nil
		})
	}
	_ = reviews.Wait() // None fails.
	return len(unasked) > 0
}

// managerMayGet takes the leader's word where the caller may not ask the API server.
func (r *Reader) managerMayGet(ctx context.Context, s scope) bool {
	if account := r.manager(); account != nil {
		get := &authorizationv1.ResourceAttributes{Verb: "get", Group: s.resource.Group, Resource: s.resource.Resource, Namespace: s.namespace}
		if allowed, err := account.May(ctx, get); err == nil {
			return allowed
		}
	}
	return !slices.Contains(r.Leader.ForbiddenOwners, s.resource.String())
}

// UnreadOwners lists the resources of the owners that the manager may read and the caller may not.
func (r *Reader) UnreadOwners() []string {
	resources := sets.New[string]()
	for key, read := range r.rights.owners {
		if read.Forbidden && r.rights.managerMayGet[scope{read.Resource, key.namespace}] {
			resources.Insert(read.Resource.String())
		}
	}
	return sets.List(resources)
}

// HiddenAnnotations returns the owners on which the caller has found one of our annotations, and that the manager may not read.
func (r *Reader) HiddenAnnotations() (hidden []cluster.HiddenAnnotation) {
	for key, read := range r.rights.owners {
		annotated := read.Object != nil && (read.Object.AllowDeletion != cluster.AllowDeletionUnset || read.Object.Trigger != cluster.TriggerUnset)
		if annotated && !r.rights.managerMayGet[scope{read.Resource, key.namespace}] {
			hidden = append(hidden, cluster.HiddenAnnotation{
				Resource: read.Resource.String(), Owner: key.Kind + " " + read.Object.Key(), Vetoes: read.Object.AllowDeletion.Vetoes(),
			})
		}
	}
	return hidden
}
