package datastore

import (
	"hash/maphash"
	"slices"
	"strconv"

	"k8s.io/client-go/tools/cache"
)

type index string

// indexes gives the keys under which an object is found.
type indexes[T any] map[index]func(*T) []string

// buckets leaves about seven volumes of the largest cluster in each.
const buckets = 4096

var bucketSeed = maphash.MakeSeed()

// bucketed is true of the indexes in which most keys find one object. client-go spends 300
// bytes on each key, more than a trimmed object takes, so there several keys share an entry.
func (name index) bucketed() bool {
	return name == byClaim || name == byVolume || name == byPersistentVolume
}

func bucketOf(key string) string {
	return strconv.FormatUint(maphash.String(bucketSeed, key)%buckets, 36)
}

func (all indexes[T]) indexers() cache.Indexers {
	indexers := cache.Indexers{}
	for name, keysOf := range all {
		indexers[string(name)] = func(object any) ([]string, error) {
			keys := keysOf(object.(*T))
			if !name.bucketed() {
				return keys, nil
			}
			entries := make([]string, len(keys))
			for i, key := range keys {
				entries[i] = bucketOf(key)
			}
			return entries, nil
		}
	}
	return indexers
}

func (w *watched[T]) by(name index, key string) []*T {
	if !name.bucketed() {
		return w.entry(name, key)
	}
	return slices.DeleteFunc(w.entry(name, bucketOf(key)), func(object *T) bool { return !slices.Contains(w.indexes[name](object), key) })
}

func (w *watched[T]) entry(name index, key string) []*T {
	// This fails only for an index that was never declared.
	objects, _ := w.informer.GetIndexer().ByIndex(string(name), key)
	return typed[T](objects)
}

// keys is for the indexes that are not bucketed.
func (w *watched[T]) keys(name index) []string {
	return w.informer.GetIndexer().ListIndexFuncValues(string(name))
}
