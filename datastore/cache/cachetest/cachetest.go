// Package cachetest has a Lister with no API server behind it, for tests and the simulation.
package cachetest

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
)

// Lister is a cache.Lister of a slice. It keeps the order, so that a test can be repeated.
type Lister[T any] struct {
	Objects  func() []*T
	handlers []func(cache.Change[T])
}

// Of lists objects that never change.
func Of[T any](objects ...*T) *Lister[T] { return &Lister[T]{Objects: func() []*T { return objects }} }

// Get implements cache.Lister. An object that has no namespace is found in any.
func (l *Lister[T]) Get(key string) *T {
	wantedNamespace, wanted, namespaced := strings.Cut(key, "/")
	if !namespaced {
		wanted = key
	}
	for _, object := range l.Objects() {
		if namespace, name := namesOf(object); name == wanted && (namespace == "" || namespace == wantedNamespace) {
			return object
		}
	}
	return nil
}

func namesOf(object any) (namespace, name string) {
	if whole, ok := object.(metav1.Object); ok {
		return whole.GetNamespace(), whole.GetName()
	}
	return object.(interface{ Names() (string, string) }).Names()
}

// By implements cache.Lister.
func (l *Lister[T]) By(index cache.Index[T], key string) (found []*T) {
	for _, object := range l.Objects() {
		if slices.Contains(index.Keys(object), key) {
			found = append(found, object)
		}
	}
	return found
}

// Keys implements cache.Lister.
func (l *Lister[T]) Keys(index cache.Index[T]) (keys []string) {
	for _, object := range l.Objects() {
		for _, key := range index.Keys(object) {
			keys = types.AppendNew(keys, key)
		}
	}
	return keys
}

// All implements cache.Lister.
func (l *Lister[T]) All() []*T { return slices.Clone(l.Objects()) }

// BrokenWatch implements cache.Lister.
func (l *Lister[T]) BrokenWatch() string { return "" }

// OnChange implements cache.Lister.
func (l *Lister[T]) OnChange(fn func(cache.Change[T])) { l.handlers = append(l.handlers, fn) }

// Announce calls the handlers.
func (l *Lister[T]) Announce(change cache.Change[T]) {
	for _, fn := range l.handlers {
		fn(change)
	}
}
