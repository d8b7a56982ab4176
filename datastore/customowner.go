package datastore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Operators have too many kinds of owner to watch them all. Such owners are read from time to time, and again
// when a pod of theirs is about to be acted on. In between, the last good read stands.
const (
	// ownerReadLasts is how long a command that polls reuses a read.
	ownerReadLasts = 20 * time.Second
	// ownerReadIsLive is how long a read counts as live, so that back-to-back reconciles of one failover do not repeat it.
	ownerReadIsLive = time.Second
	// ownerReadTimeout keeps a conversion webhook that died with the node from delaying other pods.
	ownerReadTimeout = 2 * time.Second
	kindsLast        = time.Minute
	// ownerRefresh is how long an annotation on such an owner can take to arm a watchdog, or to start the probes of a node.
	ownerRefresh = 5 * time.Minute
	// ownerRetry replaces any longer wait after a read that has failed.
	ownerRetry = 10 * time.Second
)

type customOwners struct {
	mu    sync.Mutex
	reads map[ownerKey]ownerRead

	kindsMu sync.Mutex
	kinds   meta.RESTMapperWithContext
	kindsAt time.Time
}

type ownerKey struct {
	namespace string
	v1alpha1.Owner
}

type ownerRead struct {
	// known is true if there has been a good read, which the next two fields are from.
	known bool
	// object is nil if it is gone, or if its kind does not exist. A command may have it although the manager cannot know it.
	object *cluster.Ancestor
	gone   bool

	// at is the time of the last try, and failure completes a sentence about the owner if that one failed.
	at      time.Time
	failure string
	// forbidden is the owner's resource, if the manager may not read it.
	forbidden string
}

// foundOwner takes the object that has the owner's name, or nil.
func foundOwner(owner *v1alpha1.Owner, object *cluster.Ancestor) ownerRead {
	replaced := object != nil && owner.UID != "" && object.UID != owner.UID
	if object == nil || replaced {
		return ownerRead{known: true, gone: true}
	}
	return ownerRead{known: true, object: object}
}

func (r ownerRead) olderThan(age time.Duration) bool {
	if r.failure != "" && r.forbidden == "" {
		age = min(age, ownerRetry)
	}
	return time.Since(r.at) > age
}

func (c *customOwners) get(key ownerKey) ownerRead {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reads[key]
}

func (c *customOwners) put(reads map[ownerKey]*ownerRead) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reads == nil {
		c.reads = map[ownerKey]ownerRead{}
	}
	maps.DeleteFunc(c.reads, func(_ ownerKey, read ownerRead) bool { return time.Since(read.at) > time.Hour })
	for key, read := range reads {
		// A permission that was taken away would leave its last read standing for good, whatever veto came later.
		if last := c.reads[key]; !read.known && read.forbidden == "" {
			read.known, read.object, read.gone = last.known, last.object, last.gone
		}
		read.at = time.Now()
		c.reads[key] = *read
	}
}

// ReadCustomOwners is for a command, before it looks at cached snapshots.
func (s *Store) ReadCustomOwners(ctx context.Context) {
	s.readCustomOwners(ctx, s.pods.Where((*cluster.Pod).Stateful), ownerReadLasts)
}

