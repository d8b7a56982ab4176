package cache

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// pageSize is about 6 MB of pods.
const pageSize = 1000

// listTrimmed fills a cache where the API server cannot stream its objects one by one. client-go
// would ask for all at once and trim them afterwards, and so need gigabytes for a moment.
func (c *Cache[T]) listTrimmed(ctx context.Context, options metav1.ListOptions) (*internalversion.List, error) {
	all := &internalversion.List{}
	for options.Limit = pageSize; ; {
		page, err := c.list(ctx, options)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
			all.Items = append(all.Items, listed[T]{c.trim(object)})
			return nil
		}); err != nil {
			return nil, err
		}
		paging, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		all.ResourceVersion = paging.GetResourceVersion()
		// The token stands for the version too.
		if options.Continue, options.ResourceVersion = paging.GetContinue(), ""; options.Continue == "" {
			return all, nil
		}
	}
}

// listed carries a trimmed object through client-go, which wants a runtime.Object.
type listed[T any] struct{ trimmed *T }

func (listed[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject need not copy, since trimmed objects are never modified.
func (l listed[T]) DeepCopyObject() runtime.Object { return l }

// Load adds the objects that the options select to a cache that does not run, and tells no handler.
func (c *Cache[T]) Load(ctx context.Context, options metav1.ListOptions) error {
	list, err := c.listTrimmed(ctx, options)
	if err != nil {
		return fmt.Errorf("listing %s: %w", c.resource, err)
	}
	for _, object := range list.Items {
		if err := c.store.Add(c.trim(object)); err != nil {
			return err
		}
	}
	return nil
}

// Clear empties a cache that does not run.
func (c *Cache[T]) Clear() error { return c.store.Replace(nil, "") }
