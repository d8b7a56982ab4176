// Package snapshot gathers what the decision about a node reads, and names the nodes whose snapshots a change alters.
// The manager, the commands and the simulation all use it, each with Listers of its own.
package snapshot

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Listers holds the objects that snapshots are made of.
type Listers struct {
	Nodes       cache.Lister[cluster.Node]
	Leases      cache.Lister[cluster.Lease]
	CSINodes    cache.Lister[CSINode]
	Pods        cache.Lister[cluster.Pod]
	Claims      cache.Lister[cluster.Claim]
	Volumes     cache.Lister[cluster.PersistentVolume]
	Attachments cache.Lister[cluster.Attachment]
	Drivers     cache.Lister[cluster.Driver]
	Classes     cache.Lister[Class]
	Namespaces  cache.Lister[cluster.Ancestor]
	// Owners has the kinds of Kubernetes' own.
	Owners    map[schema.GroupKind]cache.Lister[cluster.Ancestor]
	Records   cache.Lister[v1alpha1.NodeFailover]
	Devices   cache.Lister[v1alpha1.FenceDevice]
	Watchdogs cache.Lister[v1alpha1.NodeWatchdog]
	// LastSettings has types.LastSettingsConfigMap alone.
	LastSettings cache.Lister[cluster.ConfigMap]
	Addons       *csiaddons.Store
}

// Source gives a Builder what no Lister has.
type Source interface {
	LiveReader
	// CachedOwner returns the last read of an owner of an operator's kind.
	CachedOwner(namespace string, owner *v1alpha1.Owner) OwnerRead
	CachedPreflight(pod *cluster.Pod) *cluster.Preflight
	// OnMended calls fn when a Lister's watch is no longer broken.
	OnMended(fn func())
}

// Builder makes snapshots, and tells when they change.
type Builder struct {
	Listers
	source Source

	lastClasses  classMemory
	sortedNodes  sortedNodes
	usages       usages
	onOwnersRead []func([]*cluster.Pod)
}

// NewBuilder must be the first to handle the listers' changes, so that later handlers find what it remembers current.
func NewBuilder(listers Listers, source Source) *Builder {
	b := &Builder{Listers: listers, source: source}
	b.rememberClasses()
	b.forgetOnChange()
	return b
}
