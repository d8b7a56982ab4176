package bmc_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

func TestNoReadIsAnsweredFromARequestThatBeganBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var requests [][]string
		// Each machine's value is when the request for it began.
		batcher := bmc.Batcher[time.Time]{Fetch: func(ctx context.Context, ids []string) (map[string]time.Time, error) {
			mu.Lock()
			requests = append(requests, ids)
			mu.Unlock()
			began := time.Now()
			time.Sleep(time.Second)
			return map[string]time.Time{"a": began, "b": began}, ctx.Err()
		}}
		var reads sync.WaitGroup
		read := func(id string, exists bool) {
			reads.Go(func() {
				asked := time.Now()
				if began, found, err := batcher.Get(t.Context(), id); err != nil || found != exists || found && began.Before(asked) {
					t.Errorf("%s, asked at %v: got %v, %t, %v", id, asked, began, found, err)
				}
			})
		}
		read("a", true)
		time.Sleep(time.Millisecond)
		// The first of the next batch gives up, which must not end it for the rest.
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _, err := batcher.Get(impatient, "b")
		wantFailure(t, err, bmc.Unreachable, "in time")
		read("missing", false)
		read("a", true)
		read("b", true)
		reads.Wait()
		if diff := cmp.Diff([][]string{{"a"}, {"a", "b", "missing"}}, requests); diff != "" {
			t.Errorf("the requests (-want +got):\n%s", diff)
		}
	})
}
