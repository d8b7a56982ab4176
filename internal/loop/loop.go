// Package loop is the work loop that every controller runs on.
package loop

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/util/workqueue"

	"github.com/unmoor-io/unmoor/internal/telemetry"
)

// Reconcile works on one key, and returns how long until time alone could give it more
// to do, or 0 for never. No two calls for one key overlap.
type Reconcile[K comparable] func(ctx context.Context, key K) (time.Duration, error)

// Config describes a loop.
type Config[K comparable] struct {
	Name      string
	Workers   int
	Reconcile Reconcile[K]
	// Routine tells the errors that a retry is expected to end, which are logged quietly.
	Routine func(error) bool
	Log     logrus.FieldLogger
}

// Retries start fast, since most follow a lost race, and never get so slow that they add
// much to an outage.
const (
	firstRetry   = 10 * time.Millisecond
	slowestRetry = 5 * time.Second
	// routineRetries is how often a routine error may repeat before it is worth a warning.
	routineRetries = 8
)

// Loop collects keys from its creation on, and works on them while Run is active. A
// standby therefore starts with everything that it has seen happen.
type Loop[K comparable] struct {
	Config[K]
	queue workqueue.TypedRateLimitingInterface[K]
	ready chan K
	// offered is 1 while a key has left the queue and no worker has taken it.
	offered atomic.Int32
	metrics *telemetry.LoopMetrics
}

// New returns a loop that lasts until the context ends, and reports to the context's metrics.
func New[K comparable](ctx context.Context, config Config[K]) *Loop[K] {
	l := &Loop[K]{Config: config, ready: make(chan K), queue: workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, slowestRetry),
		workqueue.TypedRateLimitingQueueConfig[K]{Name: config.Name},
	)}
	l.metrics = telemetry.MetricsFrom(ctx).Loop(config.Name, func() int { return l.queue.Len() + int(l.offered.Load()) })
	context.AfterFunc(ctx, l.queue.ShutDown)
	go l.dispatch(ctx)
	return l
}

// dispatch exists because a wait on the queue can be ended only by shutting it down for good.
func (l *Loop[K]) dispatch(ctx context.Context) {
	for {
		key, shutDown := l.queue.Get()
		if shutDown {
			return
		}
		l.offered.Store(1)
		select {
		case l.ready <- key:
			l.offered.Store(0)
		case <-ctx.Done():
			return
		}
	}
}

// Wake asks for the key to be reconciled.
func (l *Loop[K]) Wake(key K) { l.queue.Add(key) }

// Run works until the context ends and the calls in progress have returned. It may be run again.
func (l *Loop[K]) Run(ctx context.Context) {
	l.metrics.Run(ctx)
	var workers sync.WaitGroup
	for range l.Workers {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case key := <-l.ready:
					l.work(ctx, key)
				case <-ctx.Done():
				}
			}
		})
	}
	workers.Wait()
}

func (l *Loop[K]) work(ctx context.Context, key K) {
	defer l.queue.Done(key)
	end := l.metrics.Begin()
	next, err := l.Reconcile(ctx, key)
	if next > 0 {
		l.queue.AddAfter(key, next)
	}
	if err == nil {
		end(telemetry.ReconcileSucceeded)
		l.queue.Forget(key)
		return
	}
	entry := l.Log.WithFields(logrus.Fields{"loop": l.Name, "key": key}).WithError(err)
	if ctx.Err() != nil || l.isRoutineRetry(key, err) {
		end(telemetry.ReconcileRetried)
		entry.Debug("Trying again")
	} else {
		end(telemetry.ReconcileFailed)
		entry.Warn("Trying again")
	}
	l.queue.AddRateLimited(key)
}

func (l *Loop[K]) isRoutineRetry(key K, err error) bool {
	return l.Routine(err) && l.queue.NumRequeues(key) < routineRetries
}
