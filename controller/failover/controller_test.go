package failover

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestFullNodesTakeTurnsAndSmallOnesDoNot(t *testing.T) {
	for attachments, want := range map[int]int{6: workers, 110: 2, 1000: 2} {
		synctest.Test(t, func(t *testing.T) {
			started := make(chan string, workers)
			reconcile := inTurn(func(ctx context.Context, node string) (time.Duration, error) {
				started <- node
				<-ctx.Done()
				return 0, nil
			}, func(string) int { return attachments })
			for range workers {
				go func() { _, _ = reconcile(t.Context(), "node") }()
			}
			synctest.Wait()
			if len(started) != want {
				t.Errorf("with %d attachments each, %d nodes are worked on at once, want %d", attachments, len(started), want)
			}
			// The clock is the test's own.
			time.Sleep(workers * freshness)
			if len(started) != workers {
				t.Errorf("passes that hang have kept %d others from starting", workers-len(started))
			}
		})
	}
}