// RefreshCustomOwners reads the owners of the pods that are in an outage, and tells OnSnapshotChange's callers of those
// pods. With everywhere, it also reads any other owner that is new, or was last read long ago.
func (s *Store) RefreshCustomOwners(ctx context.Context, everywhere bool) {
	refresh := func(pods []*cluster.Pod, lately time.Duration) {
		pods = slices.DeleteFunc(pods, func(pod *cluster.Pod) bool {
			_, due := s.nextOwnerToRead(pod, lately)
			return !due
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

// nextOwnerToRead returns the pod's nearest owner of an operator's kind that was not read so lately.
func (s *Store) nextOwnerToRead(pod *cluster.Pod, lately time.Duration) (_ ownerKey, due bool) {
	if !pod.Stateful() {
		return ownerKey{}, false
	}
	for range longestOwnerChain {
		pod = cmp.Or(s.cachedControllerPod(pod), pod)
	}
	for owner := range s.ownersOf(pod) {
		if owner.watch == nil && owner.olderThan(lately) {
			return ownerKey{pod.Namespace, *owner.Owner}, true
		}
	}
	return ownerKey{}, false
}

// readCustomOwners reads, one level at a time, those owners of the pods that were not read so lately.
func (s *Store) readCustomOwners(ctx context.Context, pods []*cluster.Pod, lately time.Duration) {
	began := time.Now()
	for range longestOwnerChain {
		reads := map[ownerKey]*ownerRead{}
		var group errgroup.Group
		group.SetLimit(parallelReads)
		for _, pod := range pods {
			key, due := s.nextOwnerToRead(pod, lately+time.Since(began))
			if due && reads[key] == nil {
				read := &ownerRead{}
				reads[key] = read
				group.Go(func() error { *read = s.readCustomOwner(ctx, key); return nil })
			}
		}
		if _ = group.Wait(); len(reads) == 0 {
			return
		}
		s.customOwners.put(reads)
	}
}

func (s *Store) readCustomOwner(ctx context.Context, key ownerKey) (read ownerRead) {
	ctx, cancel := context.WithTimeout(ctx, ownerReadTimeout)
	defer cancel()
	var object *metav1.PartialObjectMetadata
	mapping, err := s.mappingOf(ctx, kindOf(&key.Owner))
	if err == nil {
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			key.namespace = ""
		}
		object, err = s.metadata.Resource(mapping.Resource).Namespace(key.namespace).Get(ctx, key.Name, metav1.GetOptions{})
	}
	switch {
	case meta.IsNoMatchError(err):
		return ownerRead{known: true}
	case err == nil:
		read = foundOwner(&key.Owner, trimCustomOwner(kindOf(&key.Owner), object))
	case apierrors.IsNotFound(err):
		read = foundOwner(&key.Owner, nil)
	case apierrors.IsForbidden(err) && mapping != nil:
		// A command that may not read it cannot tell what the manager finds there.
		read.known = s.command != nil
	default:
		return ownerRead{failure: "cannot be read: " + truncate(err.Error(), maxDriverError)}
	}
	resource := mapping.Resource.GroupResource()
	if !read.known || (s.command != nil && s.managerMayNotGet(ctx, resource, key)) {
		read.known, read.forbidden, read.failure = false, resource.String(), "is of a kind that the manager may not read"
	}
	return read
}

var kafkaNodePool = schema.GroupKind{Group: "kafka.strimzi.io", Kind: "KafkaNodePool"}

func trimCustomOwner(kind schema.GroupKind, object *metav1.PartialObjectMetadata) *cluster.Ancestor {
	owner := trimAncestor(object)
	// Users make these pools themselves, so only a label ties one to its Kafka.
	if kafka := object.Labels["strimzi.io/cluster"]; kind == kafkaNodePool && kafka != "" {
		owner.Above, owner.Controlled = &v1alpha1.Owner{Group: kind.Group, Kind: "Kafka", Name: kafka}, false
	}
	return owner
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

// CachedUnreadableVetoes returns, by resource, the owners whose veto a command has read, and the manager may not.
func (s *Store) CachedUnreadableVetoes() map[string][]string {
	s.customOwners.mu.Lock()
	defer s.customOwners.mu.Unlock()
	unreadable := map[string][]string{}
	for key, read := range s.customOwners.reads {
		if read.forbidden != "" && read.object != nil && read.object.AllowDeletion.Vetoes() {
			unreadable[read.forbidden] = append(unreadable[read.forbidden], key.Kind+" "+types.Key(read.object.Namespace, key.Name))
		}
	}
	return unreadable
}
