package cache

import (
	toolscache "k8s.io/client-go/tools/cache"
)

// sink takes what a reflector reads into a cache, and then tells the handlers. Only the reflector's goroutine calls it.
type sink[T any] struct {
	*Cache[T]
	// trim also accepts an object that is trimmed already.
	trim func(any) *T
}

var _ toolscache.TransformingStore = sink[struct{}]{}

// Transformer has a streamed list trimmed as it arrives.
func (s sink[T]) Transformer() toolscache.TransformFunc {
	return func(object any) (any, error) { return s.trim(object), nil }
}

func (s sink[T]) Add(object any) error { return s.Update(object) }

func (s sink[T]) Update(object any) error {
	trimmed := s.trim(object)
	announce(s.handlers, Change[T]{Old: s.table.store(trimmed), New: trimmed})
	return nil
}

// Delete passes on the object as it was deleted, which is newer than the one in the cache.
func (s sink[T]) Delete(object any) error {
	trimmed := s.trim(object)
	s.table.discard(trimmed)
	announce(s.handlers, Change[T]{Old: trimmed})
	return nil
}

// Replace makes up the events that were missed while there was no watch.
func (s sink[T]) Replace(objects []any, _ string) error {
	next := newContent(s.table.indexes)
	for i, object := range objects {
		trimmed := s.trim(object)
		next.put(trimmed, s.table.indexes)
		objects[i] = trimmed
	}
	before := s.table.swap(next)
	initial := !s.filled.Swap(true)
	s.mark(&s.listing, false)
	for _, named := range before.objects {
		for _, old := range named {
			if next.withNameOf(old) == nil {
				announce(s.handlers, Change[T]{Old: old})
			}
		}
	}
	for _, object := range objects {
		announce(s.handlers, Change[T]{Old: before.withNameOf(object.(*T)), New: object.(*T), Initial: initial})
	}
	s.announced.Store(true)
	return nil
}

func (sink[T]) Resync() error { return nil }

func announce[T any](handlers []toolscache.ResourceEventHandler, c Change[T]) {
	for _, h := range handlers {
		switch {
		case c.Old == nil:
			h.OnAdd(c.New, c.Initial)
		case c.New == nil:
			h.OnDelete(c.Old)
		default:
			h.OnUpdate(c.Old, c.New)
		}
	}
}
