package simulation

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/cache/cachetest"
	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// watched lists what a manager's watch of the resource has brought so far.
func watched[T any](m *manager, source *resource[T]) *cachetest.Lister[T] {
	l := &cachetest.Lister[T]{}
	w := newWatch(&m.process, source, func(before, after *T) { l.Announce(cache.Change[T]{Old: before, New: after}) })
	l.Objects = func() []*T { return w.all }
	m.firstLists = append(m.firstLists, func() {
		for _, object := range w.all {
			l.Announce(cache.Change[T]{New: object, Initial: true})
		}
	})
	return l
}

func (m *manager) newListers() snapshot.Listers {
	m.cachedDevices = &cachetest.Lister[v1alpha1.FenceDevice]{Objects: m.deviceObjects}
	l := snapshot.Listers{
		Nodes:        watched(m, m.nodes),
		Leases:       watched(m, m.leases),
		Pods:         watched(m, m.pods),
		Attachments:  watched(m, m.attachments),
		Records:      watched(m, m.records),
		Watchdogs:    cachetest.Of[v1alpha1.NodeWatchdog](),
		Devices:      m.cachedDevices,
		Drivers:      cachetest.Of(&cluster.Driver{Meta: cluster.Meta{Name: shared.String()}, SkipsAttach: true}),
		CSINodes:     cachetest.Of[snapshot.CSINode](),
		Classes:      cachetest.Of[snapshot.Class](),
		Namespaces:   cachetest.Of[cluster.Ancestor](),
		LastSettings: cachetest.Of[cluster.ConfigMap](),
		Claims:       ofWorkloads(m.world, (*workload).claims),
		Volumes:      ofWorkloads(m.world, (*workload).persistentVolumes),
		Owners: map[schema.GroupKind]cache.Lister[cluster.Ancestor]{
			{Group: "apps", Kind: string(deployment)}: ofWorkloads(m.world, (*workload).replicaSets),
		},
	}
	if m.equipment == watchdogs {
		l.Watchdogs = watched(m, m.watchdogs)
	}
	l.Addons = csiaddons.NewStore(csiaddons.Listers{
		Fences:      watched(m, m.fences),
		Classes:     cachetest.Of(fenceClasses...),
		AddonsNodes: &cachetest.Lister[csiaddons.AddonsNode]{Objects: m.addonsNodes},
	}, l.Nodes, l.Leases)
	return l
}

func (w *world) deviceObjects() (objects []*v1alpha1.FenceDevice) {
	for _, name := range w.names {
		if d := w.deviceOf(name); d != nil {
			objects = append(objects, d.object)
		}
	}
	return objects
}

// addonsNodes report the address of the machine that registered each Node, or of the last to have its name.
func (w *world) addonsNodes() (all []*csiaddons.AddonsNode) {
	for _, name := range w.names {
		cidr := w.machine(name).cidr()
		if node := w.nodes.get(name); node != nil {
			cidr = netip.PrefixFrom(node.Addresses[0], cidr.Bits())
		}
		all = append(all, &csiaddons.AddonsNode{Node: name, ByClass: map[string][]netip.Prefix{fenceClasses[0].Name: {cidr}}})
	}
	return all
}

// ofWorkloads lists objects that change only when a workload is added, which is before it has a pod.
func ofWorkloads[T any](w *world, objectsOf func(*workload) []*T) *cachetest.Lister[T] {
	var objects []*T
	known := 0
	return &cachetest.Lister[T]{Objects: func() []*T {
		for ; known < len(w.workloads); known++ {
			objects = append(objects, objectsOf(w.workloads[known])...)
		}
		return objects
	}}
}

// claims have the names of their volumes.
func (owner *workload) claims() (claims []*cluster.Claim) {
	for _, v := range owner.volumes {
		meta := cluster.Meta{Namespace: owner.namespace, Name: v.PersistentVolume}
		claims = append(claims, &cluster.Claim{Meta: meta, PersistentVolume: v.PersistentVolume})
	}
	return claims
}

func (owner *workload) persistentVolumes() (volumes []*cluster.PersistentVolume) {
	for _, v := range owner.volumes {
		volumes = append(volumes, &cluster.PersistentVolume{Meta: cluster.Meta{Name: v.PersistentVolume}, Volume: v.Volume})
	}
	return volumes
}

// replicaSets lead from a pod to its Deployment. No other owner says anything.
func (owner *workload) replicaSets() []*cluster.Ancestor {
	return []*cluster.Ancestor{{
		Meta:  cluster.Meta{Namespace: owner.namespace, Name: owner.name, UID: k8stypes.UID(owner.name)},
		Above: &v1alpha1.Owner{Group: "apps", Kind: "Deployment", Name: owner.name}, Controlled: true,
	}}
}
