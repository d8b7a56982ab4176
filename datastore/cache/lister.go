package cache

import "cmp"

// Lister finds the trimmed objects of one resource. The manager's informers, the commands' live reader and the
// simulation's model implement it. Its slices are the caller's own, and in no order. Its objects must not be modified.
type Lister[T any] interface {
	// Get takes "namespace/name", or the name of a cluster-scoped object. It returns nil if there is no such object.
	Get(key string) *T
	// By returns the objects that an index has under the key.
	By(index Index[T], key string) []*T
	All() []*T
	// Keys lists the keys under which an index has any object.
	Keys(index Index[T]) []string
	// BrokenWatch is the resource's name while the objects are not kept current, and otherwise empty.
	BrokenWatch() string
	// OnChange must be called before the objects are listed. No further event is taken until fn returns, so it must not wait.
	OnChange(fn func(Change[T]))
}

// Index is one way to look objects up.
type Index[T any] struct {
	Name string
	// Keys gives the keys under which an object is found.
	Keys func(*T) []string
}

// IndexBy makes an index in which an object has one key, or none if that is empty.
func IndexBy[T any](name string, keyOf func(*T) string) Index[T] {
	return Index[T]{Name: name, Keys: func(object *T) []string {
		if key := keyOf(object); key != "" {
			return []string{key}
		}
		return nil
	}}
}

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

// AfterStart calls fn with each side of every change, but not with the objects that were there when watching began.
func AfterStart[T any](l Lister[T], fn func(*T)) {
	l.OnChange(func(change Change[T]) {
		if !change.Initial {
			change.Each(fn)
		}
	})
}
