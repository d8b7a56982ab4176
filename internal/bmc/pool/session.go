package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

// endpointPatience is how long an endpoint is waited for while there is another to try.
const endpointPatience = 5 * time.Second

// Session is that of a machine on a platform.
type Session struct {
	// Session is with the endpoint that has answered last. Commands go there only, since one that has failed may still take effect.
	bmc.Session
	pool      *Pool
	id        string
	endpoints []*endpoint
}

// Read tries the endpoints in turn. Those that have failed come last, and the one that failed longest ago first among them.
func (s *Session) Read(ctx context.Context) (bmc.Reading, error) {
	s.pool.mu.Lock()
	inTurn := slices.SortedStableFunc(slices.Values(s.endpoints), func(a, b *endpoint) int { return a.failed.Compare(b.failed) })
	s.pool.mu.Unlock()
	var firstErr error
	for i, e := range inTurn {
		reading, err := s.readFrom(ctx, e, i < len(inTurn)-1)
		if !bmc.IsEndpointFault(err) {
			return reading, err
		}
		if firstErr = cmp.Or(firstErr, err); ctx.Err() != nil {
			break
		}
	}
	return bmc.Reading{Power: bmc.Unknown}, firstErr
}

func (s *Session) readFrom(ctx context.Context, e *endpoint, hasNext bool) (bmc.Reading, error) {
	if hasNext {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, endpointPatience)
		defer cancel()
	}
	s.Session = e.Session(s.id)
	reading, err := s.Session.Read(ctx)
	s.pool.noteAnswer(e, err)
	return reading, err
}

// ListedOn returns the machine's entry in a recent list, if that says On. It sends no request.
func (s *Session) ListedOn() (_ bmc.Reading, found bool) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	for _, e := range s.endpoints {
		if reading := e.list[s.id]; reading.Power == bmc.On && !reading.Identity().IsZero() && time.Since(e.listedAt) < listLifetime {
			s.Session = e.Session(s.id)
			return reading, true
		}
	}
	return bmc.Reading{}, false
}

// MayCheck reports whether it is this machine's turn for a Check.
func (s *Session) MayCheck() bool { return s.endpoints[0].audits.Allow() }
