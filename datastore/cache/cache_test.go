package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unmoor-io/unmoor/types/cluster"
)

type thing struct {
	cluster.Meta
	node string
}

var byNode = IndexBy("node", func(t *thing) string { return t.node })

// server hands each watch that a cache opens to the test.
type server chan *watch.RaceFreeFakeWatcher

func (server) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return nil, errors.New("the list is to be streamed")
}

func (s server) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	w := watch.NewRaceFreeFake()
	s <- w
	return w, nil
}

func newCache() (*Cache[thing], server) {
	opened := make(server, 1)
	return New(&Set{}, opened, Resource[*corev1.Pod, thing]{
		Name: "pods", Essential: true, Example: &corev1.Pod{}, Same: SameButForVersion[thing], Indexes: []Index[thing]{byNode},
		Trim: func(pod *corev1.Pod) *thing { return &thing{MetaOf(pod), pod.Spec.NodeName} },
	}), opened
}

func pod(name, version, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}, Spec: corev1.PodSpec{NodeName: node}}
}

// settle ends with a Wait, since the race detector takes no order from a sleep.
func settle() {
	time.Sleep(time.Minute)
	synctest.Wait()
}

func endList(w *watch.RaceFreeFakeWatcher, version string) {
	end := pod("", version, "")
	end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
	w.Action(watch.Bookmark, end)
	settle()
}

func expire(w *watch.RaceFreeFakeWatcher) {
	w.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
}

func TestHandlersSeeEachChangeOnceTheCacheHasIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, opened := newCache()
		describe := func(side *thing) string {
			if side == nil {
				return "none"
			}
			return side.Name + side.ResourceVersion
		}
		var seen []string
		c.OnChange(func(change Change[thing]) {
			if c.Get(change.Either().Name) != change.New || c.awaited() != change.Initial {
				t.Errorf("the cache is out of step with %+v", change)
			}
			seen = append(seen, fmt.Sprint(describe(change.Old), " ", describe(change.New), " ", change.Initial))
		})
		go c.set.Run(t.Context())
		w := <-opened
		w.Add(pod("a", "1", ""))
		w.Add(pod("b", "1", ""))
		w.Add(pod("gone", "1", ""))
		w.Delete(pod("gone", "1", ""))
		endList(w, "1")
		w.Modify(pod("a", "2", ""))
		w.Modify(pod("a", "3", "x"))
		w.Add(pod("d", "4", ""))
		w.Delete(pod("d", "5", ""))
		expire(w)
		w = <-opened
		w.Add(pod("a", "6", "y"))
		endList(w, "7")

		want := []string{"a2 a3 false", "a3 a6 false", "b1 none false", "d5 none false", "none a1 true", "none b1 true", "none d4 false"}
		if diff := cmp.Diff(want, slices.Sorted(slices.Values(seen))); diff != "" {
			t.Error(diff)
		}
		if keys := c.Keys(byNode); !slices.Equal(keys, []string{"y"}) || len(c.By(byNode, "y")) != 1 {
			t.Errorf("the index has %v", keys)
		}
	})
}

func TestACacheIsFailingUntilItHasANewListAndThenSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, opened := newCache()
		var mended atomic.Int32
		c.set.OnMended(func() { mended.Add(1) })
		// This handler keeps the informer from storing anything further.
		busy := make(chan struct{})
		c.OnChange(func(Change[thing]) { <-busy })
		expect := func(when string, watching bool, reports int32) {
			t.Helper()
			if got := mended.Swap(0); c.set.Watching() != watching || got != reports {
				t.Errorf("%s: watching is %t, with %d reports", when, c.set.Watching(), got)
			}
		}
		go c.set.Run(t.Context())
		w := <-opened
		endList(w, "1")
		expect("after the first list", true, 0)
		w.Add(pod("old", "2", ""))
		expire(w)
		w = <-opened
		w.Add(pod("new", "3", ""))
		settle()
		expect("while a list is streamed", false, 0)
		endList(w, "3")
		expect("before that list is stored", false, 0)
		close(busy)
		settle()
		if expect("after it", true, 1); c.Get("new") == nil {
			t.Error("the new list is not in use")
		}
	})
}

func TestOnlyTheLatestWatchCanBreakACache(t *testing.T) {
	var mended atomic.Int32
	f := &feed{set: &Set{}}
	f.set.OnMended(func() { mended.Add(1) })
	start := func() (fail func()) {
		source := watch.NewFake()
		followed := f.follow(t.Context(), source, false)
		t.Cleanup(followed.Stop)
		return func() {
			source.Error(&metav1.Status{})
			<-followed.ResultChan()
		}
	}
	failEarlier, failLatest := start(), start()

	failEarlier()
	if f.failing() {
		t.Error("a watch that had been replaced broke the cache")
	}
	failLatest()
	if !f.failing() {
		t.Error("the latest watch failed unnoticed")
	}
	start()
	if f.failing() || mended.Load() != 1 {
		t.Error("a new watch did not mend the cache")
	}
}

func TestAWatchThatEndsAtOnceIsBroken(t *testing.T) {
	for lasts, want := range map[time.Duration]bool{0: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			f := &feed{set: &Set{}}
			followed := f.follow(t.Context(), watch.NewEmptyWatch(), false)
			time.Sleep(lasts)
			if followed.Stop(); f.failing() != want {
				t.Errorf("after a watch of %s, failing is %t", lasts, !want)
			}
		})
	}
}
