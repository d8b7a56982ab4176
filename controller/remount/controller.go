// Package remount is the manager's loop that replaces running pods whose volumes must be
// mounted anew. It writes nothing, and reads nothing live, while no pod needs that.
package remount

import (
	"context"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/unmoor-io/unmoor/controller/remount/remounting"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Controller has one loop that accepts claims' requests, and one that deletes pods.
type Controller struct {
	store *datastore.Store
	emit  func(datastore.Event)
	log   logrus.FieldLogger

	claims *loop.Loop[cluster.ClaimName]
	pods   *loop.Loop[cluster.PodName]

	cfg        *settings.Cached
	seen       observer
	claimsTold told[cluster.ClaimName]
	podsTold   told[cluster.PodName]
	// pace belongs to the one worker of pods.
	pace remounting.Pace
}

// New wires the loops to a store that has not been started.
func New(ctx context.Context, store *datastore.Store, emit func(datastore.Event), log logrus.FieldLogger) *Controller {
	c := &Controller{store: store, emit: emit, log: log}
	c.cfg = settings.Watch(store, c.settingsChanged)
	c.claims = loop.New(ctx, loop.Config[cluster.ClaimName]{
		Name: "remount-request", Workers: 1, Reconcile: c.reconcileClaim, Routine: datastore.IsStale, Log: log,
	})
	c.pods = loop.New(ctx, loop.Config[cluster.PodName]{
		Name: "remount", Workers: 1, Reconcile: c.reconcilePod, Routine: datastore.IsStale, Log: log,
	})

	store.OnRemountRequestChange(c.claims.Wake)
	store.OnRemountSurroundingsChange(c.wakePod)
	store.OnClaimingPodChange(func(change cache.Change[cluster.Pod]) {
		c.seen.podChanged(change.Old, change.New)
		if !change.Initial {
			c.wakePod(cluster.PodName{Namespace: change.Either().Namespace, Name: change.Either().Name})
		}
	})
	store.Nodes.OnChange(func(change cache.Change[cluster.Node]) {
		c.seen.nodeChanged(change.Old, change.New, store.Now().Server)
	})
	return c
}

func (c *Controller) wakePod(pod cluster.PodName) {
	if c.cfg.Current().Remount {
		c.pods.Wake(pod)
	}
}

// settingsChanged looks at every pod only when remounting is turned on. Otherwise the
// settings can matter only to those that were kept back.
func (c *Controller) settingsChanged(before, after *settings.Settings) {
	if after.Remount && !before.Remount {
		c.store.EachCachedRunningPod(c.pods.Wake)
	}
	c.podsTold.each(c.pods.Wake)
	c.store.EachCachedRemountRequest(c.claims.Wake)
}

// wakeConcerned wakes those of the pods found at startup that need a remount. Waking them all would grow the
// work queue, which never gives that memory back.
func (c *Controller) wakeConcerned() {
	cfg := c.cfg.Get()
	if !cfg.Remount {
		return
	}
	c.store.EachCachedRunningPod(func(pod cluster.PodName) {
		if c.decide(c.store.CachedRemountSnapshot(pod), cfg).Blocks() {
			c.pods.Wake(pod)
		}
	})
}

// Run works until the context ends, once the caches are filled. It may be run again.
func (c *Controller) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.claims.Run(ctx) })
	c.wakeConcerned()
	c.pods.Run(ctx)
	running.Wait()
}
