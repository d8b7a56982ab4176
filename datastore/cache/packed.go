package cache

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// Packing turns a trimmed object into a smaller row R and back, without loss.
type Packing[T, R any] struct {
	Pack   func(*T) *R
	Unpack func(*R) T
}

// Packed is a Cache for objects so numerous that it pays to hold them as rows. Each read makes new copies.
type Packed[T, R any] struct {
	*Feed
	rows     *Cache[R]
	packing  Packing[T, R]
	same     func(a, b *T) bool
	handlers []toolscache.ResourceEventHandler
}

// NewPacked is like New.
func NewPacked[O, L runtime.Object, T, R any](s *Set, client Source[L], r Resource[O, T], packing Packing[T, R]) *Packed[T, R] {
	p := &Packed[T, R]{packing: packing, same: r.Same}
	indexes := Indexes[R]{}
	scratch := sync.Pool{New: func() any { return new(T) }}
	for index, keysOf := range r.Indexes {
		indexes[index] = func(row *R) []string {
			object := scratch.Get().(*T)
			defer scratch.Put(object)
			*object = packing.Unpack(row)
			return keysOf(object)
		}
	}
	p.rows = New(s, client, Resource[O, R]{
		Name: r.Name, Essential: r.Essential, Example: r.Example, FieldSelector: r.FieldSelector, LabelSelector: r.LabelSelector,
		Trim: func(object O) *R { return packing.Pack(r.Trim(object)) }, Indexes: indexes,
	})
	p.rows.Handle(Handler(func(_, _ *R) bool { return false }, func(c Change[R]) {
		announce(p.handlers, Change[T]{Old: p.unpack(c.Old), New: p.unpack(c.New), Initial: c.Initial})
	}))
	p.Feed = p.rows.Feed
	return p
}

func (p *Packed[T, R]) unpack(row *R) *T {
	if row == nil {
		return nil
	}
	return new(p.packing.Unpack(row))
}

// unpackEach uses one object for all the rows.
func (p *Packed[T, R]) unpackEach(rows []*R, fn func(*T)) {
	object := new(T)
	for _, row := range rows {
		*object = p.packing.Unpack(row)
		fn(object)
	}
}

// unpackIf allocates nothing for the rows that are not wanted.
func (p *Packed[T, R]) unpackIf(rows []*R, wanted func(*T) bool) (found []*T) {
	p.unpackEach(rows, func(object *T) {
		if wanted(object) {
			found = append(found, new(*object))
		}
	})
	return found
}

func always[T any](*T) bool { return true }

// Get returns nil if the cache has no such object.
func (p *Packed[T, R]) Get(key string) *T { return p.unpack(p.rows.Get(key)) }

// All returns every object, in no order. That takes more memory than the cache does, so prefer Where.
func (p *Packed[T, R]) All() []*T { return p.Where(always) }

// Where returns the objects that are wanted, in no order. The test must not keep its argument.
func (p *Packed[T, R]) Where(wanted func(*T) bool) []*T { return p.unpackIf(p.rows.All(), wanted) }

// Each calls fn with every object, in no order. It must not keep its argument.
func (p *Packed[T, R]) Each(fn func(*T)) { p.unpackEach(p.rows.All(), fn) }

// In returns the objects of a namespace, in no order.
func (p *Packed[T, R]) In(namespace string) []*T { return p.WhereIn(namespace, always) }

// WhereIn is Where for one namespace.
func (p *Packed[T, R]) WhereIn(namespace string, wanted func(*T) bool) []*T {
	return p.unpackIf(p.rows.In(namespace), wanted)
}

// By returns the objects that an index has under the key, in no order.
func (p *Packed[T, R]) By(index Index, key string) (found []*T) {
	for _, row := range p.rows.By(index, key) {
		found = append(found, p.unpack(row))
	}
	return found
}

// Keys lists the keys of an index that is not Bucketed.
func (p *Packed[T, R]) Keys(index Index) []string { return p.rows.Keys(index) }

// Put adds an object to a cache that does not run, and tells no handler.
func (p *Packed[T, R]) Put(object *T) { p.rows.Put(p.packing.Pack(object)) }

// OnChange calls fn for each change that a decision could notice.
func (p *Packed[T, R]) OnChange(fn func(Change[T])) { p.Handle(Handler(p.same, fn)) }

// Handle is like a Cache's.
func (p *Packed[T, R]) Handle(h toolscache.ResourceEventHandler) { p.handlers = append(p.handlers, h) }
