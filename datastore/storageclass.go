package datastore

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// maxMethodText is more than any method needs, and keeps other text out of the records.
const maxMethodText = 40

type storageClass struct {
	cluster.Meta
	fencing  string
	topology *corev1.NodeSelector
}

var classResource = cache.Resource[*storagev1.StorageClass, storageClass]{
	Name:    "storageclasses",
	Example: &storagev1.StorageClass{}, Same: cache.SameButForVersion[storageClass],
	Trim: func(class *storagev1.StorageClass) *storageClass {
		return &storageClass{Meta: cache.MetaOf(class), fencing: fencingOf(class), topology: topologyOf(class)}
	},
}

func fencingOf(class *storagev1.StorageClass) string {
	return truncate(strings.TrimSpace(class.Annotations[types.FencingAnnotation]), maxMethodText)
}

func topologyOf(class *storagev1.StorageClass) *corev1.NodeSelector {
	if len(class.AllowedTopologies) == 0 {
		return nil
	}
	terms := make([]corev1.NodeSelectorTerm, len(class.AllowedTopologies))
	for i, allowed := range class.AllowedTopologies {
		for _, label := range allowed.MatchLabelExpressions {
			requirement := corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values}
			terms[i].MatchExpressions = append(terms[i].MatchExpressions, requirement)
		}
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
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

// rememberClasses must be called before any other handler is added, so that those find the memory current.
func (s *Store) rememberClasses() {
	m := &s.lastClasses
	m.fencing = map[string]string{}
	s.classes.OnChange(func(change cache.Change[storageClass]) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.fencing[change.Either().Name] = change.Either().fencing
	})
	s.lastSettings.OnChange(func(change cache.Change[cluster.ConfigMap]) { m.recall(change.New) })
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
func (s *Store) CachedLastClasses(last *cluster.ConfigMap) map[string]string {
	m := &s.lastClasses
	m.recall(last)
	m.mu.RLock()
	annotated := maps.Clone(m.fencing)
	m.mu.RUnlock()
	maps.DeleteFunc(annotated, func(_, fencing string) bool { return fencing == "" })

	unneeded := maps.Clone(annotated)
	maps.DeleteFunc(unneeded, func(name, _ string) bool { return s.classes.Get(name) != nil })
	if len(unneeded) > 0 && cache.FirstFailing(s.classes.Feed, s.volumes.Feed) == "" {
		for _, pv := range s.volumes.All() {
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

func (s *Store) onClassChange(fn func()) {
	s.classes.OnChange(func(change cache.Change[storageClass]) {
		if !change.Initial {
			fn()
		}
	})
}

// cachedClass is not known if there is no such class, and none is remembered with an annotation.
func (s *Store) cachedClass(name string) (_ cluster.StorageClass, known bool) {
	found := cluster.StorageClass{Name: name, Unknown: s.classes.Failing()}
	if class := s.classes.Get(name); class != nil {
		found.Fencing, found.Topology = class.fencing, class.topology
		return found, true
	}
	found.Fencing = s.lastClasses.get(name)
	found.Deleted = found.Fencing != "" && !found.Unknown
	return found, found.Deleted
}

// withClass adds what the volume's StorageClass says. A class that was never seen says nothing,
// since a PersistentVolume that is made by hand may name any.
func (s *Store) withClass(volume cluster.Volume) cluster.Volume {
	if volume.Class.Name != "" {
		volume.Class, _ = s.cachedClass(volume.Class.Name)
	}
	return volume
}

// cachedClassesOf takes a record that may be nil.
func (s *Store) cachedClassesOf(record *v1alpha1.NodeFailover) map[string]cluster.StorageClass {
	if record == nil {
		return nil
	}
	classes := map[string]cluster.StorageClass{}
	for _, volume := range record.Status.Volumes {
		if class, known := s.cachedClass(volume.StorageClass); known {
			classes[class.Name] = class
		}
	}
	return classes
}
