package live

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/datastore/cache"
)

// mostLists is the number beyond which one list of the whole kind is cheaper.
const mostLists = 500

// lister is a cache.Lister that notes each look-up for which it may lack objects. Its Keys are of what has been listed.
type lister[T any] struct {
	*cache.Cache[T]
	selections selections

	mu             sync.Mutex
	listed, missed sets.Set[selection]
}

// loader is a lister of any kind.
type loader interface {
	setListed(s selection)
	takeMissed(wholeKind bool) sets.Set[selection]
	load(ctx context.Context, s selection) error
	forget() error
}

// onDemand takes one of the Store's caches, and keeps its informer from running with the others.
func onDemand[T any](r *Reader, of cache.Lister[T], selections selections) *lister[T] {
	l := &lister[T]{Cache: of.(*cache.Cache[T]), selections: selections, listed: sets.New[selection](), missed: sets.New[selection]()}
	l.MoveTo(&r.large)
	r.listers = append(r.listers, l)
	return l
}

func (l *lister[T]) Get(key string) *T {
	object := l.Cache.Get(key)
	if object == nil && key != "" {
		l.need(named(key))
	}
	return object
}

// By lists the whole kind for an index that the API server cannot select by, which is slow but never wrong.
func (l *lister[T]) By(index cache.Index[T], key string) []*T {
	if selectionOf := l.selections[index.Name]; selectionOf == nil {
		l.need(selection{})
	} else if key != "" {
		l.need(selectionOf(key))
	}
	return l.Cache.By(index, key)
}

func (l *lister[T]) All() []*T {
	l.need(selection{})
	return l.Cache.All()
}

func (l *lister[T]) need(s selection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s != nothing && !s.within(l.listed) {
		l.missed.Insert(s)
	}
}

func (l *lister[T]) takeMissed(wholeKind bool) sets.Set[selection] {
	defer clear(l.missed)
	tooMany := len(l.missed) > mostLists || (wholeKind && len(l.missed) > 0)
	if tooMany || l.missed.Has(selection{}) {
		return sets.New(selection{})
	}
	return l.missed.Clone()
}

func (l *lister[T]) load(ctx context.Context, s selection) error {
	if err := l.Load(ctx, s.options()); err != nil {
		return err
	}
	l.setListed(s)
	return nil
}

func (l *lister[T]) setListed(s selection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed.Insert(s)
}

func (l *lister[T]) forget() error {
	clear(l.listed)
	return l.Clear()
}
