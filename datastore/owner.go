package datastore

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// builtInOwners are the kinds of Kubernetes' own that control pods, or each other.
var builtInOwners = []struct {
	kind     string
	resource schema.GroupVersionResource
}{
	{"ReplicaSet", appsv1.SchemeGroupVersion.WithResource("replicasets")},
	{"Deployment", appsv1.SchemeGroupVersion.WithResource("deployments")},
	{"StatefulSet", appsv1.SchemeGroupVersion.WithResource("statefulsets")},
	{"DaemonSet", appsv1.SchemeGroupVersion.WithResource("daemonsets")},
	{"Job", batchv1.SchemeGroupVersion.WithResource("jobs")},
	{"CronJob", batchv1.SchemeGroupVersion.WithResource("cronjobs")},
	{"ReplicationController", corev1.SchemeGroupVersion.WithResource("replicationcontrollers")},
}

func ancestorResource(of schema.GroupVersionResource) cache.Resource[*metav1.PartialObjectMetadata, cluster.Ancestor] {
	return cache.Resource[*metav1.PartialObjectMetadata, cluster.Ancestor]{
		Name: of.Resource, Example: &metav1.PartialObjectMetadata{}, Same: cache.SameButForVersion[cluster.Ancestor], Trim: trimAncestor,
	}
}

var byEarlyTrigger = cache.Index{Name: "early trigger"}

func namespaceResource() cache.Resource[*metav1.PartialObjectMetadata, cluster.Ancestor] {
	r := ancestorResource(Namespaces)
	r.Trim = func(object *metav1.PartialObjectMetadata) *cluster.Ancestor {
		namespace := trimAncestor(object)
		namespace.Labels = object.Labels
		return namespace
	}
	r.Indexes = cache.Indexes[cluster.Ancestor]{byEarlyTrigger: func(namespace *cluster.Ancestor) []string {
		if namespace.Trigger != cluster.TriggerHeartbeatLost {
			return nil
		}
		return []string{namespace.Name}
	}}
	return r
}

// CachedEarlyNamespaces names those that have chosen the trigger heartbeat-lost.
func (s *Store) CachedEarlyNamespaces() []string { return s.namespaces.Keys(byEarlyTrigger) }

func trimAncestor(object *metav1.PartialObjectMetadata) *cluster.Ancestor {
	a := &cluster.Ancestor{
		Meta: cache.MetaOf(object), Above: controllerOf(object), Deleting: object.DeletionTimestamp != nil,
		AllowDeletion: allowDeletionOf(object.Annotations), Trigger: triggerOf(object.Annotations),
	}
	// Some operators, such as Strimzi, do not mark their resources as controllers.
	if a.Controlled = a.Above != nil; !a.Controlled && len(object.OwnerReferences) > 0 {
		a.Above = ownerOf(&object.OwnerReferences[0])
	}
	return a
}

func controllerOf(object metav1.Object) *v1alpha1.Owner {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil {
		return ownerOf(ref)
	}
	return nil
}

func ownerOf(ref *metav1.OwnerReference) *v1alpha1.Owner {
	group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
	return sharedOwners.Of(v1alpha1.Owner{Group: cache.Intern(group), Kind: cache.Intern(ref.Kind), Name: ref.Name, UID: ref.UID})
}

func kindOf(owner *v1alpha1.Owner) schema.GroupKind {
	return schema.GroupKind{Group: owner.Group, Kind: owner.Kind}
}

// longestOwnerChain ends a chain of owners that goes round in a circle.
const longestOwnerChain = 8

// link is one of a pod's owners, and what is known of it.
type link struct {
	*v1alpha1.Owner
	ownerRead
	// watch is nil for an operator's kind.
	watch *cache.Cache[cluster.Ancestor]
}

// ownerChain yields the controller, which may be nil, and the owners above it, as far as they are known.
func (s *Store) ownerChain(namespace string, owner *v1alpha1.Owner) iter.Seq[link] {
	return func(yield func(link) bool) {
		for depth, next := 0, owner; next != nil && depth < longestOwnerChain; depth++ {
			l := link{Owner: next, watch: s.owners[kindOf(next)]}
			if l.watch == nil {
				l.ownerRead = s.customOwners.get(ownerKey{namespace, *next})
			} else {
				l.ownerRead = foundOwner(next, l.watch.Get(types.Key(namespace, next.Name)))
			}
			if !yield(l) || l.object == nil {
				return
			}
			next = l.object.Above
		}
	}
}

