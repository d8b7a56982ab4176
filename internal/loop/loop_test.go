package loop

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/unmoor-io/unmoor/internal/telemetry"
)

// The sleeps here are on synctest's clock, which moves only when all else is blocked.

func newLoop(t *testing.T, reconcile Reconcile[string]) *Loop[string] {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return New(t.Context(), Config[string]{Workers: 2, Reconcile: reconcile, Routine: func(error) bool { return false }, Log: log})
}

func runFor(t *testing.T, l *Loop[string], term time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), term)
	defer cancel()
	l.Run(ctx)
}

func TestAKeyIsReconciledAtItsDeadlineAfterAnErrorAndNeverElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var calls []time.Duration
		l := newLoop(t, func(context.Context, string) (time.Duration, error) {
			switch calls = append(calls, time.Since(start)); len(calls) {
			case 1:
				return time.Minute, nil
			case 2:
				return 0, errors.New("failed")
			default:
				return 0, nil
			}
		})
		l.Wake("a")
		runFor(t, l, 24*time.Hour)
		if want := []time.Duration{0, time.Minute, time.Minute + firstRetry}; !slices.Equal(calls, want) {
			t.Errorf("the calls came at %v, want %v", calls, want)
		}
	})
}

func TestKeysWaitForTheNextTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := make(chan string, 10)
		l := newLoop(t, func(_ context.Context, key string) (time.Duration, error) {
			seen <- key
			return 0, nil
		})
		runFor(t, l, time.Second)
		l.Wake("a")
		l.Wake("b")
		synctest.Wait()
		if len(seen) != 0 {
			t.Fatalf("a standby reconciled %s", <-seen)
		}
		runFor(t, l, time.Second)
		if len(seen) != 2 {
			t.Errorf("the next term reconciled %d keys, want 2", len(seen))
		}
	})
}

func TestTheQueueIsMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics, finish := telemetry.NewAgentMetrics(""), make(chan error)
		log, _ := test.NewNullLogger()
		routine := errors.New("lost a race")
		l := New(telemetry.WithMetrics(t.Context(), metrics), Config[string]{
			Workers: 1, Log: log, Routine: func(err error) bool { return errors.Is(err, routine) },
			Reconcile: func(context.Context, string) (time.Duration, error) { return 0, <-finish },
		})
		// want is the errors, retries and successes so far, and then the keys being worked on and waiting.
		check := func(want ...float64) {
			t.Helper()
			synctest.Wait()
			families, err := metrics.Gatherer().Gather()
			var got []float64
			for _, family := range families {
				if name := family.GetName(); name == "unmoor_reconciles_total" || strings.HasPrefix(name, "unmoor_work_queue_") {
					for _, m := range family.GetMetric() {
						got = append(got, m.GetCounter().GetValue()+m.GetGauge().GetValue())
					}
				}
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("the metrics are %v (%v), want %v", got, err, want)
			}
		}
		for _, key := range []string{"a", "b", "c"} {
			l.Wake(key)
		}
		check(0, 0, 0)
		go l.Run(t.Context())
		check(0, 0, 0, 1, 2)
		finish <- routine
		check(0, 1, 0, 1, 1)
		finish <- errors.New("failed")
		finish <- nil
		check(1, 1, 1, 0, 0)
	})
}
