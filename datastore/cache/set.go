package cache

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Set is a set of caches that run together.
type Set struct {
	feeds    []*feed
	onMended []func()
	// Inspect may be set before the caches are filled. It is shown each object before that is trimmed, from several goroutines.
	Inspect func(resource string, object metav1.Object)
}

// OnMended calls fn when a watch is no longer broken, of which no object's event tells. It is like a Lister's OnChange.
func (s *Set) OnMended(fn func()) { s.onMended = append(s.onMended, fn) }

// Drop takes the caches of some resources out of the set before it runs, so that they stay empty.
func (s *Set) Drop(resources ...string) {
	s.feeds = slices.DeleteFunc(s.feeds, func(f *feed) bool { return slices.Contains(resources, f.resource) })
}

// MoveTo has a cache that does not run yet run with another set.
func (f *feed) MoveTo(other *Set) {
	f.set.Drop(f.resource)
	other.feeds = append(other.feeds, f)
}

// Run keeps the caches current until the context ends.
func (s *Set) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, f := range s.feeds {
		// The cache counts as failing from now, and not only from its first request.
		f.askedLists.Add(1)
		running.Go(func() { f.informer.RunWithContext(ctx) })
	}
	running.Wait()
}

// WaitForSync returns once every cache is filled and every handler has seen its content. It
// does not wait for one that is refused, unless that is essential.
func (s *Set) WaitForSync(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, storePoll, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(s.feeds, (*feed).awaited), nil
	})
}

// Watching is false while an essential cache has lost its watch.
func (s *Set) Watching() bool {
	return !slices.ContainsFunc(s.feeds, func(f *feed) bool { return f.essential && f.failing() })
}

// BrokenWatches names the resources whose caches have lost their watches.
func (s *Set) BrokenWatches() (resources []string) {
	for _, f := range s.feeds {
		if f.failing() && !slices.Contains(resources, f.resource) {
			resources = append(resources, f.resource)
		}
	}
	return resources
}
