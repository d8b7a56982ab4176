package kubelet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// boot is what a kubelet remembers from power on to power off.
type boot struct {
	*Node
	id string

	// registered is set once the Node exists. Like a real kubelet, this one
	// registers once per boot, and does not replace a Node that is deleted later.
	registered atomic.Bool

	// podsMu lets other goroutines read pods. Only run writes it.
	podsMu sync.Mutex
	pods   map[types.UID]*podState

	// The rest belongs to run.
	reported  []corev1.UniqueVolumeName
	postedAt  time.Time
	behind    bool
	catchUpAt time.Time
}

func (b *boot) run(ctx context.Context, stop <-chan struct{}) {
	ticker := time.NewTicker(b.fleet.config.StatusPeriod)
	defer ticker.Stop()
	for statusDue := true; ; {
		b.step(ctx, statusDue)
		select {
		case <-stop:
			return
		case <-ticker.C:
			statusDue = true
		case <-b.wake:
			statusDue = b.postedAt.IsZero()
		}
	}
}

func (b *boot) step(ctx context.Context, statusDue bool) {
	if !b.registered.Load() {
		if err := b.register(ctx); err != nil {
			b.note(err)
			return
		}
	}
	if b.behind && !b.catchUpAt.IsZero() && time.Now().After(b.catchUpAt) {
		b.behind = false
	}
	if !b.behind {
		b.syncPods(ctx)
	}
	if !statusDue {
		return
	}
	err := b.syncStatus()
	b.note(err)
	// CatchUpDelay starts once the status is posted, so that the stale status is posted however short the delay is.
	if err == nil && b.behind && b.catchUpAt.IsZero() {
		b.catchUpAt = time.Now().Add(b.fleet.config.CatchUpDelay)
	}
}

// volumeNames returns, sorted, the names of the pods' volumes that match.
func (b *boot) volumeNames(match func(*podState, volume) bool) []corev1.UniqueVolumeName {
	b.podsMu.Lock()
	defer b.podsMu.Unlock()
	names := sets.New[corev1.UniqueVolumeName]()
	for _, pod := range b.pods {
		for _, v := range pod.volumes {
			if match(pod, v) {
				names.Insert(v.name())
			}
		}
	}
	return sets.List(names)
}
