package simulation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/datastore"
)

// pass is one call of Reconcile.
type pass struct {
	node string
	work *work
	read reading
	next time.Duration
	err  error
	over bool
}

type passKey struct{}

// request is a call of the API server. Its goroutine waits while the world moves on.
type request struct {
	ctx  context.Context
	pass *pass
	// name orders the requests that are made at the same time.
	name string
	// real makes the same write with the real client. It is nil for a read.
	real  func(*datastore.Client) error
	serve func(*request) error

	sentAt        time.Duration
	preconditions preconditions
	answer        chan error
}

var (
	errConflict  = apierrors.NewConflict(schema.GroupResource{Resource: "object"}, "", errors.New("it has changed"))
	errNotFound  = apierrors.NewNotFound(schema.GroupResource{Resource: "object"}, "")
	errExists    = apierrors.NewAlreadyExists(schema.GroupResource{Resource: "object"}, "")
	errThrottled = apierrors.NewTooManyRequests("too many requests", 1)
)

// ask runs on the goroutines of a pass.
func (m *manager) ask(ctx context.Context, name string, real func(*datastore.Client) error, serve func(*request) error) error {
	if m.dead {
		return context.Canceled
	}
	r := &request{ctx: ctx, pass: ctx.Value(passKey{}).(*pass), name: name, real: real, serve: serve, answer: make(chan error)}
	m.mu.Lock()
	m.asked = append(m.asked, r)
	m.mu.Unlock()
	return <-r.answer
}

// resume lets a pass run until all its goroutines wait. Their requests are then sorted,
// so that only the seed, and not Go's scheduler, decides the order in which they land.
func (m *manager) resume(p *pass, start func()) {
	m.catchUp()
	start()
	synctest.Wait()
	asked := m.asked
	m.asked = nil
	slices.SortFunc(asked, func(a, b *request) int { return strings.Compare(a.name, b.name) })
	for _, r := range asked {
		m.waiting = append(m.waiting, r)
		m.later(m.latency(), func() { m.send(r) })
	}
	if p.over {
		p.work.finish(p.next, p.err)
	}
}

func (w *world) latency() time.Duration {
	if w.strikes(slowRequest, 4) {
		return w.between(0, pick(&w.clock, time.Second, time.Second, 4*time.Second, 12*time.Second))
	}
	return w.between(100*time.Microsecond, 10*time.Millisecond)
}

func (m *manager) send(r *request) {
	m.catchUp()
	var err error
	if deadline, _ := r.ctx.Deadline(); !m.wall().Before(deadline) || m.now < m.cutOffUntil {
		err = context.DeadlineExceeded
	} else if r.real != nil {
		if r.preconditions, err = m.wire.send(r.real); err != nil {
			m.count(refusedAsLate)
		}
	}
	switch r.sentAt = m.now; {
	case err != nil:
		m.reply(r, err)
	case m.strikes(throttled, 5):
		m.reply(r, errThrottled)
	case r.real != nil && m.strikes(injectedConflict, 8):
		m.reply(r, errConflict)
	case r.real != nil && m.strikes(timedOutWrite, 10):
		// The write lands all the same, perhaps after the manager has gone on.
		m.reply(r, context.DeadlineExceeded)
		m.after(m.between(0, pick(&m.clock, 10*time.Millisecond, 10*time.Second)), func() { _ = m.land(r) })
	default:
		m.after(m.latency(), func() { m.arrive(r) })
	}
}

func (m *manager) arrive(r *request) {
	m.intrude(r)
	if err := m.land(r); r.real != nil && !m.dead && m.strikes(crashAfterWrite, 6) {
		m.crash()
	} else {
		m.reply(r, err)
	}
}

func (m *manager) land(r *request) error {
	if r.real == nil {
		return r.serve(r)
	}
	m.note("manager %d: %s (read at %s)", m.slot, r.name, r.pass.read.leaseAt)
	err := r.serve(r)
	if err != nil {
		m.note("  refused: %v", err)
		m.count(lostRace)
	} else {
		m.checkWrites(r)
		m.afterWrite(r.pass.node)
	}
	return err
}

func (m *manager) reply(r *request, err error) {
	m.later(m.latency(), func() {
		if deadline, _ := r.ctx.Deadline(); m.wall().After(deadline) {
			err = context.DeadlineExceeded
		}
		m.answer(r, err)
	})
}

func (m *manager) answer(r *request, err error) {
	m.waiting = slices.DeleteFunc(m.waiting, func(other *request) bool { return other == r })
	m.resume(r.pass, func() { r.answer <- err })
}
