package cache

import (
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestOnlyTheLatestWatchCanBreakACache(t *testing.T) {
	var broken atomic.Bool
	follow := follower(broken.Store)
	start := func() (fail func()) {
		source := watch.NewFake()
		followed := follow(source)
		t.Cleanup(followed.Stop)
		return func() {
			source.Error(&metav1.Status{})
			<-followed.ResultChan()
		}
	}
	failEarlier, failLatest := start(), start()

	failEarlier()
	if broken.Load() {
		t.Error("a watch that had been replaced broke the cache")
	}
	failLatest()
	if !broken.Load() {
		t.Error("the latest watch failed unnoticed")
	}
	start()
	if broken.Load() {
		t.Error("a new watch did not mend the cache")
	}
}
