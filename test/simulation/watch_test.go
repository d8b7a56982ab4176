package simulation

import (
	"slices"
	"time"
)

type event[T any] struct {
	object *T
	gone   bool
}

// watch is one manager's cache of one resource. Events arrive in order, or not at all.
type watch[T any] struct {
	table[T]
	manager *manager
	source  *resource[T]
	// handle gets nil on one side for a creation or a deletion.
	handle  func(before, after *T)
	backlog []event[T]
	// stalledUntil holds events back, and dropping loses them until the next relist.
	stalledUntil time.Duration
	dropping     bool
}

// feed is a watch of any resource.
type feed interface {
	stall(length time.Duration)
	drop()
	relist()
	stop()
}

func newWatch[T any](m *manager, source *resource[T], handle func(before, after *T)) *watch[T] {
	w := &watch[T]{table: source.table, manager: m, source: source, handle: handle}
	source.watches = append(source.watches, w)
	m.feeds = append(m.feeds, w)
	return w
}

func (w *watch[T]) send(e event[T]) {
	m := w.manager
	if w.dropping {
		m.count(droppedEvent)
		return
	}
	if w.stalledUntil > m.now {
		m.count(lateEvent)
	}
	w.backlog = append(w.backlog, e)
	m.later(max(w.stalledUntil-m.now, 0)+m.between(time.Millisecond, 30*time.Millisecond), func() {
		if len(w.backlog) > 0 {
			next := w.backlog[0]
			w.backlog = w.backlog[1:]
			w.deliver(next)
		}
	})
}

func (w *watch[T]) deliver(e event[T]) {
	// The tracker breaks a tie between two times by the order of a map, which no seed fixes.
	w.manager.now += time.Microsecond
	if e.gone {
		w.set(w.name(e.object), nil)
		w.handle(e.object, nil)
	} else {
		w.handle(w.set(w.name(e.object), e.object), e.object)
	}
}

func (w *watch[T]) stall(length time.Duration) { w.stalledUntil = w.manager.now + length }
func (w *watch[T]) drop()                      { w.dropping = true }

// relist passes on only the net changes, as an informer does.
func (w *watch[T]) relist() {
	w.dropping, w.backlog = false, nil
	for _, object := range w.source.all {
		if w.get(w.name(object)) != object {
			w.deliver(event[T]{object: object})
		}
	}
	for _, object := range w.all {
		if w.source.get(w.name(object)) == nil {
			w.deliver(event[T]{object, true})
		}
	}
}

func (w *watch[T]) stop() {
	w.source.watches = slices.DeleteFunc(w.source.watches, func(other *watch[T]) bool { return other == w })
}
