package cache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

const (
	reconnectInterval = time.Second
	// storePoll is how often an informer is asked whether it has stored a list.
	storePoll = 5 * time.Millisecond
)

// feed is an informer, and what it does not tell of itself: whether its objects are current.
type feed struct {
	set      *Set
	resource string
	// essential is true if no decision can be made without this cache. If another fails, only the pods that need it are blocked.
	essential bool
	informer  toolscache.Controller
	store     toolscache.Indexer

	// broken is about the watch that follows a list.
	broken atomic.Bool
	// askedLists counts the lists that were asked for, and storedList is the number of the last that is in the store, or 0.
	// A streamed list comes through a watch that is not broken, while the store still has its old content.
	askedLists, storedList atomic.Int64
	// refused is true once a plain list has failed, or a request got no answer. A streamed list may fail only for being unsupported.
	refused atomic.Bool

	mu          sync.Mutex
	latestWatch watch.Interface
}

// BrokenWatch implements Lister.
func (f *feed) BrokenWatch() string {
	if f.failing() {
		return f.resource
	}
	return ""
}

func (f *feed) failing() bool { return f.broken.Load() || f.askedLists.Load() != f.storedList.Load() }

// awaited is true until the first list is stored or refused. Nothing is decided before.
func (f *feed) awaited() bool { return f.storedList.Load() == 0 && (f.essential || !f.refused.Load()) }

func (f *feed) listWatch(list func(context.Context) (runtime.Object, error), start toolscache.WatchFuncWithContext) *toolscache.ListWatch {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			number := f.askedLists.Add(1)
			all, err := untilAnswered(ctx, f, func() (runtime.Object, error) { return list(ctx) })
			if err != nil {
				f.refused.Store(true)
				return nil, err
			}
			go f.awaitStored(ctx, number, all)
			return all, nil
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			streamsList := options.SendInitialEvents != nil
			if streamsList {
				f.askedLists.Add(1)
			}
			w, err := untilAnswered(ctx, f, func() (watch.Interface, error) {
				w, err := start(ctx, options)
				if err != nil && !streamsList {
					f.setBroken(true)
				}
				return w, err
			})
			if err != nil {
				return nil, err
			}
			return f.follow(ctx, w, streamsList), nil
		},
	}
}

// untilAnswered repeats a request while the API server cannot be reached. Left to
// client-go, the wait would grow to a minute, and the cache would lag that long afterwards.
func untilAnswered[R any](ctx context.Context, f *feed, request func() (R, error)) (R, error) {
	for {
		result, err := request()
		if status := apierrors.APIStatus(nil); err == nil || errors.As(err, &status) {
			return result, err
		}
		f.refused.Store(true)
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(reconnectInterval):
		}
	}
}

// follow reports the state of the latest watch alone. One that was given up on may still report an error, and
// on a quiet resource no later event would take that back: the watch would count as broken for good.
func (f *feed) follow(ctx context.Context, w watch.Interface, streamsList bool) watch.Interface {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latestWatch = w
	f.setBroken(false)
	number, began, anyEvent := f.askedLists.Load(), time.Now(), false
	filtered := watch.Filter(w, func(event watch.Event) (watch.Event, bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		switch anyEvent = true; {
		case streamsList && endsStreamedList(event):
			streamsList = false
			go f.awaitStored(ctx, number, event.Object)
		case !streamsList && w == f.latestWatch:
			// After an error the cache stands still until it has been listed again.
			f.setBroken(event.Type == watch.Error)
		}
		return event, true
	})
	return stoppable{filtered, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		// That is how a connection that keeps failing looks. client-go then waits for up to a minute, and lists again.
		if endedAtOnce := !anyEvent && time.Since(began) < time.Second; endedAtOnce && !streamsList && w == f.latestWatch {
			f.setBroken(true)
		}
	}}
}

func endsStreamedList(event watch.Event) bool {
	if event.Type != watch.Bookmark {
		return false
	}
	bookmark, err := meta.Accessor(event.Object)
	return err == nil && bookmark.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
}

// stoppable tells when it is stopped. It also lets a filter's goroutine end, which would wait for ever to deliver a last event.
type stoppable struct {
	watch.Interface
	stopped func()
}

func (s stoppable) Stop() {
	s.Interface.Stop()
	s.stopped()
	go func() {
		for range s.ResultChan() {
		}
	}()
}

func (f *feed) setBroken(broken bool) {
	if wasBroken := f.broken.Swap(broken); wasBroken && !broken {
		f.reportIfMended()
	}
}

// awaitStored polls, since an informer stores a list a moment after it has read it, and has no event for that.
// end is the list, or the bookmark that ends a streamed one.
func (f *feed) awaitStored(ctx context.Context, number int64, end runtime.Object) {
	version, _ := meta.NewAccessor().ResourceVersion(end)
	stored := func(context.Context) (bool, error) {
		order, err := resourceversion.CompareResourceVersion(f.store.LastStoreSyncResourceVersion(), version)
		// There is no order if the kind is not installed, and so has no version.
		reached := err != nil || order >= 0
		return reached && f.informer.HasSynced(), nil
	}
	if wait.PollUntilContextCancel(ctx, storePoll, true, stored) != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	mayHaveDecided := !f.awaited()
	if f.storedList.Store(max(f.storedList.Load(), number)); mayHaveDecided {
		f.reportIfMended()
	}
}

func (f *feed) reportIfMended() {
	if !f.failing() {
		for _, fn := range f.set.onMended {
			fn()
		}
	}
}
