package cache

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// Source is the part of a typed client that a cache needs.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Resource describes what to cache of the objects O, in the form T.
type Resource[O runtime.Object, T any] struct {
	// Name is the resource's. Essential is true if no decision can do without the cache.
	Name          string
	Essential     bool
	Example       O
	FieldSelector string
	LabelSelector string
	Trim          func(O) *T
	// Same reports whether two versions look alike to every decision.
	Same    func(a, b *T) bool
	Indexes Indexes[T]
}

// Cache holds the trimmed objects of one resource. It is never resynced: every change that matters has an event.
type Cache[T any] struct {
	*Feed
	same     func(a, b *T) bool
	table    table[T]
	handlers []toolscache.ResourceEventHandler
}

// New adds a cache to the set. It stays empty until the set runs.
func New[O, L runtime.Object, T any](s *Set, client Source[L], r Resource[O, T]) *Cache[T] {
	f := &Feed{set: s, resource: r.Name, essential: r.Essential}
	follow, trim := follower(func(broken bool) { f.mark(&f.broken, broken) }), r.Trim
	r.Trim = func(object O) *T {
		if s.Inspect != nil {
			if metadata, err := meta.Accessor(object); err == nil {
				s.Inspect(r.Name, metadata)
			}
		}
		return trim(object)
	}
	lister := &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			f.listing.Store(true)
			return untilAnswered(ctx, f, func() (runtime.Object, error) {
				all, err := listTrimmed(ctx, client, r)
				if err != nil {
					f.refused.Store(true)
				}
				return all, err
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector, options.LabelSelector = r.FieldSelector, r.LabelSelector
			if options.SendInitialEvents != nil {
				f.listing.Store(true)
			}
			w, err := untilAnswered(ctx, f, func() (watch.Interface, error) { return client.Watch(ctx, options) })
			if err != nil {
				return nil, err
			}
			return follow(w), nil
		},
	}
	w := &Cache[T]{Feed: f, same: r.Same, table: table[T]{indexes: r.Indexes, content: newContent(r.Indexes)}}
	f.reflector = toolscache.NewReflectorWithOptions(lister, r.Example, sink[T]{w, func(object any) *T {
		switch object := object.(type) {
		case O:
			return r.Trim(object)
		case listed[T]:
			return object.trimmed
		default:
			return object.(*T)
		}
	}}, toolscache.ReflectorOptions{Name: r.Name})
	f.parts, s.feeds = partialOf(w, client, r), append(s.feeds, f)
	return w
}

// follower returns a function that reports the state of the latest watch it was given.
// One that was given up on may still report an error, and on a quiet resource no later
// event would take that back: the watch would count as broken for good.
func follower(setBroken func(bool)) func(watch.Interface) watch.Interface {
	var mu sync.Mutex
	var latest watch.Interface
	return func(w watch.Interface) watch.Interface {
		mu.Lock()
		defer mu.Unlock()
		latest = w
		setBroken(false)
		return drained{watch.Filter(w, func(event watch.Event) (watch.Event, bool) {
			mu.Lock()
			defer mu.Unlock()
			if w == latest {
				// After an error the cache stands still until it has been listed again.
				setBroken(event.Type == watch.Error)
			}
			return event, true
		})}
	}
}

// drained lets a filter's goroutine end, which would otherwise wait for ever to deliver a last event.
type drained struct{ watch.Interface }

func (d drained) Stop() {
	d.Interface.Stop()
	go func() {
		for range d.ResultChan() {
		}
	}()
}

const reconnectInterval = time.Second

// untilAnswered repeats a request while the API server cannot be reached. Left to
// client-go, the wait would grow to a minute, and the cache would lag that long afterwards.
func untilAnswered[R any](ctx context.Context, f *Feed, request func() (R, error)) (R, error) {
	for {
		result, err := request()
		if err == nil {
			return result, nil
		}
		f.broken.Store(true)
		if status := apierrors.APIStatus(nil); errors.As(err, &status) {
			return result, err
		}
		f.refused.Store(true)
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(reconnectInterval):
		}
	}
}

// Get returns nil if the cache has no such object.
func (w *Cache[T]) Get(key string) *T {
	namespace, name, namespaced := strings.Cut(key, "/")
	if !namespaced {
		namespace, name = "", key
	} else if namespace == "" {
		return nil
	}
	w.table.mu.RLock()
	defer w.table.mu.RUnlock()
	return w.table.objects[namespace][name]
}

// All returns every object, in no order.
func (w *Cache[T]) All() []*T {
	w.table.mu.RLock()
	defer w.table.mu.RUnlock()
	return w.table.all()
}

// Others returns the objects of a cluster-scoped resource but the named one, in no order. The slice must not be
// modified: callers share it, since a copy of the nodes for each node would take the square of the cluster's size.
func (w *Cache[T]) Others(name string) []*T { return w.table.others(name) }

// In returns the objects of a namespace, in no order.
func (w *Cache[T]) In(namespace string) []*T {
	w.table.mu.RLock()
	defer w.table.mu.RUnlock()
	return slices.Collect(maps.Values(w.table.objects[namespace]))
}

// Names lists the objects of a cluster-scoped resource.
func (w *Cache[T]) Names() []string {
	w.table.mu.RLock()
	defer w.table.mu.RUnlock()
	return slices.Collect(maps.Keys(w.table.objects[""]))
}

// Put adds an object to a cache that does not run, and tells no handler.
func (w *Cache[T]) Put(object *T) { w.table.store(object) }

// Change is an object before and after an event. One side is nil for a creation or a deletion.
type Change[T any] struct {
	Old, New *T
	// Initial is true for an object that was there when watching began.
	Initial bool
}

// Either returns the newest side that exists.
func (c Change[T]) Either() *T { return cmp.Or(c.New, c.Old) }

// Each calls fn with the sides that exist.
func (c Change[T]) Each(fn func(*T)) {
	for _, side := range []*T{c.Old, c.New} {
		if side != nil {
			fn(side)
		}
	}
}

// OnChange calls fn for each change that a decision could notice.
func (w *Cache[T]) OnChange(fn func(Change[T])) { w.Handle(Handler(w.same, fn)) }

// Handle must be called before the caches are started. The cache takes no further event until the handler returns, so that must not wait.
func (w *Cache[T]) Handle(h toolscache.ResourceEventHandler) { w.handlers = append(w.handlers, h) }

// Handler calls fn for each creation and deletion, and for the updates that are not the same.
func Handler[T any](same func(a, b *T) bool, fn func(Change[T])) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) { fn(Change[T]{New: object.(*T), Initial: initial}) },
		UpdateFunc: func(before, after any) {
			if change := (Change[T]{Old: before.(*T), New: after.(*T)}); !same(change.Old, change.New) {
				fn(change)
			}
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if old, ok := object.(*T); ok {
				fn(Change[T]{Old: old})
			}
		},
	}
}
