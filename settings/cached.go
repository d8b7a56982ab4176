package settings

import (
	"sync"
	"sync/atomic"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// Source is the part of the datastore that holds the stored settings.
type Source interface {
	CachedSettings() cluster.StoredSettings
	OnSettingsChange(func())
}

// Cached holds what Load makes of a Source, for loops that ask too often to load it each time.
type Cached struct{ current atomic.Pointer[Settings] }

// Watch follows a source that has not been started. It calls changed, one call at a time, when Current already has the new settings.
func Watch(source Source, changed func(before, after *Settings)) *Cached {
	c := &Cached{}
	c.current.Store(new(Load(source.CachedSettings())))
	// Several caches report changes, and an older reading must not be the last to be stored.
	var loading sync.Mutex
	source.OnSettingsChange(func() {
		loading.Lock()
		defer loading.Unlock()
		after := new(Load(source.CachedSettings()))
		changed(c.current.Swap(after), after)
	})
	return c
}

// Current returns another pointer after each change. What it points to must not be changed.
func (c *Cached) Current() *Settings { return c.current.Load() }

// Get returns a copy of Current.
func (c *Cached) Get() Settings { return *c.Current() }
