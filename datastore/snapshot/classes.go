package snapshot

import (
	"cmp"
	"encoding/json"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Class is a trimmed StorageClass.
type Class struct {
	cluster.Meta
	Fencing  string
	Topology *corev1.NodeSelector
}

// lastClassesKey in types.LastSettingsConfigMap holds the annotations of StorageClasses by name, as JSON. No Setting has this name.
const lastClassesKey = "storage-classes"

// classMemory holds the last annotation of each StorageClass, so that deleting one never allows more. It learns
// of a class while that exists, since a deletion reaches the cache before its handlers, and may reach no manager at all.
type classMemory struct {
	mu sync.RWMutex
	// fencing has an empty text for a class with no annotation, which a ConfigMap that lags must not fill in.
	fencing map[string]string
}

func (b *Builder) rememberClasses() {
	m := &b.lastClasses
	m.fencing = map[string]string{}
	b.Classes.OnChange(func(change cache.Change[Class]) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.fencing[change.Either().Name] = change.Either().Fencing
	})
	b.LastSettings.OnChange(func(change cache.Change[cluster.ConfigMap]) { m.recall(change.New) })
}

// recall adds the classes that only an earlier manager has seen. last may be nil.
func (m *classMemory) recall(last *cluster.ConfigMap) {
	var stored map[string]string
	if last == nil || json.Unmarshal([]byte(last.Data[lastClassesKey]), &stored) != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, fencing := range stored {
		if _, seen := m.fencing[name]; !seen {
			m.fencing[name] = fencing
		}
	}
}

func (m *classMemory) get(name string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.fencing[name]
}

// CachedLastClasses returns what the next version of types.LastSettingsConfigMap is to say of StorageClasses. last is its
// present version, or nil. A class is left out once it is deleted and no PersistentVolume names it.
func (b *Builder) CachedLastClasses(last *cluster.ConfigMap) map[string]string {
	m := &b.lastClasses
	m.recall(last)
	m.mu.RLock()
	annotated := maps.Clone(m.fencing)
	m.mu.RUnlock()
	maps.DeleteFunc(annotated, func(_, fencing string) bool { return fencing == "" })

	unneeded := maps.Clone(annotated)
	maps.DeleteFunc(unneeded, func(name, _ string) bool { return b.Classes.Get(name) != nil })
	if len(unneeded) > 0 && cmp.Or(b.Classes.BrokenWatch(), b.Volumes.BrokenWatch()) == "" {
		for _, pv := range b.Volumes.All() {
			delete(unneeded, pv.Volume.Class.Name)
		}
		for name := range unneeded {
			delete(annotated, name)
		}
	}
	if len(annotated) == 0 {
		return nil
	}
	text, _ := json.Marshal(annotated) // A map of strings always encodes.
	return map[string]string{lastClassesKey: string(text)}
}

// OnClassChange calls fn when a StorageClass changes.
func (b *Builder) OnClassChange(fn func()) {
	b.Classes.OnChange(func(change cache.Change[Class]) {
		if !change.Initial {
			fn()
		}
	})
}

// cachedClass is not known if there is no such class, and none is remembered with an annotation.
func (b *Builder) cachedClass(name string) (_ cluster.StorageClass, known bool) {
	found := cluster.StorageClass{Name: name, Unknown: b.Classes.BrokenWatch() != ""}
	if class := b.Classes.Get(name); class != nil {
		found.Fencing, found.Topology = class.Fencing, class.Topology
		return found, true
	}
	found.Fencing = b.lastClasses.get(name)
	found.Deleted = found.Fencing != "" && !found.Unknown
	return found, found.Deleted
}

// WithClass adds what the volume's StorageClass says. A class that was never seen says nothing,
// since a PersistentVolume that is made by hand may name any.
func (b *Builder) WithClass(volume cluster.Volume) cluster.Volume {
	if volume.Class.Name != "" {
		volume.Class, _ = b.cachedClass(volume.Class.Name)
	}
	return volume
}

// cachedClassesOf takes a record that may be nil.
func (b *Builder) cachedClassesOf(record *v1alpha1.NodeFailover) map[string]cluster.StorageClass {
	if record == nil {
		return nil
	}
	classes := map[string]cluster.StorageClass{}
	for _, volume := range record.Status.Volumes {
		if class, known := b.cachedClass(volume.StorageClass); known {
			classes[class.Name] = class
		}
	}
	return classes
}
