package datastore

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// podRow is a pod as the cache holds it. Most pods have no volume, but none can be left out: any may be another's peer
// or controller, or keep its node occupied. So a row has only what tells a pod from its siblings, and shares the rest.
type podRow struct {
	// ids is the name, the UID and the resourceVersion, one after the other.
	ids              string
	uidAt, versionAt int32
	node             string
	created          int64
	containerDigest  uint64
	*podTraits
}

// podTraits has the other fields of a cluster.Pod.
type podTraits struct {
	namespace                             string
	controller                            *v1alpha1.Owner
	phase                                 corev1.PodPhase
	deletion                              *cluster.Deletion
	claims                                []cluster.ClaimUse
	labels                                cluster.Labels
	requests                              cluster.Resources
	placement                             *cluster.Placement
	inline                                []cluster.Mount
	run                                   *cluster.Run
	eviction                              cluster.Eviction
	gate                                  cluster.Gate
	allow                                 cluster.AllowDeletion
	trigger                               cluster.TriggerChoice
	mirror, started, wantsVolumes, exited bool
	ready, attacher                       bool
}

var (
	podPacking   = cache.Packing[cluster.Pod, podRow]{Pack: packPod, Unpack: unpackPod}
	sharedTraits cache.DeepInterner[podTraits]
)

func packPod(p *cluster.Pod) *podRow {
	traits := &podTraits{
		p.Namespace, p.Controller, p.Phase, p.Deletion, p.Claims, p.Labels, p.Requests, p.Placement, p.Inline, p.Run,
		p.Eviction, p.Gate, p.AllowDeletion, p.Trigger, p.Mirror, p.Started, p.WantsVolumes, p.Exited, p.Ready, p.Attacher,
	}
	// Any other pod is unlikely to have a like, and would only push out traits that do.
	if p.Controller != nil && p.Deletion == nil && len(p.Claims) == 0 {
		traits = sharedTraits.Of(string(p.Controller.UID)+string(p.Phase), traits)
	}
	return &podRow{
		ids:   p.Name + string(p.UID) + p.ResourceVersion,
		uidAt: int32(len(p.Name)), versionAt: int32(len(p.Name) + len(p.UID)), //nolint:gosec // No object has 2 GiB.
		node: p.Node, created: p.Created.Unix(), containerDigest: p.ContainerDigest, podTraits: traits,
	}
}

func unpackPod(r *podRow) cluster.Pod {
	return cluster.Pod{
		Meta: cluster.Meta{
			Namespace:       r.namespace,
			Name:            r.ids[:r.uidAt],
			UID:             k8stypes.UID(r.ids[r.uidAt:r.versionAt]),
			ResourceVersion: r.ids[r.versionAt:],
		},
		Node: r.node, Created: time.Unix(r.created, 0), ContainerDigest: r.containerDigest,
		Controller: r.controller, Phase: r.phase, Deletion: r.deletion, Claims: r.claims, Labels: r.labels, Requests: r.requests,
		Placement: r.placement, Inline: r.inline, Run: r.run, Eviction: r.eviction, Gate: r.gate, AllowDeletion: r.allow, Trigger: r.trigger,
		Mirror: r.mirror, Started: r.started, WantsVolumes: r.wantsVolumes, Exited: r.exited, Ready: r.ready, Attacher: r.attacher,
	}
}

// Names lets the cache file the row.
func (r *podRow) Names() (namespace, name string) { return r.namespace, r.ids[:r.uidAt] }

// GetObjectMeta gives client-go a key for the row while it collects a streamed list, which is when memory peaks.
// The name and the UID are as unique as the namespace and the name, and need no joining.
func (r *podRow) GetObjectMeta() metav1.Object { return &metav1.ObjectMeta{Name: r.ids[:r.versionAt]} }
