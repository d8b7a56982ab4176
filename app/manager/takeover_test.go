package manager

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// lease stands for the API server's copy, which takes only a write to its latest version.
type lease struct {
	mu      sync.Mutex
	record  resourcelock.LeaderElectionRecord
	version int
}

// candidate is one manager's view of it.
type candidate struct {
	resourcelock.Interface
	*lease
	name    string
	read    int
	latency atomic.Int64
	cutOff  atomic.Bool
	leading atomic.Bool
	terms   atomic.Int32
}

func (c *candidate) request(ctx context.Context, do func() error) error {
	select {
	case <-time.After(time.Duration(c.latency.Load())):
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.cutOff.Load() {
		return errors.New("no answer")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return do()
}

func (c *candidate) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, err error) {
	err = c.request(ctx, func() (err error) {
		record, c.read = new(c.record), c.version
		raw, err = json.Marshal(record)
		return err
	})
	return record, raw, err
}

func (c *candidate) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return c.request(ctx, func() error {
		if c.read != c.version {
			return errors.New("conflict")
		}
		c.version++
		c.record, c.read = record, c.version
		return nil
	})
}

func (c *candidate) Identity() string { return c.name }
func (c *candidate) Describe() string { return "the Lease" }
func (*candidate) RecordEvent(string) {}

// run stands for election until the test ends.
func (c *candidate) run(t *testing.T, holderIsDown func(string) bool) *candidate {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			if err := lead(t.Context(), &takeoverLock{Interface: c, holderIsDown: holderIsDown}, func(term context.Context) {
				c.terms.Add(1)
				c.leading.Store(true)
				<-term.Done()
				c.leading.Store(false)
			}); err != nil {
				t.Error(err)
				return
			}
		}
	})
	time.Sleep(3 * time.Second)
	return c
}

// The times in these tests are synctest's, so no real clock has a say.
func TestWhenAStandbyTakesOver(t *testing.T) {
	const never = time.Hour
	// A standby reads the last renewal at its next poll, and looks at a silent Lease every closeWatch.
	const noticing = 2200*time.Millisecond + closeWatch
	for name, test := range map[string]struct {
		downAfter, notBefore, by time.Duration
	}{
		"the node is found down late":  {8 * time.Second, 8 * time.Second, 8*time.Second + closeWatch},
		"the node is known to be down": {0, abandonedAfter - retryPeriod, abandonedAfter + noticing},
		"only the leader has died":     {never, LeaseDuration - retryPeriod, LeaseDuration + noticing},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var down atomic.Bool
				shared, isDown := &lease{}, func(holder string) bool { return holder == "first" && down.Load() }
				first := (&candidate{lease: shared, name: "first"}).run(t, isDown)
				second := (&candidate{lease: shared, name: "second"}).run(t, isDown)

				first.cutOff.Store(true)
				defer time.AfterFunc(test.downAfter, func() { down.Store(true) }).Stop()
				time.Sleep(test.notBefore - time.Millisecond)
				if second.leading.Load() {
					t.Error("the standby took over early")
				}
				time.Sleep(test.by - test.notBefore + 2*time.Millisecond)
				if !second.leading.Load() {
					t.Error("the standby has not taken over")
				}
			})
		})
	}
}

func TestALeaderThatRenewsKeepsTheLead(t *testing.T) {
	for name, test := range map[string]struct {
		latency time.Duration
		down    bool
	}{
		"the API server is slow":       {latency: 6 * time.Second},
		"its node is taken to be down": {latency: time.Second, down: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				shared, isDown := &lease{}, func(string) bool { return test.down }
				first := (&candidate{lease: shared, name: "first"}).run(t, isDown)
				second := (&candidate{lease: shared, name: "second"}).run(t, isDown)

				first.latency.Store(int64(test.latency))
				time.Sleep(10 * time.Minute)
				if !first.leading.Load() || first.terms.Load() != 1 || second.terms.Load() != 0 {
					t.Errorf("the leader had %d terms, and the standby %d", first.terms.Load(), second.terms.Load())
				}
			})
		})
	}
}

func TestAnIdentityNamesItsHost(t *testing.T) {
	for identity, want := range map[string]string{
		"unmoor-7f9_x4k2b8zq":       "unmoor-7f9",
		"cleanup_worker-1_x4k2b8zq": "cleanup_worker-1",
		"foreign":                   "",
	} {
		if got := hostOf(identity); got != want {
			t.Errorf("the host of %s is %q, want %q", identity, got, want)
		}
	}
}

func TestOnlyItsHolderGivesTheLeaseUp(t *testing.T) {
	for holder, want := range map[string]string{"first": "", "second": "second"} {
		shared := &lease{record: resourcelock.LeaderElectionRecord{HolderIdentity: holder}}
		lock := &takeoverLock{Interface: &candidate{lease: shared, name: "first"}}
		if _, _, err := lock.Get(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := lock.Update(t.Context(), resourcelock.LeaderElectionRecord{}); shared.record.HolderIdentity != want {
			t.Errorf("the Lease of %s now has the holder %q: %v", holder, shared.record.HolderIdentity, err)
		}
	}
}
