package integration

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const ebsDriver = "ebs.csi.aws.com"

// runOn runs a StatefulSet on a volume of the driver and class.
func (f *fixture) runOn(name, driver, class string, attributes map[string]string) (*corev1.Pod, objects.Volume) {
	f.t.Helper()
	volume := objects.Volume{Namespace: f.Namespace, Name: name, Driver: driver}
	pv, claim := volume.PV(), volume.Claim()
	pv.Spec.CSI.VolumeAttributes, pv.Spec.StorageClassName, claim.Spec.StorageClassName = attributes, class, &class
	f.CreateBound(pv, claim)
	return f.run(f.Workload(name, volume).StatefulSet()), volume
}

// class creates a StorageClass that is named after the fixture.
func (f *fixture) class(fencing string) *storagev1.StorageClass {
	f.t.Helper()
	class, err := shared.Client.StorageV1().StorageClasses().Create(f.t.Context(), &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: f.Namespace, Annotations: map[string]string{types.FencingAnnotation: fencing}},
		Provisioner: "example.com/none",
	}, metav1.CreateOptions{})
	must(f.t, err)
	return class
}

func TestWithOnlyThePolicySetACloudDiskMoves(t *testing.T) {
	f := withoutManager(t, 2, values{settings.NamePolicy: string(settings.DeleteBoth)})
	f.start()
	pod, volume := f.database("db", ebsDriver)
	f.Eventually("the plan", f.prints(true, []string{"plan", f.dying.Name}, `detach, from the built-in profile "AWS EBS": `+volume.PVName()))
	f.dying.PowerOff()
	f.Eventually("the recovery", because(pod, reason.Recovered))
}

func TestEachVolumeGetsItsOwnMethod(t *testing.T) {
	sideBySide(t, values{settings.NameDriverFencing: "*=detach"}, map[string]func(*fixture){
		"a share is held": func(f *fixture) {
			pod, volume := f.runOn("db", "csi.trident.netapp.io", "", map[string]string{"protocol": "file"})
			f.stays(pod, reason.NodeNotKnownOff, volume)
			f.Eventually("the cause", f.prints(false, []string{"explain", pod.Namespace + "/" + pod.Name},
				"is a shared file system", `node-off, from the built-in profile "Trident file"`))
		},
		"a class comes before a profile, as soon as it changes": func(f *fixture) {
			class := f.class("Node Off")
			pod, volume := f.runOn("db", ebsDriver, class.Name, nil)
			f.stays(pod, reason.NodeNotKnownOff, volume)
			must(f.t, shared.Client.StorageV1().StorageClasses().Delete(f.t.Context(), class.Name, metav1.DeleteOptions{}))
			f.Consistently(aWhile, "the pod to stay while the class is made anew", f.untouched(pod, volume))
			f.class("detach")
			f.Eventually("the recovery", because(pod, reason.Recovered))
		},
		"Cinder's detach proves nothing without the Node": func(f *fixture) {
			pod, volume := f.database("db", "cinder.csi.openstack.org")
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)
			f.dying.Partition()
			f.Eventually("the detach to begin", held(volume, f.dying))
			must(f.t, shared.Client.CoreV1().Nodes().Delete(f.t.Context(), f.dying.Name, metav1.DeleteOptions{}))
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
			f.Eventually("the hold", because(pod, reason.DetachNeedsNode))
			f.Consistently(aWhile, "no proof", func(ctx context.Context) error {
				e, err := entry(ctx, f.dying.Name, pod)
				return errors.Join(err, expect(e.FencedAt == nil, "the proofs are %v", e.Proofs))
			})
		},
		"check sees an inline volume": func(f *fixture) {
			f.runTolerant(f.Workload("db"), func(s *corev1.PodSpec) {
				s.Volumes = []corev1.Volume{{Name: "share", VolumeSource: corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "inline.csi.test"}}}}
			})
			output, _ := unmoor(f.t, "check")
			must(f.t, contains(output, "! inline.csi.test: node-off, because there is no attachment"))
		},
	})
}

