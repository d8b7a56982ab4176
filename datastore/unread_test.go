package datastore

import (
	"bytes"
	"net/netip"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/unmoor-io/unmoor/datastore/sparse"
)

// oneOf makes random objects take the branches that ask for a particular value.
func oneOf[T any](values ...T) func(*T, randfill.Continue) {
	return func(value *T, c randfill.Continue) { *value = values[c.Intn(len(values))] }
}

func fillRandomly(object any, seed int64) {
	// The sparser objects reach the later cases of a switch.
	randfill.NewWithSeed(seed).NilChance([]float64{0.05, 0.4, 0.8}[seed%3]).NumElements(1, 2).Funcs(
		oneOf("a", "b", "192.0.2.1", "CrashLoopBackOff", "Unknown", "status"),
		oneOf(resource.MustParse("1"), resource.MustParse("250m"), resource.MustParse("3Gi")),
		oneOf(corev1.ResourceCPU, corev1.ResourceMemory),
		oneOf(corev1.PodRunning, corev1.PodPending, corev1.PodFailed),
		oneOf(corev1.PodScheduled, corev1.PodReady),
		oneOf(corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever),
		oneOf(corev1.DoNotSchedule, corev1.ScheduleAnyway),
		oneOf(corev1.NodeReady, corev1.NodeDiskPressure),
		oneOf(corev1.NodeInternalIP, corev1.NodeHostName),
		oneOf(*metav1.NewFieldsV1(`{"f:nodeName":{}}`), *metav1.NewFieldsV1(`{"f:taints":{}}`)),
		// The API server admits no volume with two sources.
		func(source *corev1.VolumeSource, c randfill.Continue) {
			fields := reflect.ValueOf(source).Elem()
			chosen := fields.Field(c.Intn(fields.NumField()))
			chosen.Set(reflect.New(chosen.Type().Elem()))
			c.Fill(chosen.Interface())
		},
	).Fill(object)
}

// checkUnread fails if trimming comes to read a field that the caches do not decode.
func checkUnread[O any, P interface {
	*O
	runtime.Object
}, T any](t *testing.T, trim func(P) *T) {
	t.Helper()
	whole := scheme.Codecs.WithoutConversion()
	decode := func(from runtime.NegotiatedSerializer, data []byte) P {
		info, _ := runtime.SerializerInfoForMediaType(from.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
		object, err := runtime.Decode(from.DecoderToVersion(info.Serializer, corev1.SchemeGroupVersion), data)
		if err != nil {
			t.Fatal(err)
		}
		return object.(P)
	}
	info, _ := runtime.SerializerInfoForMediaType(whole.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	for seed := range int64(300) {
		object := P(new(O))
		fillRandomly(object, seed)
		var data bytes.Buffer
		if err := whole.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion).Encode(object, &data); err != nil {
			t.Fatal(err)
		}
		full, lean := decode(whole, data.Bytes()), decode(sparse.Serializer(whole, unreadFields...), data.Bytes())
		if diff := cmp.Diff(trim(full), trim(lean), cmpopts.EquateComparable(netip.Addr{}, netip.AddrPort{})); diff != "" {
			t.Fatalf("seed %d: trimming reads an unread field (-whole +sparse):\n%s", seed, diff)
		}
		fullMeta := any(full).(metav1.ObjectMetaAccessor).GetObjectMeta()
		leanMeta := any(lean).(metav1.ObjectMetaAccessor).GetObjectMeta()
		if diff := cmp.Diff(fullMeta, leanMeta, cmpopts.IgnoreTypes(&metav1.FieldsV1{})); diff != "" {
			t.Fatalf("seed %d: the metadata is not whole:\n%s", seed, diff)
		}
	}
}

func TestTrimmingReadsNoUnreadField(t *testing.T) {
	t.Run("pods", func(t *testing.T) { checkUnread(t, podResource.Trim) })
	t.Run("nodes", func(t *testing.T) { checkUnread(t, nodeResource.Trim) })
}
