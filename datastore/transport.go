package datastore

import (
	"context"
	"errors"
	"net/http"
	"time"
)

var errNotFresh = errors.New("the read that this write rests on is too old")

type startByKey struct{}

// StartBy keeps requests made with the context from being sent after the deadline, however
// long they waited for their turn. One that was sent in time may take longer: a webhook
// that died with the node can make every write to a pod wait ten seconds.
func StartBy(ctx context.Context, deadline time.Time) context.Context {
	return context.WithValue(ctx, startByKey{}, deadline)
}

// transport refuses a request that is late, and learns the API server's time from each response.
type transport struct {
	next  http.RoundTripper
	clock *serverClock
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	if deadline := StartDeadline(request.Context()); !deadline.IsZero() && sent.After(deadline) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errNotFresh
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		t.clock.adjust(sent, time.Now(), date)
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport below, to cancel requests and close connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// StartDeadline returns the deadline that StartBy has set, or the zero time.
func StartDeadline(ctx context.Context) time.Time {
	deadline, _ := ctx.Value(startByKey{}).(time.Time)
	return deadline
}