// ownersOf is empty for a helper, whose owners are those of its ControllerPod.
func (s *Store) ownersOf(pod *cluster.Pod) iter.Seq[link] {
	if pod.IsHelper() || pod.Mirror {
		return s.ownerChain(pod.Namespace, nil)
	}
	return s.ownerChain(pod.Namespace, pod.Controller)
}

// addAncestors adds what the pod's Namespace and its owners, up the chain, say about it.
func (s *Store) addAncestors(w *cluster.Workload) {
	w.BrokenWatch = cmp.Or(w.BrokenWatch, cache.FirstFailing(s.namespaces.Feed))
	if namespace := s.namespaces.Get(w.Namespace); namespace != nil {
		addVeto(w, cluster.Veto{Kind: schema.GroupKind{Kind: "Namespace"}, Name: w.Namespace, AllowDeletion: namespace.AllowDeletion})
		w.OptedIn = namespace.AllowDeletion == cluster.AllowDeletionTrue
		w.NamespaceTrigger, w.NamespaceDeleted = namespace.Trigger, namespace.Deleting
	}
	for owner := range s.ownersOf(w.Pod) {
		if owner.watch != nil {
			w.BrokenWatch = cmp.Or(w.BrokenWatch, cache.FirstFailing(owner.watch.Feed))
		}
		if !owner.known {
			w.UnreadOwner = fmt.Sprintf("%s %s %s", owner.Kind, owner.Name, cmp.Or(owner.failure, "has not been read yet"))
			w.ForbiddenOwners = owner.forbidden
			return
		}
		if owner.Owner == w.Controller {
			addController(w, owner)
		}
		if owner.object != nil {
			addOwner(w, owner)
		}
	}
}

func addController(w *cluster.Workload, controller link) {
	object := controller.object
	deleting := object != nil && object.Deleting
	w.ControllerDeleted = controller.gone || deleting
	if controller.watch != nil && (controller.Kind == cluster.KindReplicaSet || controller.Kind == cluster.KindJob) {
		if w.ParentUnknown = object == nil; object != nil && object.Controlled {
			w.Parent = object.Above
		}
	}
}

func addOwner(w *cluster.Workload, owner link) {
	object := owner.object
	addVeto(w, cluster.Veto{
		Kind:          kindOf(owner.Owner),
		Namespace:     object.Namespace,
		Name:          object.Name,
		AllowDeletion: object.AllowDeletion,
		Unwatched:     owner.watch == nil,
	})
	// Kubernetes copies a Deployment's annotations to its ReplicaSet, and leaves them there when they are removed.
	// So a copy can only restrict.
	copied := owner.Kind == cluster.KindReplicaSet && object.Controlled && object.Above.Kind == "Deployment"
	if object.AllowDeletion == cluster.AllowDeletionTrue && !copied {
		w.OptedIn, w.OwnerOptedIn = true, true
	}
	w.OwnersTrigger = max(w.OwnersTrigger, object.Trigger)
}

func addVeto(w *cluster.Workload, veto cluster.Veto) {
	if veto.AllowDeletion.Vetoes() {
		w.Vetoes = append(w.Vetoes, veto)
	}
}

// onAncestorChange passes on the pods that a change to an owner or a Namespace may concern.
func (s *Store) onAncestorChange(fn func([]*cluster.Pod)) {
	s.onOwnerRead = append(s.onOwnerRead, fn)
	afterStart(s.namespaces, func(namespace *cluster.Ancestor) { fn(s.pods.In(namespace.Name)) })
	for _, owners := range s.owners {
		afterStart(owners, func(owner *cluster.Ancestor) {
			if owner.AllowDeletion == cluster.AllowDeletionUnset && owner.Trigger == cluster.TriggerUnset {
				fn(s.pods.By(byController, string(owner.UID)))
			} else {
				// Its pods may be further down the chain.
				fn(s.pods.In(owner.Namespace))
			}
		})
	}
}

// LiveKinds lists the kinds that the cluster serves. A group that does not answer is left out.
func (c *Client) LiveKinds(context.Context) ([]schema.GroupKind, error) {
	_, lists, err := c.kube.Discovery().ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, wrap(err, "listing", "the cluster's kinds")
	}
	var kinds []schema.GroupKind
	for _, list := range lists {
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind).GroupKind())
			}
		}
	}
	return kinds, nil
}

var sharedOwners cache.Interner[v1alpha1.Owner]
