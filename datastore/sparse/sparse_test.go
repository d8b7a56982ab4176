package sparse

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
)

var (
	base     = scheme.Codecs.WithoutConversion()
	podsKind = Without(&corev1.Pod{}, "spec.containers.image", "spec.volumes.secret", "spec.hostNetwork").
			OnlyWith("spec.containers.args", []byte("keep"))
)

func pod(name string, whole bool) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
		NodeName: "worker", Containers: []corev1.Container{{Name: "app", Args: []string{"--keep"}}, {Name: "proxy"}},
		Volumes: []corev1.Volume{
			{Name: "token"},
			{Name: "data", VolumeSource: corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: "filer"}}},
		},
	}}
	if whole {
		p.Spec.Containers[0].Args = []string{"--drop", "--keep"}
		// The long image makes the lengths around it shrink from two bytes to one.
		p.Spec.Containers[1].Image = string(make([]byte, 300))
		p.Spec.HostNetwork = true
		p.Spec.Volumes[0].Secret = &corev1.SecretVolumeSource{SecretName: "token"}
	}
	return p
}

// serve returns a client of a server that answers every watch with the events, and every list with the list.
func serve(t *testing.T, mediaType string, list *corev1.PodList, events []watch.Event) corev1client.PodInterface {
	t.Helper()
	info, _ := runtime.SerializerInfoForMediaType(base.SupportedMediaTypes(), mediaType)
	encoder := base.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		if !r.URL.Query().Has("watch") {
			_ = encoder.Encode(list, w)
			return
		}
		stream := restwatch.NewEncoder(streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(w), info.StreamSerializer.Serializer), encoder)
		for _, event := range events {
			_ = stream.Encode(&event)
		}
	}))
	t.Cleanup(server.Close)
	client, err := rest.RESTClientFor(&rest.Config{Host: server.URL, APIPath: "/api", ContentConfig: rest.ContentConfig{
		GroupVersion: &corev1.SchemeGroupVersion, ContentType: runtime.ContentTypeProtobuf, NegotiatedSerializer: Serializer(base, podsKind),
	}})
	if err != nil {
		t.Fatal(err)
	}
	return corev1client.New(client).Pods("")
}

func TestListsAndWatchesLackOnlyTheNamedFields(t *testing.T) {
	for mediaType, whole := range map[string]bool{runtime.ContentTypeProtobuf: false, runtime.ContentTypeJSON: true} {
		t.Run(mediaType, func(t *testing.T) {
			list := func(whole bool) *corev1.PodList {
				return &corev1.PodList{
					ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"},
					Items:    []corev1.Pod{*pod("a", whole), *pod("b", whole)},
				}
			}
			events := func(whole bool) []watch.Event {
				return []watch.Event{
					{Type: watch.Added, Object: pod("a", whole)},
					{Type: watch.Deleted, Object: pod("b", whole)},
					{Type: watch.Bookmark, Object: &corev1.Pod{
						ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}},
					}},
					{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus},
				}
			}
			pods := serve(t, mediaType, list(true), events(true))

			listed, err := pods.List(t.Context(), metav1.ListOptions{})
			if diff := cmp.Diff(list(whole), listed); err != nil || diff != "" {
				t.Errorf("the list: %v\n%s", err, diff)
			}
			w, err := pods.Watch(t.Context(), metav1.ListOptions{})
			if err != nil {
				t.Fatal(err)
			}
			defer w.Stop()
			// They are compared only at the end, when the buffers have been used again.
			var seen []watch.Event
			for event := range w.ResultChan() {
				seen = append(seen, event)
			}
			if diff := cmp.Diff(events(whole), seen); diff != "" {
				t.Errorf("the events:\n%s", diff)
			}
		})
	}
}

func TestAMessageThatIsCutShortIsReadAsKubernetesReadsIt(t *testing.T) {
	data, err := pod("a", true).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	for size := range data {
		_, got := podsKind.mask.appendKept(nil, data[:size])
		if want := new(corev1.Pod).Unmarshal(data[:size]); (got == nil) != (want == nil) {
			t.Errorf("%d bytes: the error is %v, and Kubernetes' is %v", size, got, want)
		}
	}
}

func TestAnUnknownPathIsRefused(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("the path was accepted")
		}
	}()
	Without(&corev1.Pod{}, "spec.containers.picture")
}
