package datastore

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Store adds watch caches to a Client.
type Store struct {
	*Client

	nodes       *watched[types.Node]
	leases      *watched[types.Lease]
	pods        *watched[types.Pod]
	claims      *watched[types.Claim]
	volumes     *watched[types.PersistentVolume]
	drivers     *watched[types.Driver]
	attachments *watched[types.Attachment]
	replicaSets *watched[types.Intermediary]
	jobs        *watched[types.Intermediary]
	records     *watched[v1alpha1.NodeFailover]
	stored      *watched[v1alpha1.Setting]
	configMaps  *watched[types.ConfigMap]
	services    *watched[corev1.Service]

	fences       *watched[types.NetworkFence]
	fenceClasses *watched[types.FenceClass]
	addonsNodes  *watched[addonsNode]
	vanished     vanishedClients

	informers []cache.SharedIndexInformer
	handlers  []cache.InformerSynced
	broken    []*atomic.Bool
}

// Indexes that several caches have.
const (
	byNode   index = "node"
	byVolume index = "volume"
)

// NewStore prepares the caches. They stay empty until Run.
func NewStore(c *Client) *Store {
	s := &Store{Client: c}
	s.nodes = newWatched(s, c.kube.CoreV1().Nodes(), nodeResource)
	s.leases = newWatched(s, c.nodeLeases(), leaseResource)
	s.pods = newWatched(s, c.kube.CoreV1().Pods(metav1.NamespaceAll), podResource)
	s.claims = newWatched(s, c.kube.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll), claimResource)
	s.volumes = newWatched(s, c.kube.CoreV1().PersistentVolumes(), volumeResource)
	s.drivers = newWatched(s, c.kube.StorageV1().CSIDrivers(), driverResource)
	s.attachments = newWatched(s, c.kube.StorageV1().VolumeAttachments(), attachmentResource)
	s.replicaSets = newWatched(s, c.metadata.Resource(replicaSets), intermediaryResource)
	s.jobs = newWatched(s, c.metadata.Resource(jobs), intermediaryResource)
	s.records = newWatched(s, c.failovers, recordResource)
	s.stored = newWatched(s, c.settings, settingResource)
	s.configMaps = newWatched(s, c.kube.CoreV1().ConfigMaps(c.namespace), configMapResource)
	s.services = newWatched(s, c.kube.CoreV1().Services(c.namespace), serviceResource)
	s.fences = newWatched(s, optional{c.dynamic.Resource(networkFences)}, fenceResource)
	s.fenceClasses = newWatched(s, optional{c.dynamic.Resource(networkFenceClasses)}, fenceClassResource)
	s.addonsNodes = newWatched(s, optional{c.dynamic.Resource(csiAddonsNodes)}, addonsNodeResource)
	s.addonsNodes.onChange(s.rememberVanished)
	return s
}

// Run keeps the caches current until the context ends.
func (s *Store) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, informer := range s.informers {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	running.Wait()
}

// WaitForSync returns once every cache is filled and every handler has seen its content.
func (s *Store) WaitForSync(ctx context.Context) error {
	synced := slices.Clone(s.handlers)
	for _, informer := range s.informers {
		synced = append(synced, informer.HasSynced)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

// Watching is false while any cache has lost its watch.
func (s *Store) Watching() bool {
	return !slices.ContainsFunc(s.broken, (*atomic.Bool).Load)
}

// sameButForVersion is the update filter of every trimmed type.
func sameButForVersion[T any, P interface {
	*T
	ClearVersion()
}](a, b *T) bool {
	x, y := *a, *b
	P(&x).ClearVersion()
	P(&y).ClearVersion()
	return reflect.DeepEqual(x, y)
}