func TestAClassThatCannotBeReadHoldsOnlyItsOwnPods(t *testing.T) {
	f := withoutManager(t, 2, usual)
	classless, _ := f.database("db", detachDriver)
	pod, volume := f.runOn("guarded", detachDriver, f.class("node-off").Name, nil)
	var mended atomic.Bool
	failingClasses := hook{http.MethodGet, "/storageclasses", func() error { return expect(mended.Load(), "the API server is unwell") }}
	m, err := startManager(t.Context(), failingClasses)
	must(t, err)
	t.Cleanup(func() { must(t, m.stop()) })
	f.use(m, "")
	f.dying.Partition()
	f.Eventually("the other pod to move",
		because(classless, reason.Recovered), because(pod, reason.WatchBroken, "storageclasses"), f.untouched(pod, volume))
	mended.Store(true)
	f.Eventually("the class to count", because(pod, reason.NodeNotKnownOff), f.untouched(pod, volume))
}

func TestDeletingAClassNeverAllowsMore(t *testing.T) {
	f := alone(t, 2, early)
	class := f.class("node-off")
	pod, volume := f.runOn("db", ebsDriver, class.Name, nil)
	f.stays(pod, reason.NodeNotKnownOff, volume)

	// No manager sees the deletion.
	must(t, f.manager.stop())
	must(t, shared.Client.StorageV1().StorageClasses().Delete(t.Context(), class.Name, metav1.DeleteOptions{}))
	for _, args := range [][]string{{"check"}, {"plan", f.dying.Name}, {"explain", pod.Namespace + "/" + pod.Name}} {
		output, _ := unmoor(t, args...)
		if err := contains(strings.Join(strings.Fields(output), " "), "node-off, from the deleted StorageClass "+class.Name); err != nil {
			t.Errorf("%s: %v", args[0], err)
		}
	}
	f.start()
	// A new manager waits for the heartbeat's timeout before it does anything.
	f.Consistently(5*aWhile, "the pod to stay", f.untouched(pod, volume))

	f.class("")
	f.Eventually("a new class to end the memory", because(pod, reason.Recovered), remembered(class.Name, false))
}

func TestADeletedClassIsRememberedWhileAVolumeNamesIt(t *testing.T) {
	f := alone(t, 0, nil)
	class := f.class("node-off")
	pv := objects.Volume{Namespace: f.Namespace, Name: "data", Driver: ebsDriver}.PV()
	pv.Spec.StorageClassName = class.Name
	f.Create(pv)
	f.Eventually("the class to be remembered while it exists", remembered(class.Name, true))
	must(t, f.manager.stop())
	must(t, shared.Client.StorageV1().StorageClasses().Delete(t.Context(), class.Name, metav1.DeleteOptions{}))

	f.start()
	f.set(settings.NameLogLevel, "debug")
	f.Eventually("a pass of the new manager", understood(settings.NameLogLevel, "debug"))
	configMaps := shared.Client.CoreV1().ConfigMaps(types.DefaultNamespace)
	must(t, configMaps.Delete(t.Context(), types.LastSettingsConfigMap, metav1.DeleteOptions{}))
	f.Eventually("it to be written down again", remembered(class.Name, true))

	must(t, shared.Client.CoreV1().PersistentVolumes().Delete(t.Context(), pv.Name, metav1.DeleteOptions{}))
	f.Eventually("it to be forgotten", remembered(class.Name, false))
}

func remembered(class string, want bool) await.Condition {
	return func(ctx context.Context) error {
		configMaps := shared.Client.CoreV1().ConfigMaps(types.DefaultNamespace)
		last, err := configMaps.Get(ctx, types.LastSettingsConfigMap, metav1.GetOptions{})
		if err != nil {
			return err
		}
		classes := last.Data["storage-classes"]
		return expect(strings.Contains(classes, strconv.Quote(class)) == want, "the ConfigMap has the classes %s", classes)
	}
}

func TestARegionalDiskThatIsAttachedByForceMovesThoughItsDetachFails(t *testing.T) {
	f := alone(t, 2, early)
	pod, volume := f.runOn("db", "pd.csi.storage.gke.io", "", map[string]string{"force-attach": "true"})
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachFails)
	f.dying.PowerOff()
	f.Eventually("the recovery", because(pod, reason.Recovered))
	if proofs := f.entry(pod).Proofs; !slices.Equal(proofs, []v1alpha1.Proof{v1alpha1.ProofForcedAttach}) {
		t.Errorf("the proofs are %v", proofs)
	}
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
}
