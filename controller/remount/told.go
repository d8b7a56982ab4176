package remount

import (
	"sync"

	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
)

// news is a verdict on one object.
type news struct {
	uid     k8stypes.UID
	verdict types.Verdict
}

// told holds what was last said about each name, so that it is said once for each change.
type told[K comparable] struct {
	mu   sync.Mutex
	last map[K]news
}

func (t *told[K]) has(name K, n news) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last[name] == n
}

// add reports whether n is new.
func (t *told[K]) add(name K, n news) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last == nil {
		t.last = map[K]news{}
	}
	before := t.last[name]
	t.last[name] = n
	return before != n
}

func (t *told[K]) forget(name K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.last, name)
}

func (t *told[K]) each(fn func(K)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name := range t.last {
		fn(name)
	}
}
