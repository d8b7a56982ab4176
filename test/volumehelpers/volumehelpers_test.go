// Package volumehelpers checks unmoor's few copies of Kubernetes' unpublished volume
// logic against the real packages.
package volumehelpers

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/volume"
	"k8s.io/kubernetes/pkg/volume/csi"
	"k8s.io/kubernetes/pkg/volume/fc"
	"k8s.io/kubernetes/pkg/volume/iscsi"
	"k8s.io/kubernetes/pkg/volume/util"

	"github.com/unmoor-io/unmoor/datastore"
)

const rounds = 5000

type generator struct{ *rand.Rand }

func newGenerator() generator { return generator{rand.New(rand.NewPCG(1, 2))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) word() string {
	word := make([]rune, 1+g.IntN(12))
	for i := range word {
		word[i] = pick(g, []rune("abcXYZ019./-_^:# é")...)
	}
	return string(word)
}

func (g generator) statuses() []corev1.ContainerStatus {
	statuses := make([]corev1.ContainerStatus, g.IntN(3))
	for i := range statuses {
		statuses[i].State = pick(g, corev1.ContainerState{},
			corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}},
			corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}})
	}
	return statuses
}

func TestAPodStopsWantingItsVolumesWhenKubernetesSaysSo(t *testing.T) {
	g, answers := newGenerator(), map[bool]int{}
	for range rounds {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: pick(g, nil, &metav1.Time{})},
			Status: corev1.PodStatus{
				Phase:             pick(g, "", corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed, corev1.PodUnknown),
				ContainerStatuses: g.statuses(), InitContainerStatuses: g.statuses(), EphemeralContainerStatuses: g.statuses(),
			},
		}
		want := !util.IsPodTerminated(pod, pod.Status)
		if got := datastore.TrimPod(pod).WantsVolumes; got != want {
			t.Fatalf("WantsVolumes is %t, want %t, for %v", got, want, pod)
		}
		answers[want]++
	}
	if answers[true] < rounds/10 || answers[false] < rounds/10 {
		t.Errorf("the inputs are one-sided: %v", answers)
	}
}

func TestVolumesHaveKubernetesUniqueNames(t *testing.T) {
	g := newGenerator()
	for i := range rounds {
		pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pv-", i)}}
		var plugin volume.VolumePlugin
		switch source := &pv.Spec.PersistentVolumeSource; g.IntN(4) {
		case 0:
			plugin, source.CSI = csi.ProbeVolumePlugins()[0], &corev1.CSIPersistentVolumeSource{Driver: g.word(), VolumeHandle: g.word()}
		case 1:
			plugin = iscsi.ProbeVolumePlugins()[0]
			source.ISCSI = &corev1.ISCSIPersistentVolumeSource{TargetPortal: g.word(), IQN: g.word(), Lun: g.Int32N(256)}
		case 2:
			plugin, source.FC = fc.ProbeVolumePlugins()[0], &corev1.FCVolumeSource{TargetWWNs: []string{g.word(), g.word()}, Lun: new(g.Int32N(256))}
		default:
			plugin, source.FC = fc.ProbeVolumePlugins()[0], &corev1.FCVolumeSource{WWIDs: []string{g.word(), g.word()}}
		}
		want, err := util.GetUniqueVolumeNameFromSpec(plugin, volume.NewSpecFromPersistentVolume(pv, false))
		if err != nil {
			t.Fatal(err)
		}
		if got := datastore.TrimPersistentVolume(pv).Volume.Name; got != want {
			t.Fatalf("the name is %q, want %q", got, want)
		}
	}
}
