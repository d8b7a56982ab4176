package datastore

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// A webhook that died with the node can make a dry run take half a minute, so preflights are read in the background.
const (
	// preflightRefresh is the age at which a manager reads one again, and preflightLasts that at which it stops counting.
	preflightRefresh = 10 * time.Second
	preflightLasts   = 25 * time.Second
	// preflightRetry replaces preflightRefresh after a failure.
	preflightRetry = time.Second
	// preflightTimeout outlasts the API server's own limit.
	preflightTimeout   = 40 * time.Second
	parallelPreflights = 64
)

var pendingPreflight = &cluster.Preflight{Pending: true}

// preflights holds the latest answers, by pod.
type preflights struct {
	slots *semaphore.Weighted

	mu    sync.Mutex
	byPod map[k8stypes.UID]preflightRead
}

func newPreflights() *preflights {
	return &preflights{slots: semaphore.NewWeighted(parallelPreflights), byPod: map[k8stypes.UID]preflightRead{}}
}

type preflightRead struct {
	result *cluster.Preflight
	// at is when the result came, and next when another may be asked for. next is zero while one is on its way.
	at, next time.Time
}

func (p *preflights) put(pod k8stypes.UID, result *cluster.Preflight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, last := time.Now(), p.byPod[pod]
	read := preflightRead{result, now, now.Add(preflightRefresh)}
	if !result.Answered() {
		if last.result.Answered() && now.Sub(last.at) < preflightLasts {
			read = last
		}
		read.next = now.Add(preflightRetry)
	}
	p.byPod[pod] = read
}

// claimDue returns the pods whose preflight the caller is now to read. It also forgets the answers that nobody asks for any more.
func (p *preflights) claimDue(pods []cluster.Workload) []cluster.Workload {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byPod, func(_ k8stypes.UID, read preflightRead) bool {
		return !read.next.IsZero() && time.Since(read.next) > preflightLasts
	})
	return slices.DeleteFunc(slices.Clone(pods), func(pod cluster.Workload) bool {
		last, known := p.byPod[pod.UID]
		if known && (last.next.IsZero() || time.Now().Before(last.next)) {
			return true
		}
		p.byPod[pod.UID] = preflightRead{result: last.result, at: last.at}
		return false
	})
}

// LastPreflight returns the pod's, however old, and when it was read. It is nil if there is none.
func (s *Store) LastPreflight(pod *cluster.Pod) (*cluster.Preflight, time.Time) {
	s.preflights.mu.Lock()
	defer s.preflights.mu.Unlock()
	read := s.preflights.byPod[pod.UID]
	return read.result, read.at
}

// CachedPreflight is pending unless there is a recent answer.
func (s *Store) CachedPreflight(pod *cluster.Pod) *cluster.Preflight {
	if last, at := s.LastPreflight(pod); time.Since(at) <= preflightLasts {
		return last
	}
	return pendingPreflight
}

// StartPreflights reads the preflight of each pod that has no recent one, and calls done after each.
// The channel is closed after the last of those that it has started.
func (s *Store) StartPreflights(ctx context.Context, pods []cluster.Workload, done func()) (started int, _ <-chan struct{}) {
	if pods = s.preflights.claimDue(pods); len(pods) == 0 {
		return 0, nil
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		s.ReadPreflights(ctx, s.Client, pods, preflightTimeout, done)
	}()
	return len(pods), answered
}

// ReadPreflights makes its requests through that client, and calls done after each pod's.
func (s *Store) ReadPreflights(ctx context.Context, as *Client, pods []cluster.Workload, timeout time.Duration, done func()) {
	reader := &preflightReader{Client: as, store: s}
	var reads sync.WaitGroup
	for _, pod := range pods {
		reads.Go(func() {
			defer done()
			// A read with a context that has ended fails at once.
			if s.preflights.slots.Acquire(ctx, 1) == nil {
				defer s.preflights.slots.Release(1)
			}
			s.preflights.put(pod.UID, reader.read(ctx, pod, timeout))
		})
	}
	reads.Wait()
}
