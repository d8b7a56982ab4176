package datastore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Owners of operators' kinds are too many sorts to watch. They are read when a pod of theirs is
// about to be acted on, and what was read serves the cached snapshots for a while.
const (
	ownerReadLasts = 20 * time.Second
	// ownerReadIsLive spares the passes of one failover, which follow each other closely, the same reads.
	ownerReadIsLive = time.Second
	// ownerReadTimeout keeps a conversion webhook that died with the node from delaying other pods.
	ownerReadTimeout = 2 * time.Second
	kindsLast        = time.Minute
	// ownerRefresh is how long an annotation on such an owner can take to arm a watchdog, or to start the probes of a node.
	ownerRefresh = 5 * time.Minute
)

type customOwners struct {
	mu    sync.Mutex
	byUID map[k8stypes.UID]ownerRead

	kindsMu sync.Mutex
	kinds   meta.RESTMapperWithContext
	kindsAt time.Time
}

type ownerRead struct {
	at time.Time
	// owner is nil if there is none, if the caller may not read it, or after a failure.
	owner   *cluster.Ancestor
	failure string
}

func (c *customOwners) get(uid k8stypes.UID, since time.Time) (ownerRead, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read := c.byUID[uid]
	return read, read.at.After(since)
}

func (c *customOwners) put(reads map[k8stypes.UID]*ownerRead) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byUID == nil {
		c.byUID = map[k8stypes.UID]ownerRead{}
	}
	// A command uses what it has read for as long as it runs.
	maps.DeleteFunc(c.byUID, func(_ k8stypes.UID, read ownerRead) bool { return time.Since(read.at) > time.Hour })
	for uid, read := range reads {
		read.at = time.Now()
		c.byUID[uid] = *read
	}
}

// ReadCustomOwners is for a command, before it looks at cached snapshots. From then on those use
// all that has been read, however old.
func (s *Store) ReadCustomOwners(ctx context.Context) {
	s.keepOwnerReads.Store(true)
	s.readCustomOwners(ctx, s.pods.Where((*cluster.Pod).Stateful), ownerReadLasts)
}

// RefreshCustomOwners reads the owners of the pods that are in an outage, and tells OnSnapshotChange's callers of those
// pods. With everywhere, it also reads any other owner that is new, or was last read long ago.
func (s *Store) RefreshCustomOwners(ctx context.Context, everywhere bool) {
	refresh := func(pods []*cluster.Pod, lately time.Duration) {
		since := time.Now().Add(-lately)
		pods = slices.DeleteFunc(pods, func(pod *cluster.Pod) bool {
			return !pod.Stateful() || s.addAncestors(&cluster.Workload{Pod: s.topPod(pod)}, since) == nil
		})
		s.readCustomOwners(ctx, pods, lately)
		for _, wake := range s.onOwnerRead {
			wake(pods)
		}
	}
	for _, node := range s.records.Keys(byOpenNode) {
		refresh(s.pods.By(cache.ByNode, node), ownerReadIsLive)
	}
	if everywhere {
		refresh(s.pods.Where((*cluster.Pod).Stateful), ownerRefresh)
	}
}

// topPod returns the pod itself, unless it is a helper.
func (s *Store) topPod(pod *cluster.Pod) *cluster.Pod {
	for range longestOwnerChain {
		pod = cmp.Or(s.cachedControllerPod(pod), pod)
	}
	return pod
}

func (s *Store) ownerReadsSince() time.Time {
	if s.keepOwnerReads.Load() {
		return time.Time{}
	}
	return time.Now().Add(-ownerReadLasts)
}

// readCustomOwners reads, one level at a time, those owners of the pods that were not read so lately.
func (s *Store) readCustomOwners(ctx context.Context, pods []*cluster.Pod, lately time.Duration) {
	since := time.Now().Add(-lately)
	for range longestOwnerChain {
		reads := map[k8stypes.UID]*ownerRead{}
		var group errgroup.Group
		group.SetLimit(parallelReads)
		for _, pod := range pods {
			if !pod.Stateful() {
				continue
			}
			if owner := s.addAncestors(&cluster.Workload{Pod: s.topPod(pod)}, since); owner != nil && reads[owner.UID] == nil {
				read := &ownerRead{}
				reads[owner.UID] = read
				group.Go(func() error { *read = s.readCustomOwner(ctx, pod.Namespace, owner); return nil })
			}
		}
		if _ = group.Wait(); len(reads) == 0 {
			return
		}
		s.customOwners.put(reads)
	}
}

func (s *Store) readCustomOwner(ctx context.Context, namespace string, owner *v1alpha1.Owner) ownerRead {
	ctx, cancel := context.WithTimeout(ctx, ownerReadTimeout)
	defer cancel()
	var object *metav1.PartialObjectMetadata
	mapping, err := s.mappingOf(ctx, kindOf(owner))
	if err == nil {
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			namespace = ""
		}
		object, err = s.metadata.Resource(mapping.Resource).Namespace(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	}
	switch {
	case err == nil:
		return ownerRead{owner: trimAncestor(object)}
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		// Holding for a missing permission would stop every operator that the chart does not know.
		// The check reports each veto that is lost this way.
		return ownerRead{}
	default:
		return ownerRead{failure: truncate(fmt.Sprintf("%s %s cannot be read: %v", owner.Kind, owner.Name, err), maxDriverError)}
	}
}

func (s *Store) mappingOf(ctx context.Context, kind schema.GroupKind) (*meta.RESTMapping, error) {
	c := &s.customOwners
	c.kindsMu.Lock()
	defer c.kindsMu.Unlock()
	age := time.Since(c.kindsAt)
	if age < kindsLast {
		// A kind that is missing may have been installed since.
		if mapping, err := c.kinds.RESTMappingWithContext(ctx, kind); err == nil || age < ownerReadIsLive {
			return mapping, err
		}
	}
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, discovery.ToDiscoveryInterfaceWithContext(s.kube.Discovery()))
	if err != nil {
		return nil, err
	}
	c.kinds, c.kindsAt = restmapper.NewDiscoveryRESTMapperWithContext(groups), time.Now()
	return c.kinds.RESTMappingWithContext(ctx, kind)
}

// LiveUnreadableVetoes returns, by resource, the owners whose veto a service account may not read.
func (s *Store) LiveUnreadableVetoes(ctx context.Context, account string) (map[schema.GroupResource][]string, error) {
	unreadable, asked := map[schema.GroupResource][]string{}, map[cluster.Veto]bool{}
	for _, pod := range s.pods.All() {
		for _, veto := range s.resolve(pod).Vetoes {
			if !veto.Unwatched || asked[veto] {
				continue
			}
			asked[veto] = true
			mapping, err := s.mappingOf(ctx, veto.Kind)
			if err != nil {
				return nil, err
			}
			resource := mapping.Resource.GroupResource()
			allowed, err := s.mayAccount(account)(ctx, &authorizationv1.ResourceAttributes{
				Verb: "get", Group: resource.Group, Resource: resource.Resource, Namespace: veto.Namespace, Name: veto.Name,
			})
			if err != nil {
				return nil, wrap(err, "checking the manager's permission on", resource.String())
			}
			if !allowed {
				unreadable[resource] = append(unreadable[resource], veto.Kind.Kind+" "+types.Key(veto.Namespace, veto.Name))
			}
		}
	}
	return unreadable, nil
}
