package settings

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// source gives each reading a longer namespace than the one before.
type source struct {
	readings atomic.Int32
	changed  func()
}

func (s *source) CachedSettings() cluster.StoredSettings {
	return cluster.StoredSettings{Namespace: string(make([]byte, s.readings.Add(1)))}
}

func (s *source) OnSettingsChange(fn func()) { s.changed = fn }

func TestAnOlderReadingNeverReplacesANewerOne(t *testing.T) {
	s := &source{}
	var cached *Cached
	cached = Watch(s, func(before, after *Settings) {
		if len(after.Namespace) != len(before.Namespace)+1 || cached.Current() != after {
			t.Errorf("reading %d follows %d, and %d is current", len(after.Namespace), len(before.Namespace), len(cached.Get().Namespace))
		}
	})
	var caches sync.WaitGroup
	for range 4 {
		caches.Go(func() {
			for range 500 {
				s.changed()
			}
		})
	}
	caches.Wait()
	if got, want := len(cached.Get().Namespace), int(s.readings.Load()); got != want {
		t.Errorf("reading %d is current, want %d", got, want)
	}
}
