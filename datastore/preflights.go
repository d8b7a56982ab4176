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

// A webhook that died with the node can make a dry run take half a minute, so no decision waits for a preflight.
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

// claimDue returns the pods whose preflight the caller is now to read.
func (p *preflights) claimDue(pods []cluster.Workload) []cluster.Workload {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(pods), func(pod cluster.Workload) bool {
		last, known := p.byPod[pod.UID]
		if known && (last.next.IsZero() || time.Now().Before(last.next)) {
			return true
		}
		p.byPod[pod.UID] = preflightRead{result: last.result, at: last.at}
		return false
	})
}

func (p *preflights) forgetOld() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byPod, func(_ k8stypes.UID, read preflightRead) bool {
		return !read.next.IsZero() && time.Since(read.next) > preflightLasts
	})
}

// cachedPreflight gives a command all that it has read, however old.
func (s *Store) cachedPreflight(pod *cluster.Pod) *cluster.Preflight {
	s.preflights.mu.Lock()
	defer s.preflights.mu.Unlock()
	read := s.preflights.byPod[pod.UID]
	if s.command == nil && time.Since(read.at) > preflightLasts {
		return pendingPreflight
	}
	return read.result
}

// StartPreflights returns at once. It reads the preflight of each pod that has no recent one, and then calls done.
func (s *Store) StartPreflights(ctx context.Context, pods []cluster.Workload, done func()) {
	if pods = s.preflights.claimDue(pods); len(pods) == 0 {
		return
	}
	s.preflights.forgetOld()
	reader := s.newPreflightReader(s.Client)
	for _, pod := range pods {
		go func() {
			defer done()
			// A read with a context that has ended fails at once.
			if s.preflights.slots.Acquire(ctx, 1) == nil {
				defer s.preflights.slots.Release(1)
			}
			s.preflights.put(pod.UID, reader.read(ctx, pod, preflightTimeout))
		}()
	}
}
