package datastore

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

type edits[O any] map[string]func(O)

// checkFilter sends each edit through a resource's own event handler.
func checkFilter[O interface {
	runtime.Object
	metav1.Object
}, T any](t *testing.T, r cache.Resource[O, T], base O, relevant, irrelevant edits[O]) {
	t.Helper()
	for want, all := range map[bool]edits[O]{true: relevant, false: irrelevant} {
		for name, edit := range all {
			after := base.DeepCopyObject().(O)
			after.SetResourceVersion("2")
			edit(after)
			passed := false
			cache.Handler(r.Same, func(cache.Change[T]) { passed = true }).OnUpdate(r.Trim(base.DeepCopyObject().(O)), r.Trim(after))
			if passed != want {
				t.Errorf("%s: passed the filter: %t, want %t", name, passed, want)
			}
		}
	}
}

func TestThePodFilter(t *testing.T) {
	type pod = *corev1.Pod
	running := corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
	resource := podResource
	resource.Same = func(a, b *cluster.Pod) bool {
		return podResource.Same(a, b) || !snapshot.AltersSnapshots(cache.Change[cluster.Pod]{Old: a, New: b})
	}
	base := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{running}}}
	now := metav1.Now()
	checkFilter(t, resource, base, edits[pod]{
		"only deletionTimestamp": func(p pod) { p.DeletionTimestamp = &now },
		"UID":                    func(p pod) { p.UID = "new" },
		"node":                   func(p pod) { p.Spec.NodeName = "a" },
		"phase":                  func(p pod) { p.Status.Phase = corev1.PodFailed },
		"controller":             func(p pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Controller: new(true)}} },
		"our annotation":         func(p pod) { p.Annotations = map[string]string{types.AllowDeletionAnnotation: "no"} },
		"Longhorn's annotation":  func(p pod) { p.Annotations = map[string]string{"longhorn.io/allow-deletion": "true"} },
	}, edits[pod]{
		"only the version": func(pod) {},
		"label":            func(p pod) { p.Labels = map[string]string{"a": "b"} },
		"other annotation": func(p pod) { p.Annotations = map[string]string{"a": "b"} },
		"other owner":      func(p pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: "Job"}} },
		"readiness":        func(p pod) { p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady}} },
		"restart":          func(p pod) { p.Status.ContainerStatuses[0].RestartCount++ },
	})

	base.DeletionTimestamp, base.DeletionGracePeriodSeconds = &now, new(int64(30))
	checkFilter(t, resource, base, edits[pod]{
		"a shorter grace":    func(p pod) { p.DeletionGracePeriodSeconds = new(int64(0)) },
		"finalizer":          func(p pod) { p.Finalizers = []string{"a"} },
		"containers stopped": func(p pod) { p.Status.ContainerStatuses = nil },
	}, nil)
}

func TestTheNodeFilter(t *testing.T) {
	type node = *corev1.Node
	base := &corev1.Node{Status: corev1.NodeStatus{
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}, {Type: corev1.NodeDiskPressure}},
		VolumesAttached: []corev1.AttachedVolume{{Name: "a"}, {Name: "b"}},
	}}
	checkFilter(t, nodeResource, base, edits[node]{
		"Ready":           func(n node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown },
		"a status report": func(n node) { n.Status.Conditions[0].LastHeartbeatTime = metav1.Now() },
		"taint":           func(n node) { n.Spec.Taints = []corev1.Taint{{Key: types.OutOfServiceTaint}} },
		"maintenance":     func(n node) { n.Annotations = map[string]string{types.MaintenanceAnnotation: ""} },
		"kured": func(n node) {
			n.Annotations, n.Spec.Unschedulable = map[string]string{types.KuredAnnotation: "2026-01-01T00:00:00Z"}, true
		},
		"label":           func(n node) { n.Labels = map[string]string{"a": "b"} },
		"boot ID":         func(n node) { n.Status.NodeInfo.BootID = "new" },
		"volumesInUse":    func(n node) { n.Status.VolumesInUse = []corev1.UniqueVolumeName{"a"} },
		"volumesAttached": func(n node) { n.Status.VolumesAttached = nil },
	}, edits[node]{
		"kured awaits its turn": func(n node) { n.Annotations = map[string]string{types.KuredAnnotation: "2026-01-01T00:00:00Z"} },
		"maintenance off":       func(n node) { n.Annotations = map[string]string{types.MaintenanceAnnotation: "false"} },
		"images":                func(n node) { n.Status.Images = []corev1.ContainerImage{{SizeBytes: 1}} },
		"another condition":     func(n node) { n.Status.Conditions[1].Status = corev1.ConditionTrue },
		"order of volumes":      func(n node) { n.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "b"}, {Name: "a"}} },
	})
}

func TestTheAttachmentFilter(t *testing.T) {
	type attachment = *storagev1.VolumeAttachment
	original := &storagev1.VolumeAttachment{Spec: storagev1.VolumeAttachmentSpec{Attacher: "a.csi_x.io."}}
	checkFilter(t, attachmentResource, original, edits[attachment]{
		"deletionTimestamp":    func(a attachment) { a.DeletionTimestamp = new(metav1.Now()) },
		"attached":             func(a attachment) { a.Status.Attached = true },
		"attacher's finalizer": func(a attachment) { a.Finalizers = []string{"external-attacher/a-csi-x-io-X"} },
		"our finalizer":        func(a attachment) { a.Finalizers = []string{types.HoldFinalizer} },
		"detach error":         func(a attachment) { a.Status.DetachError = &storagev1.VolumeError{Message: "no"} },
	}, edits[attachment]{
		"another driver's finalizer": func(a attachment) { a.Finalizers = []string{"external-attacher/other"} },
		"attachment metadata":        func(a attachment) { a.Status.AttachmentMetadata = map[string]string{"a": "b"} },
	})
}

func TestATombstoneIsADeletion(t *testing.T) {
	pod := &cluster.Pod{Node: "a"}
	var got cache.Change[cluster.Pod]
	cache.Handler(podResource.Same, func(c cache.Change[cluster.Pod]) { got = c }).OnDelete(toolscache.DeletedFinalStateUnknown{Obj: pod})
	if got.Old != pod || got.New != nil {
		t.Errorf("the change is %+v", got)
	}
}
