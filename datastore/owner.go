package datastore

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

var (
	replicaSets = appsv1.SchemeGroupVersion.WithResource("replicasets")
	jobs        = batchv1.SchemeGroupVersion.WithResource("jobs")
)

var intermediaryResource = resource[*metav1.PartialObjectMetadata, types.Intermediary]{
	example: &metav1.PartialObjectMetadata{}, same: sameButForVersion[types.Intermediary],
	trim: func(object *metav1.PartialObjectMetadata) *types.Intermediary {
		return &types.Intermediary{Meta: metaOf(object), Controller: controllerOf(object)}
	},
}

func controllerOf(object metav1.Object) *v1alpha1.Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return nil
	}
	return sharedOwners.of(v1alpha1.Owner{Group: intern(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group), Kind: intern(ref.Kind), Name: ref.Name, UID: ref.UID})
}

// cachedParent returns the controller of the pod's ReplicaSet or Job.
func (s *Store) cachedParent(pod *types.Pod) (parent *v1alpha1.Owner, unknown bool) {
	var from *watched[types.Intermediary]
	switch owner := pod.Controller; {
	case owner == nil:
		return nil, false
	case owner.Group == replicaSets.Group && owner.Kind == "ReplicaSet":
		from = s.replicaSets
	case owner.Group == jobs.Group && owner.Kind == "Job":
		from = s.jobs
	default:
		return nil, false
	}
	found := from.get(types.Key(pod.Namespace, pod.Controller.Name))
	if found == nil || found.UID != pod.Controller.UID {
		return nil, true
	}
	return found.Controller, false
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
