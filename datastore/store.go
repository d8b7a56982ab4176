package datastore

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Store adds watch caches to a Client.
type Store struct {
	*Client
	*cache.Set

	nodes        *cache.Cache[cluster.Node]
	leases       *cache.Cache[cluster.Lease]
	pods         *cache.Packed[cluster.Pod, podRow]
	claims       *cache.Cache[cluster.Claim]
	volumes      *cache.Cache[cluster.PersistentVolume]
	drivers      *cache.Cache[cluster.Driver]
	classes      *cache.Cache[storageClass]
	lastClasses  classMemory
	attachments  *cache.Cache[cluster.Attachment]
	namespaces   *cache.Cache[cluster.Ancestor]
	owners       map[schema.GroupKind]*cache.Cache[cluster.Ancestor]
	customOwners customOwners
	onOwnerRead  []func([]*cluster.Pod)
	csiNodes     *cache.Cache[csiNode]
	usages       usages
	preflights   *preflights
	records      *cache.Cache[v1alpha1.NodeFailover]
	devices      *cache.Cache[v1alpha1.FenceDevice]
	watchdogs    *cache.Cache[nodeWatchdog]
	stored       *cache.Cache[v1alpha1.Setting]
	configMaps   *cache.Cache[cluster.ConfigMap]
	lastSettings *cache.Cache[cluster.ConfigMap]
	services     *cache.Cache[corev1.Service]

	addons   *csiaddons.Store
	requests *cache.Cache[queued]

	// command is nil in a manager.
	command *command
}

var byVolume = cache.Index{Name: "volume", Bucketed: true}

// NewStore prepares the caches. They stay empty until Run.
func NewStore(c *Client) *Store {
	s := &Store{Client: c, Set: &cache.Set{}, preflights: newPreflights()}
	s.nodes = cache.New(s.Set, c.sparse.Nodes(), nodeResource)
	s.leases = cache.New(s.Set, c.nodeLeases(), leaseResource)
	s.pods = cache.NewPacked(s.Set, c.sparse.Pods(metav1.NamespaceAll), podResource, podPacking)
	s.claims = cache.New(s.Set, c.sparse.PersistentVolumeClaims(metav1.NamespaceAll), claimResource)
	s.volumes = cache.New(s.Set, c.sparse.PersistentVolumes(), volumeResource)
	s.drivers = cache.New(s.Set, c.kube.StorageV1().CSIDrivers(), driverResource)
	s.classes = cache.New(s.Set, c.kube.StorageV1().StorageClasses(), classResource)
	s.csiNodes = cache.New(s.Set, c.kube.StorageV1().CSINodes(), csiNodeResource)
	s.attachments = cache.New(s.Set, c.kube.StorageV1().VolumeAttachments(), attachmentResource)
	s.namespaces = cache.New(s.Set, c.metadata.Resource(Namespaces), namespaceResource())
	s.owners = map[schema.GroupKind]*cache.Cache[cluster.Ancestor]{}
	for _, owner := range builtInOwners {
		kind := schema.GroupKind{Group: owner.resource.Group, Kind: owner.kind}
		s.owners[kind] = cache.New(s.Set, c.metadata.Resource(owner.resource), ancestorResource(owner.resource))
	}
	s.records = cache.New(s.Set, c.failovers, recordResource)
	s.devices = cache.New(s.Set, c.fenceDevices, deviceResource)
	s.watchdogs = cache.New(s.Set, c.nodeWatchdogs, watchdogResource)
	s.stored = cache.New(s.Set, c.settings, settingResource)
	s.configMaps = cache.New(s.Set, c.kube.CoreV1().ConfigMaps(c.namespace), configMapResource(types.DefaultSettingConfigMap))
	s.lastSettings = cache.New(s.Set, c.kube.CoreV1().ConfigMaps(c.namespace), configMapResource(types.LastSettingsConfigMap))
	s.rememberClasses()
	s.requests = cache.New(s.Set, c.requestsIn(metav1.NamespaceAll), requestResource)
	s.services = cache.New(s.Set, c.kube.CoreV1().Services(c.namespace), serviceResource)
	s.addons = csiaddons.NewStore(c.Client, s.Set, s.nodes, s.cachedLease)
	s.forgetUsageOnChange()
	return s
}

// CachedFenceClasses returns every NetworkFenceClass.
func (s *Store) CachedFenceClasses() []*cluster.FenceClass {
	return cache.SortByName(s.addons.Classes.All())
}

// OnFenceClassChange calls fn when a NetworkFenceClass changes.
func (s *Store) OnFenceClassChange(fn func()) {
	s.addons.Classes.OnChange(func(cache.Change[cluster.FenceClass]) { fn() })
}
