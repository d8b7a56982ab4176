package datastore

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

type classStreams struct{ streams }

func (classStreams) List(context.Context, metav1.ListOptions) (*storagev1.StorageClassList, error) {
	return nil, errors.New("the list is to be streamed")
}

func TestAnAnnotationOutlivesItsClass(t *testing.T) {
	class := func(annotation string) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
			Name: "gold", ResourceVersion: "1", Annotations: map[string]string{types.FencingAnnotation: annotation},
		}}
	}
	end := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: "2", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}}
	synctest.Test(t, func(t *testing.T) {
		s, opened := &Store{Set: &cache.Set{}}, classStreams{make(streams, 1)}
		s.classes = cache.New(s.Set, opened, classResource)
		s.lastSettings = cache.New(&cache.Set{}, opened, configMapResource(types.LastSettingsConfigMap))
		want := "node-off"
		expect := func(when string) {
			if got := s.withClass(cluster.Volume{Class: cluster.StorageClass{Name: "gold"}}).Class.Fencing; got != want {
				t.Errorf("%s the annotation is %q, want %q", when, got, want)
			}
		}
		// This is the first handler, so it sees what a decision could see before the others have run.
		s.classes.OnChange(func(cache.Change[storageClass]) { expect("in mid-event") })
		s.rememberClasses()
		go s.Run(t.Context())

		stream := <-opened.streams
		stream.Add(class(want))
		stream.Action(watch.Bookmark, end)
		stream.Delete(class(want))
		time.Sleep(time.Hour)
		expect("after an hour")

		want = ""
		stream.Add(class(want))
		stream.Delete(class(want))
		synctest.Wait()
		expect("after a class with none")
	})
}
