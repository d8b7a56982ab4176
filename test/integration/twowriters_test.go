package integration

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const longhornDriver = "driver.longhorn.io"

// early makes a pod due while it is still running, and Kubernetes has not evicted it.
var early = values{settings.NameTrigger: string(settings.NodeNotReady)}

// stays fails the node by a partition, and expects the pod to be held for the reason.
func (f *fixture) stays(pod *corev1.Pod, why reason.Reason, volumes ...objects.Volume) {
	f.t.Helper()
	f.dying.Partition()
	f.Eventually(pod.Name+" to be "+string(why), because(pod, why))
	f.Consistently(aWhile, pod.Name+" to stay", f.untouched(pod, volumes...))
}

func TestNoSecondWriter(t *testing.T) {
	sideBySide(t, early, map[string]func(*fixture){
		"from a Deployment whose node returns in mid-detach": func(f *fixture) {
			volume := f.Volume(objects.Volume{Name: "data", AccessMode: corev1.ReadWriteMany})
			deployment := f.Workload("web", volume).Deployment()
			tolerant(&deployment.Spec.Template.Spec)
			pod := f.run(deployment)
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)
			f.dying.SetDeletionStuck(true)
			f.dying.Partition()
			f.Eventually("the detach to begin", held(volume, f.dying))
			f.dying.Heal()
			f.Eventually("the return", recordMatches(f.dying, func(s v1alpha1.NodeFailoverStatus) bool { return s.ReturnedAt != nil }))
			f.Consistently(aWhile, "no replacement", f.untouched(pod), f.Detached(volume, f.Nodes[1]), f.Detached(volume, f.spare))
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
			f.Eventually("the pod to be replaced once it is fenced", f.Terminating(pod))
			f.dying.SetDeletionStuck(false)
			f.Eventually("the recovery", because(pod, reason.Recovered))
		},
		"from a helper whose pod is vetoed": func(f *fixture) {
			vm := f.Workload("vm")
			vm.Annotations = map[string]string{types.AllowDeletionAnnotation: "false"}
			above := f.runTolerant(vm)
			volume := f.Volume(objects.Volume{Name: "disk"})
			helper := f.Workload("hotplug", volume).Pod()
			helper.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(above, corev1.SchemeGroupVersion.WithKind("Pod"))}
			tolerant(&helper.Spec)
			helper = f.run(helper)
			f.stays(helper, reason.OptedOut, volume)
			f.patchPod(above, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, types.AllowDeletionAnnotation))
			f.Eventually("both to go", f.Gone(above), f.Gone(helper))
		},
		"from a writer that left the API before its reader was judged": func(f *fixture) {
			volume := f.Volume(objects.Volume{Name: "data", Driver: nodeOffDriver})
			reader := f.runTolerant(f.Workload("reader", volume), func(s *corev1.PodSpec) { s.Volumes[0].PersistentVolumeClaim.ReadOnly = true })
			writer := f.run(f.Workload("writer", volume).Pod())
			f.dying.Partition()
			f.deletePod(writer, 0)
			f.stays(reader, reason.NodeNotKnownOff, volume)
		},
		"from a machine with the shutdown taint": func(f *fixture) {
			pod, volume := f.database("db", nodeOffDriver)
			f.stays(pod, reason.NodeNotKnownOff)
			f.taint(f.dying, "node.cloudprovider.kubernetes.io/shutdown")
			// The reason that this brings shows a decision that came after the taint.
			f.editNode(f.dying, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, types.MaintenanceAnnotation, "true") })
			f.Eventually("it to prove nothing", because(pod, reason.Maintenance), f.untouched(pod, volume),
				recordMatches(f.dying, func(s v1alpha1.NodeFailoverStatus) bool { return len(s.OffEvidence) == 0 }))
		},
		"from a machine that is said to be off, and whose kubelet answers": func(f *fixture) {
			port, err := f.dying.Listen(f.t.Context())
			must(f.t, err)
			defer port.Close()
			pod, volume := f.database("db", nodeOffDriver)
			f.stays(pod, reason.NodeNotKnownOff)
			must(f.t, f.prints(false, []string{"confirm-off", "--yes", f.dying.Name}, "is void")(f.t.Context()))
			f.Eventually("the confirmation to be void", recordMatches(f.dying, func(s v1alpha1.NodeFailoverStatus) bool {
				return len(s.OffEvidence) == 1 && s.OffEvidence[0].Void
			}))
			f.Consistently(aWhile, "the pod to stay", f.untouched(pod, volume))
		},
		"from Longhorn with no entry": func(f *fixture) {
			pod, volume := f.database("db", longhornDriver)
			f.stays(pod, reason.NodeNotKnownOff, volume)
		},
	})
}

