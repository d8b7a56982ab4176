// Package cache keeps trimmed objects current with client-go's informers, and knows when a watch is broken.
package cache

import (
	"context"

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
	Indexes []Index[T]
}

// Cache is a Lister with an informer behind it. It is never resynced: every change that matters has an event.
type Cache[T any] struct {
	*feed
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	trim     func(object any) *T
	handlers []func(Change[T])
}

// New adds a cache to the set. It stays empty until the set runs.
func New[O, L runtime.Object, T any](s *Set, client Source[L], r Resource[O, T]) *Cache[T] {
	c := &Cache[T]{feed: &feed{set: s, resource: r.Name, essential: r.Essential}, trim: trimmer(s, r)}
	c.list = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	indexers := toolscache.Indexers{}
	for _, index := range r.Indexes {
		indexers[index.Name] = func(object any) ([]string, error) { return index.Keys(object.(*T)), nil }
	}
	list := func(ctx context.Context) (runtime.Object, error) {
		return c.listTrimmed(ctx, metav1.ListOptions{FieldSelector: r.FieldSelector, LabelSelector: r.LabelSelector})
	}
	startWatch := func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.FieldSelector, options.LabelSelector = r.FieldSelector, r.LabelSelector
		return client.Watch(ctx, options)
	}
	store, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ListerWatcher: c.listWatch(list, startWatch),
		ObjectType:    r.Example,
		Transform:     func(object any) (any, error) { return c.trim(object), nil },
		Indexers:      indexers,
		Handler:       Handler(r.Same, c.announce),
	})
	c.store, c.informer = store.(toolscache.Indexer), informer
	s.feeds = append(s.feeds, c.feed)
	return c
}

// trimmer also accepts an object that is trimmed already, since an informer transforms those of a list twice.
func trimmer[O runtime.Object, T any](s *Set, r Resource[O, T]) func(any) *T {
	return func(object any) *T {
		switch object := object.(type) {
		case O:
			if metadata, err := meta.Accessor(object); err == nil && s.Inspect != nil {
				s.Inspect(r.Name, metadata)
			}
			return r.Trim(object)
		case listed[T]:
			return object.trimmed
		default:
			return object.(*T)
		}
	}
}

// Get implements Lister.
func (c *Cache[T]) Get(key string) *T {
	object, _, _ := c.store.GetByKey(key) // A look-up in memory cannot fail.
	found, _ := object.(*T)
	return found
}

// By implements Lister. It panics for an index that the Resource lacks, where finding nothing could pass for an answer.
func (c *Cache[T]) By(index Index[T], key string) []*T {
	objects, err := c.store.ByIndex(index.Name, key)
	if err != nil {
		panic(err)
	}
	return typed[T](objects)
}

// All implements Lister.
func (c *Cache[T]) All() []*T { return typed[T](c.store.List()) }

// Keys implements Lister.
func (c *Cache[T]) Keys(index Index[T]) []string { return c.store.ListIndexFuncValues(index.Name) }

func typed[T any](objects []any) []*T {
	found := make([]*T, len(objects))
	for i, object := range objects {
		found[i] = object.(*T)
	}
	return found
}

// OnChange implements Lister. It leaves out the updates that are the Same.
func (c *Cache[T]) OnChange(fn func(Change[T])) { c.handlers = append(c.handlers, fn) }

func (c *Cache[T]) announce(change Change[T]) {
	for _, fn := range c.handlers {
		fn(change)
	}
}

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
