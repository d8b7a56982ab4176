package datastore

import (
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/datastore/cache"
)

const unreadable = "unreadable"

// unreadableIndex files the objects that could not be decoded under the one key unreadable.
func unreadableIndex[T any](failure func(*T) string) cache.Index[T] {
	return cache.IndexBy(unreadable, func(object *T) string {
		if failure(object) == "" {
			return ""
		}
		return unreadable
	})
}

// CachedUnreadable describes each of our objects that could not be decoded.
func (s *Store) CachedUnreadable() (objects []string) {
	for _, r := range s.Records.By(unreadableRecords, unreadable) {
		objects = append(objects, fmt.Sprintf("NodeFailover %s (%s)", r.Name, Truncate(r.Unreadable, maxDriverError)))
	}
	for _, q := range s.requests.By(unreadableRequests, unreadable) {
		objects = append(objects, fmt.Sprintf("ContainerRecreateRequest %s (%s)", q.Key(), Truncate(q.unreadable, maxDriverError)))
	}
	slices.Sort(objects)
	return objects
}
