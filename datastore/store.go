package datastore

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Store adds watch caches to a Client, and builds snapshots from them.
type Store struct {
	*Client
	*cache.Set
	*snapshot.Builder

	stored     *cache.Cache[v1alpha1.Setting]
	configMaps *cache.Cache[cluster.ConfigMap]
	services   *cache.Cache[corev1.Service]
	requests   *cache.Cache[queued]
	// secrets is nil until OnSecretChange is called.
	secrets *cache.Cache[cluster.Meta]

	customOwners customOwners
	preflights   *preflights
}

// NewStore prepares the caches. They stay empty until Run.
func NewStore(c *Client) *Store {
	s := &Store{Client: c, Set: &cache.Set{}, preflights: newPreflights()}
	s.customOwners.reads = map[snapshot.OwnerKey]snapshot.OwnerRead{}
	core, storage := c.kube.CoreV1(), c.kube.StorageV1()
	listers := snapshot.Listers{
		Nodes:        cache.New(s.Set, core.Nodes(), nodeResource),
		Leases:       cache.New(s.Set, c.nodeLeases(), leaseResource),
		CSINodes:     cache.New(s.Set, storage.CSINodes(), csiNodeResource),
		Pods:         cache.New(s.Set, core.Pods(metav1.NamespaceAll), podResource),
		Claims:       cache.New(s.Set, core.PersistentVolumeClaims(metav1.NamespaceAll), claimResource),
		Volumes:      cache.New(s.Set, core.PersistentVolumes(), volumeResource),
		Attachments:  cache.New(s.Set, storage.VolumeAttachments(), attachmentResource),
		Drivers:      cache.New(s.Set, storage.CSIDrivers(), driverResource),
		Classes:      cache.New(s.Set, storage.StorageClasses(), classResource),
		Namespaces:   cache.New(s.Set, c.metadata.Resource(namespaces), namespaceResource()),
		Owners:       map[schema.GroupKind]cache.Lister[cluster.Ancestor]{},
		Records:      cache.New(s.Set, c.failovers, recordResource),
		Devices:      cache.New(s.Set, c.fenceDevices, deviceResource),
		Watchdogs:    cache.New(s.Set, c.nodeWatchdogs, watchdogResource),
		LastSettings: cache.New(s.Set, core.ConfigMaps(c.namespace), configMapResource(types.LastSettingsConfigMap)),
	}
	for kind, resource := range BuiltInOwners {
		listers.Owners[kind] = cache.New(s.Set, c.metadata.Resource(resource), ancestorResource(resource))
	}
	listers.Addons = csiaddons.NewStore(c.WatchAddons(s.Set), listers.Nodes, listers.Leases)
	s.Builder = snapshot.NewBuilder(listers, s)
	s.stored = cache.New(s.Set, c.settings, settingResource)
	s.configMaps = cache.New(s.Set, core.ConfigMaps(c.namespace), configMapResource(types.DefaultSettingConfigMap))
	s.requests = cache.New(s.Set, c.requestsIn(metav1.NamespaceAll), requestResource)
	s.services = cache.New(s.Set, core.Services(c.namespace), serviceResource)
	return s
}

// CachedUnreadable describes each of our objects that could not be decoded.
func (s *Store) CachedUnreadable() (objects []string) {
	for _, r := range s.Records.All() {
		if r.Unreadable != "" {
			objects = append(objects, fmt.Sprintf("NodeFailover %s (%s)", r.Name, Truncate(r.Unreadable, maxDriverError)))
		}
	}
	for _, q := range s.requests.All() {
		if q.unreadable != "" {
			objects = append(objects, fmt.Sprintf("ContainerRecreateRequest %s (%s)", q.Key(), Truncate(q.unreadable, maxDriverError)))
		}
	}
	slices.Sort(objects)
	return objects
}
