package datastore

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unmoor-io/unmoor/datastore/cache"
)

// streams hands each watch that a cache opens to the test.
type streams chan *watch.RaceFreeFakeWatcher

func (streams) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return nil, errors.New("the list is to be streamed")
}

func (s streams) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	w := watch.NewRaceFreeFake()
	s <- w
	return w, nil
}

func TestAStreamedList(t *testing.T) {
	pod := func(name, uid string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: k8stypes.UID(uid), ResourceVersion: "1"}}
	}
	end := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: "2",
		Annotations:     map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}}
	synctest.Test(t, func(t *testing.T) {
		set, opened := &cache.Set{}, make(streams, 1)
		pods := cache.NewPacked(set, opened, podResource, podPacking)
		go set.Run(t.Context())

		stream := <-opened
		stream.Add(pod("gone", "a"))
		stream.Add(pod("replaced", "b"))
		stream.Delete(pod("gone", "a"))
		stream.Delete(pod("replaced", "b"))
		stream.Add(pod("replaced", "c"))
		stream.Action(watch.Bookmark, end)
		synctest.Wait()
		if all := pods.All(); len(all) != 1 || all[0].UID != "c" || !set.Watching() {
			t.Fatalf("the cache has %d pods, and is watching: %t", len(all), set.Watching())
		}

		stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		stream = <-opened
		stream.Add(pod("new", "d"))
		time.Sleep(time.Minute)
		if set.Watching() {
			t.Error("the cache counts as current while it has only its old content")
		}
		stream.Action(watch.Bookmark, end)
		synctest.Wait()
		if pods.Get("shop/new") == nil || !set.Watching() {
			t.Error("the new list is not in use")
		}
	})
}
