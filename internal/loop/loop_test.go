package loop

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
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
