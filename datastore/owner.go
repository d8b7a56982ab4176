package datastore

import (
	"cmp"
	"context"
	"strings"
	"time"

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
	return &cluster.Ancestor{Meta: cache.MetaOf(object), Controller: controllerOf(object), Consent: consentOf(object.Annotations), Trigger: triggerOf(object.Annotations)}
}

func controllerOf(object metav1.Object) *v1alpha1.Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return nil
	}
	return sharedOwners.Of(v1alpha1.Owner{Group: cache.Intern(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group), Kind: cache.Intern(ref.Kind), Name: ref.Name, UID: ref.UID})
}

func kindOf(owner *v1alpha1.Owner) schema.GroupKind {
	return schema.GroupKind{Group: owner.Group, Kind: owner.Kind}
}

// longestOwnerChain ends a chain of owners that goes round in a circle.
const longestOwnerChain = 8

// addAncestors adds what the pod's Namespace and its owners, up the chain, say about it. It returns
// the first owner of an operator's kind that has not been read since that time, or nil.
func (s *Store) addAncestors(w *cluster.Workload, readSince time.Time) (unread *v1alpha1.Owner) {
	w.BrokenWatch = cmp.Or(w.BrokenWatch, cache.FirstFailing(s.namespaces.Feed))
	if namespace := s.namespaces.Get(w.Namespace); namespace != nil {
		addVeto(w, cluster.Veto{Kind: schema.GroupKind{Kind: "Namespace"}, Name: w.Namespace, Consent: namespace.Consent})
		w.OptedIn, w.NamespaceTrigger = namespace.Consent == cluster.ConsentGiven, namespace.Trigger
	}
	owner := w.Controller
	// A helper's owners are those of its ControllerPod.
	for depth := 0; owner != nil && !w.IsHelper() && !w.Mirror && depth < longestOwnerChain; depth++ {
		var found *cluster.Ancestor
		watch := s.owners[kindOf(owner)]
		if watch != nil {
			w.BrokenWatch = cmp.Or(w.BrokenWatch, cache.FirstFailing(watch.Feed))
			found = watch.Get(types.Key(w.Namespace, owner.Name))
		} else if read, recent := s.customOwners.get(owner.UID, readSince); recent {
			found, w.UnreadOwner = read.owner, read.failure
		} else {
			// An old read is enough to get ready for an outage. Nothing is done to a pod without a new one.
			found, unread = read.owner, cmp.Or(unread, owner)
		}
		if found != nil && found.UID != owner.UID {
			found = nil
		}
		if depth == 0 && watch != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "Job") {
			if w.ParentUnknown = found == nil; found != nil {
				w.Parent = found.Controller
			}
		}
		if found == nil {
			break
		}
		if unread == nil {
			addVeto(w, cluster.Veto{Kind: kindOf(owner), Namespace: found.Namespace, Name: found.Name, Consent: found.Consent, Unwatched: watch == nil})
		} else if found.Consent.Vetoes() {
			w.VetoedEarlier = true
		}
		// Kubernetes copies a Deployment's annotations to its ReplicaSet, and leaves them there when they are removed.
		// So a copy can only restrict.
		if copied := owner.Kind == cluster.KindReplicaSet && found.Controller != nil && found.Controller.Kind == "Deployment"; !copied {
			w.OptedIn = w.OptedIn || found.Consent == cluster.ConsentGiven
		}
		w.OwnersTrigger = max(w.OwnersTrigger, found.Trigger)
		owner = found.Controller
	}
	return unread
}

func addVeto(w *cluster.Workload, veto cluster.Veto) {
	if veto.Consent.Vetoes() {
		w.Vetoes = append(w.Vetoes, veto)
	}
}

// onAncestorChange passes on the pods that a change to an owner or a Namespace may concern.
func (s *Store) onAncestorChange(fn func([]*cluster.Pod)) {
	s.onOwnerRead = append(s.onOwnerRead, fn)
	afterStart(s.namespaces, func(namespace *cluster.Ancestor) { fn(s.pods.In(namespace.Name)) })
	for _, owners := range s.owners {
		afterStart(owners, func(owner *cluster.Ancestor) {
			if owner.Consent == cluster.ConsentUnset && owner.Trigger == cluster.TriggerUnset {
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
