package cache

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
)

// table holds objects by name and by index. client-go's own store makes a key for each object and
// a set of such keys for each index entry, which together take more memory than a trimmed object.
type table[T any] struct {
	indexes Indexes[T]

	mu sync.RWMutex
	content[T]
}

type content[T any] struct {
	// objects is keyed by namespace and then by name, so that it can use the objects' own strings.
	objects map[string]map[string]*T
	count   int
	entries map[Index]map[string][]*T
	// ring lists the objects twice in a row, so that all but any one of them are a slice of it. It is nil until it is needed.
	ring []*T
}

func newContent[T any](indexes Indexes[T]) content[T] {
	c := content[T]{objects: map[string]map[string]*T{}, entries: map[Index]map[string][]*T{}}
	for index := range indexes {
		c.entries[index] = map[string][]*T{}
	}
	return c
}

func namesOf(object any) (namespace, name string) {
	if named, ok := object.(interface{ Names() (string, string) }); ok {
		return named.Names()
	}
	// Every cached type has metadata.
	metadata, _ := meta.Accessor(object)
	return metadata.GetNamespace(), metadata.GetName()
}

// withNameOf returns the object that has the same namespace and name, or nil.
func (c *content[T]) withNameOf(object *T) *T {
	namespace, name := namesOf(object)
	return c.objects[namespace][name]
}

// put returns the object that is replaced, or nil.
func (c *content[T]) put(object *T, indexes Indexes[T]) (old *T) {
	old = c.remove(object, indexes)
	namespace, name := namesOf(object)
	if c.objects[namespace] == nil {
		c.objects[namespace] = map[string]*T{}
	}
	c.objects[namespace][name] = object
	c.count, c.ring = c.count+1, nil
	for index, keysOf := range indexes {
		entries := c.entries[index]
		for _, key := range keysOf(object) {
			key = index.entryOf(key)
			// Several of an object's keys may lead to one entry.
			if entry := entries[key]; len(entry) == 0 || entry[len(entry)-1] != object {
				entries[key] = append(entry, object)
			}
		}
	}
	return old
}

// remove takes out the object of that name and returns it, or nil.
func (c *content[T]) remove(object *T, indexes Indexes[T]) (old *T) {
	if old = c.withNameOf(object); old == nil {
		return nil
	}
	namespace, name := namesOf(old)
	if delete(c.objects[namespace], name); len(c.objects[namespace]) == 0 {
		delete(c.objects, namespace)
	}
	c.count, c.ring = c.count-1, nil
	for index, keysOf := range indexes {
		entries := c.entries[index]
		for _, key := range keysOf(old) {
			key = index.entryOf(key)
			switch entry, at := entries[key], slices.Index(entries[key], old); {
			case at < 0:
			case len(entry) == 1:
				delete(entries, key)
			default:
				entries[key] = slices.Delete(entry, at, at+1)
			}
		}
	}
	return old
}

func (c *content[T]) all() []*T {
	all := make([]*T, 0, c.count)
	for _, named := range c.objects {
		all = slices.AppendSeq(all, maps.Values(named))
	}
	return all
}

func (t *table[T]) others(name string) []*T {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ring == nil {
		t.ring = slices.Repeat(t.all(), 2)
	}
	at := slices.Index(t.ring[:t.count], t.objects[""][name])
	return slices.Clip(t.ring[at+1 : max(at, 0)+t.count])
}

func (t *table[T]) store(object *T) (old *T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.put(object, t.indexes)
}

func (t *table[T]) discard(object *T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(object, t.indexes)
}

// swap puts other content in place at one stroke, so that no reader sees half of a list.
func (t *table[T]) swap(next content[T]) (old content[T]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, t.content = t.content, next
	return old
}
