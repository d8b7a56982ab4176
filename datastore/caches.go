package datastore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/tools/cache"
)

// Caches is a set of watch caches that run together.
type Caches struct {
	informers []cache.SharedIndexInformer
	handlers  []cache.InformerSynced
	broken    []*atomic.Bool
}

// Run keeps the caches current until the context ends.
func (s *Caches) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, informer := range s.informers {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	running.Wait()
}

// WaitForSync returns once every cache is filled and every handler has seen its content.
func (s *Caches) WaitForSync(ctx context.Context) error {
	synced := slices.Clone(s.handlers)
	for _, informer := range s.informers {
		synced = append(synced, informer.HasSynced)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

// Watching is false while any cache has lost its watch.
func (s *Caches) Watching() bool {
	return !slices.ContainsFunc(s.broken, (*atomic.Bool).Load)
}
