// Package cache keeps trimmed objects current by watching them, and knows when a watch is broken.
package cache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
)

// Set is a set of watch caches that run together.
type Set struct {
	feeds    []*Feed
	onMended []func()
	// Inspect may be set before the caches run. It is shown each object before that is trimmed, from several goroutines.
	Inspect func(resource string, object metav1.Object)
}

// Feed is the watch behind one cache.
type Feed struct {
	set      *Set
	resource string
	// essential is true if no decision can be made without this cache. If another fails, only the pods that need it are blocked.
	essential bool
	reflector *toolscache.Reflector
	// filled is true once the cache has its first list, and announced once the handlers have seen that.
	filled, announced atomic.Bool
	broken            atomic.Bool
	// listing is true from when a list is asked for until it is in the cache. A streamed one comes through a watch that is not broken.
	listing atomic.Bool
	parts   partial
	// refused is true once a plain list has failed, or a request got no answer. A streaming list may fail only for being unsupported.
	started, refused atomic.Bool
}

// Failing reports whether the watch is broken, or the cache has started and waits for a list.
func (f *Feed) Failing() bool {
	return f.broken.Load() || f.listing.Load() || f.started.Load() && !f.filled.Load()
}

// mark sets broken or listing.
func (f *Feed) mark(flag *atomic.Bool, failing bool) {
	// Nothing is decided before a first list, unless that was refused.
	if flag.Swap(failing) && !f.Failing() && (f.announced.Load() || f.refused.Load()) {
		for _, fn := range f.set.onMended {
			fn()
		}
	}
}

// OnMended calls fn when a cache is no longer Failing, of which no object's event tells. It is like a Cache's Handle.
func (s *Set) OnMended(fn func()) { s.onMended = append(s.onMended, fn) }

// Drop takes caches out of the set before it runs, so that they stay empty.
func (s *Set) Drop(feeds ...*Feed) {
	s.feeds = slices.DeleteFunc(s.feeds, func(f *Feed) bool { return slices.Contains(feeds, f) })
}

// Run keeps the caches current until the context ends.
func (s *Set) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, f := range s.feeds {
		f.started.Store(true)
		running.Go(func() { f.reflector.RunWithContext(ctx) })
	}
	running.Wait()
}

// WaitForSync returns once every cache is filled and every handler has seen its content. It
// does not wait for one that is refused, unless that is essential.
func (s *Set) WaitForSync(ctx context.Context) error {
	toolscache.WaitForCacheSync(ctx.Done(), func() bool {
		return !slices.ContainsFunc(s.feeds, func(f *Feed) bool { return !f.announced.Load() && (f.essential || !f.refused.Load()) })
	})
	return ctx.Err()
}

// Watching is false while an essential cache has lost its watch.
func (s *Set) Watching() bool {
	return !slices.ContainsFunc(s.feeds, func(f *Feed) bool { return f.essential && f.Failing() })
}

// BrokenWatches names the resources whose caches have lost their watches.
func (s *Set) BrokenWatches() (resources []string) {
	for _, f := range s.feeds {
		if f.Failing() && !slices.Contains(resources, f.resource) {
			resources = append(resources, f.resource)
		}
	}
	return resources
}

// FirstFailing names the first of the resources whose watch is broken, or is empty.
func FirstFailing(feeds ...*Feed) string {
	if i := slices.IndexFunc(feeds, (*Feed).Failing); i >= 0 {
		return feeds[i].resource
	}
	return ""
}