func TestLonghornsEntryNeverDetachesAShare(t *testing.T) {
	f := alone(t, 2, values{settings.NameDriverFencing: longhornDriver + "=detach"})
	run := func(name string, mode corev1.PersistentVolumeAccessMode, attributes map[string]string) *corev1.Pod {
		volume := objects.Volume{Namespace: f.Namespace, Name: name, Driver: longhornDriver, AccessMode: mode}
		pv := volume.PV()
		pv.Spec.CSI.VolumeAttributes = attributes
		f.CreateBound(pv, volume.Claim())
		return f.run(f.Workload(name, volume).StatefulSet())
	}
	block, vm := run("block", corev1.ReadWriteOnce, nil), run("vm", corev1.ReadWriteMany, map[string]string{"migratable": "1"})
	share, many := run("share", corev1.ReadWriteOnce, map[string]string{"share": "True"}), run("many", corev1.ReadWriteMany, nil)
	f.dying.Partition()
	f.Eventually("only the block volumes to move", because(block, reason.Recovered), because(vm, reason.Recovered),
		because(share, reason.NodeNotKnownOff), because(many, reason.NodeNotKnownOff), f.untouched(share), f.untouched(many))
}

func TestATaintOfUnknownAgeIsNoProof(t *testing.T) {
	f := alone(t, 2, early)
	volume := f.Volume(objects.Volume{Name: "data", Driver: nodeOffDriver})
	pod := f.runTolerant(f.Workload("db", volume))
	must(t, f.manager.stop())
	f.taint(f.dying, types.OutOfServiceTaint)
	f.dying.Partition()
	f.start()
	f.stays(pod, reason.NodeNotKnownOff, volume)

	f.untaint(f.dying, types.OutOfServiceTaint)
	f.taint(f.dying, types.OutOfServiceTaint)
	f.Eventually("a new one to count", f.Running("db", f.spare))
}

func TestTheFenceComesBeforeTheTaintAndTheTaintOutlastsTheFence(t *testing.T) {
	s := withNetworkFence(t)
	s.set(settings.NameTrigger, string(settings.NodeNotReady))
	pod := s.runTolerant(s.Workload("db", s.Volume(objects.Volume{Name: "data"})))
	s.dying.Partition()
	s.taint(s.dying, types.OutOfServiceTaint)
	s.Eventually("the recovery", because(pod, reason.Recovered))
	if proofs := s.entry(pod).Proofs; !slices.Equal(proofs, []v1alpha1.Proof{v1alpha1.ProofNetworkFence}) {
		t.Errorf("the proofs are %v", proofs)
	}

	s.fail(errors.New("the monitors do not answer"))
	s.untaint(s.dying, types.OutOfServiceTaint)
	s.dying.PowerOff()
	s.dying.PowerOn()
	s.Eventually("the unfence to fail", s.NodeReady(s.dying, corev1.ConditionTrue), s.manager.logged("cannot be lifted"))
	s.Consistently(aWhile, "the taint to stay", s.tainted(s.dying, types.FailedOverTaint, true))
	s.fail(nil)
	s.Eventually("both to go", s.fenced(false), s.tainted(s.dying, types.FailedOverTaint, false))
}

func TestADetachUnderWayStaysHeldWhenUnmoorsObjectsAreRemoved(t *testing.T) {
	f := alone(t, 2, nil)
	_, volume := f.database("db", detachDriver)
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)
	f.dying.Partition()
	f.Eventually("the detach to begin", held(volume, f.dying))
	must(t, f.manager.stop())
	must(t, admin.DeleteRecord(t.Context(), f.record(f.dying)))
	must(t, resetSettings(t.Context(), values{settings.NameNodeDownDelay: "0"}))
	must(t, f.prints(false, []string{"cleanup"}, "unsafe", volume.AttachmentName(f.dying.Name))(t.Context()))

	f.Eventually("a manager to lead", f.start().logged("Leading"))
	f.Consistently(2*aWhile, "the hold to stay", held(volume, f.dying))
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
	f.Eventually("it to go with the detach", f.Detached(volume, f.dying))
}
