package datastore

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func minute(n int) time.Time { return time.Date(2030, time.March, 1, 12, n, 0, 0, time.UTC) }

func runningPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(minute(0)), ManagedFields: []metav1.ManagedFieldsEntry{
			{Subresource: "status", Time: new(metav1.NewTime(minute(2)))}, {Time: new(metav1.NewTime(minute(3)))},
		}},
		Spec: corev1.PodSpec{Volumes: []corev1.Volume{
			{Name: "data", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}},
		}},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodScheduled, LastTransitionTime: metav1.NewTime(minute(1))}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		},
	}
}

func TestARunIsDatedByTheAPIServer(t *testing.T) {
	type pod = *corev1.Pod
	waiting := func(why string) func(pod) {
		return func(p pod) {
			p.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: why}}
		}
	}
	ended := func(why string) func(pod) {
		return func(p pod) {
			p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: why}}
		}
	}
	scheduled := func(n int) func(pod) {
		return func(p pod) { p.Status.Conditions[0].LastTransitionTime.Time = minute(n) }
	}
	usual, fromCreation := &cluster.Run{Started: minute(1), Reported: minute(2)}, &cluster.Run{Started: minute(0), Reported: minute(2)}
	for name, c := range map[string]struct {
		edit func(pod)
		want *cluster.Run
	}{
		"running":                 {func(pod) {}, usual},
		"just crashed":            {ended("Error"), usual},
		"backing off":             {waiting("CrashLoopBackOff"), usual},
		"a node's fast clock":     {scheduled(50), fromCreation},
		"a node's slow clock":     {scheduled(-50), fromCreation},
		"starting":                {func(p pod) { p.Status.Phase = corev1.PodPending }, nil},
		"terminating":             {func(p pod) { p.DeletionTimestamp = new(metav1.Now()) }, nil},
		"ended by a reboot":       {ended("Unknown"), nil},
		"mounting after a reboot": {waiting("ContainerCreating"), nil},
		"no claim":                {func(p pod) { p.Spec.Volumes = nil }, nil},
	} {
		p := runningPod()
		c.edit(p)
		if diff := cmp.Diff(c.want, TrimPod(p).Run); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAClaimIsMountedOnlyIfAContainerUsesIt(t *testing.T) {
	mount := []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "data"}}}}
	for name, c := range map[string]struct {
		containers, init []corev1.Container
		want             bool
	}{
		"a mount":           {mount, nil, true},
		"an init container": {nil, mount, true},
		"a device":          {[]corev1.Container{{VolumeDevices: []corev1.VolumeDevice{{Name: "data"}}}}, nil, true},
		"another volume":    {[]corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "logs"}}}}, nil, false},
	} {
		p := runningPod()
		p.Spec.Containers, p.Spec.InitContainers = c.containers, c.init
		if got := TrimPod(p).Claims[0].Mounted; got != c.want {
			t.Errorf("%s: mounted is %t", name, got)
		}
	}
}

func TestARequestIsDatedByTheFirstOfItsWriters(t *testing.T) {
	wrote := func(key string, n int) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{
			Time:     new(metav1.NewTime(minute(n))),
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + key + `":{}}}}`),
		}
	}
	for receipt, want := range map[string]cluster.RemountReceipt{
		`{"times":["2030-03-01T12:09:00Z"],"pods":["a"]}`: {Times: []time.Time{minute(9)}, Pods: []k8stypes.UID{"a"}},
		`{"pods":["a"],"times":["soon"]}`:                 {},
		"":                                                {},
	} {
		got := remountRequestOf(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
			Annotations: map[string]string{types.RemountRequestedAnnotation: "text", types.RemountAcceptedAnnotation: receipt},
			ManagedFields: []metav1.ManagedFieldsEntry{
				wrote("other", 0),
				wrote(types.RemountRequestedAnnotation, 2),
				wrote(types.RemountRequestedAnnotation, 1),
			},
		}})
		if diff := cmp.Diff(&cluster.RemountRequest{Text: "text", Written: minute(1), Receipt: want}, got); diff != "" {
			t.Errorf("with the receipt %q: %s", receipt, diff)
		}
	}
}
