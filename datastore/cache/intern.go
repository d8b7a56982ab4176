package cache

import (
	"hash/maphash"
	"reflect"
	"sync/atomic"
)

// Interner lets the cached objects share one copy of a value that many of them have. A newer
// value pushes an older one out of its slot, so it needs no lock and never grows. The standard
// library's unique would forget each value at the next collection, unless every object kept a handle.
type Interner[T any] [1 << 15]atomic.Pointer[T]

var (
	internSeed  = maphash.MakeSeed()
	sharedWords Interner[string]
)

// Of returns the shared copy of the value. Values that have the same key are likely to be equal.
func (in *Interner[T]) Of(key string, value *T) *T {
	slot := &in[maphash.String(internSeed, key)%uint64(len(in))]
	if known := slot.Load(); reflect.DeepEqual(known, value) {
		return known
	}
	slot.Store(value)
	return value
}

// Intern returns the shared copy of a string.
func Intern[S ~string](word S) S { return S(*sharedWords.Of(string(word), new(string(word)))) }
