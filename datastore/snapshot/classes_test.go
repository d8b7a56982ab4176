package snapshot

import (
	"testing"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/cache/cachetest"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestAnAnnotationOutlivesItsClass(t *testing.T) {
	var existing []*Class
	classes := &cachetest.Lister[Class]{Objects: func() []*Class { return existing }}
	b := &Builder{Listers: Listers{Classes: classes, LastSettings: cachetest.Of[cluster.ConfigMap]()}}
	b.rememberClasses()
	for _, want := range []string{"node-off", ""} {
		expect := func(when string) {
			if got := b.WithClass(cluster.Volume{Class: cluster.StorageClass{Name: "gold"}}).Class.Fencing; got != want {
				t.Errorf("%s the annotation is %q, want %q", when, got, want)
			}
		}
		class := &Class{Meta: cluster.Meta{Name: "gold"}, Fencing: want}
		existing = []*Class{class}
		expect("before the handlers have seen the class")
		classes.Announce(cache.Change[Class]{New: class})
		existing = nil
		expect("before they have seen it go")
		classes.Announce(cache.Change[Class]{Old: class})
		expect("after that")
	}
}
