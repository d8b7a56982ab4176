// Package live reads a cluster for the commands. It asks the API server for what is looked up, and remembers the answers.
package live

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/inspect"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// smallCluster is the number of nodes up to which reading every pod takes no time worth saving.
	smallCluster = 100
	// parallelRequests is high because a command may be far from its cluster.
	parallelRequests = 32
	// mostRounds ends a search for room in a cluster so full that reading every node's pods is quicker.
	mostRounds = 20
	// mostOwnerRounds ends the tries at an operator's resource that cannot be read.
	mostOwnerRounds = 3
	// readsLast is the least for which a Reader that is kept current reuses what it has listed, and ownersLast an operator's resource.
	readsLast  = 5 * time.Second
	ownersLast = 20 * time.Second
)

// Reader is a Store for the commands that only look. In a large cluster it lists pods, claims, volumes, owners and
// Namespaces only as they are looked up, and remembers them. It watches the other kinds.
//
// The API server cannot select two sorts of pod, so in a large cluster a Reader may miss them: one whose
// anti-affinity is against pods of another namespace, and one on a deleted node that no other object names.
type Reader struct {
	*datastore.Store
	// WatchesAllUpTo is the number of nodes up to which it watches every kind, as a manager does.
	WatchesAllUpTo int
	// Leader is as the last Read has found it.
	Leader cluster.Leader

	// large has the caches of the listers.
	large      cache.Set
	watchesAll bool
	listers    []loader
	pods       *lister[cluster.Pod]
	// listAgainAt is zero unless the Reader is kept current.
	listAgainAt time.Time

	manager func() *inspect.ManagerAccount
	rights  rights
}

// NewReader sends no request. Where unmoor's kinds are not installed, it reads them as having no objects.
func NewReader(c *datastore.Client, installed bool) *Reader {
	r := &Reader{Store: datastore.NewStore(c), WatchesAllUpTo: smallCluster, rights: newRights()}
	r.Drop("services", v1alpha1.RequestsResource)
	if !installed {
		r.Drop(v1alpha1.NodeFailoversResource, v1alpha1.SettingsResource, v1alpha1.DevicesResource, v1alpha1.WatchdogsResource)
	}
	listers := r.Listers
	r.pods = onDemand(r, listers.Pods, podSelections)
	listers.Pods = r.pods
	listers.Claims = onDemand(r, listers.Claims, r.claimSelections())
	listers.Volumes = onDemand(r, listers.Volumes, nil)
	listers.Namespaces = onDemand(r, listers.Namespaces, nil)
	for kind, owners := range listers.Owners {
		listers.Owners[kind] = onDemand(r, owners, nil)
	}
	r.Builder = snapshot.NewBuilder(listers, r)
	return r
}

// Start fills the caches of the kinds that are watched, and keeps them current until the context ends.
func (r *Reader) Start(ctx context.Context) error {
	r.manager = sync.OnceValue(func() *inspect.ManagerAccount { return inspect.LiveManagerAccount(ctx, r.Client) })
	go r.Run(ctx)
	if err := r.WaitForSync(ctx); err != nil || len(r.CachedNodes()) > r.WatchesAllUpTo {
		return err
	}
	r.watchesAll = true
	for _, l := range r.listers {
		l.setListed(selection{})
	}
	go r.large.Run(ctx)
	return r.large.WaitForSync(ctx)
}

// Watching is false while an essential cache has lost its watch.
func (r *Reader) Watching() bool { return r.Set.Watching() && r.large.Watching() }

// KeepCurrent makes later Reads list again what has grown old.
func (r *Reader) KeepCurrent() { r.listAgainAt = time.Now() }

// Read calls look, lists what that has looked up in vain, and calls it again, until it has missed nothing.
// So look must bear a cluster in which objects are missing, and keep only what its last call finds.
func (r *Reader) Read(ctx context.Context, look func()) (err error) {
	// This also fails on an API server that is cut off from its storage, whose cache would answer the rest.
	if r.Leader, err = r.LiveLeader(ctx); err != nil {
		return err
	}
	began, ownerRounds := time.Now(), 0
	if !r.listAgainAt.IsZero() && began.After(r.listAgainAt) {
		if err := r.forget(); err != nil {
			return err
		}
		// Listing takes at most a tenth of the time.
		defer func() { r.listAgainAt = time.Now().Add(max(readsLast, 10*time.Since(began))) }()
	}
	for round := 0; ; round++ {
		r.ForgetUsages()
		clear(r.rights.namespaces)
		look()
		switch listed, err := r.listMissed(ctx, round >= mostRounds); {
		case err != nil:
			return err
		case listed:
		case ownerRounds < mostOwnerRounds && r.ReadOwnersOlderThan(ctx, r.podsWithOwnersLookedUp(), ownersLast+time.Since(began)):
			ownerRounds++
		default:
			return ctx.Err()
		}
	}
}

func (r *Reader) forget() (err error) {
	clear(r.rights.managerMayGet)
	for _, l := range r.listers {
		if !r.watchesAll {
			err = errors.Join(err, l.forget())
		}
	}
	return err
}

// listMissed reports whether there was anything to list.
func (r *Reader) listMissed(ctx context.Context, wholeKinds bool) (listed bool, _ error) {
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(parallelRequests)
	for _, l := range r.listers {
		for s := range l.takeMissed(wholeKinds) {
			listed = true
			lists.Go(func() error { return l.load(ctx, s) })
		}
	}
	return listed, lists.Wait()
}
