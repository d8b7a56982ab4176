package integration

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// aWhile is how long a test watches for something that must not happen. When nothing
// holds the manager back, it acts within milliseconds.
const aWhile = 2 * time.Second

func TestAHungDetachHoldsOnlyItsOwnPod(t *testing.T) {
	f := inParallel(t, 2)
	stuck, volume := f.database("stuck", detachDriver)
	other, _ := f.database("other", detachDriver)
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)

	f.dying.Partition()
	f.Eventually("the other pod to move", because(other, reason.Recovered), held(volume, f.dying))
	f.Eventually("the hang to be reported", because(stuck, reason.DetachStuck, volume.AttachmentName(f.dying.Name)),
		f.untouched(stuck), f.InUse(volume, f.dying), f.Detached(volume, f.spare), oneEvent(f.Namespace, stuck.Name, reason.DetachStuck))

	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
	f.Eventually("the pod to move after all", because(stuck, reason.Recovered))
}

func TestADetachThatProvesNothingHoldsThePodUntilTheNodeIsConfirmedOff(t *testing.T) {
	f := inParallel(t, 2)
	want := map[*corev1.Pod]reason.Reason{}
	for name, c := range map[string]struct {
		mode attacher.Mode
		why  reason.Reason
	}{
		"fails":        {attacher.DetachFails, reason.DetachStuck},
		"no-finalizer": {attacher.NoFinalizer, reason.NoAttacherFinalizer},
		"no-status":    {attacher.StatusNeverFollows, reason.DetachUnconfirmed},
	} {
		volume := f.Volume(objects.Volume{Name: name})
		shared.Attacher.SetMode(volume.VolumeHandle(), c.mode)
		want[f.run(f.Workload(name, volume).StatefulSet())] = c.why
	}
	if output, ok := unmoor(t, "confirm-off", f.dying.Name, "--yes"); ok || contains(output, "still heartbeating") != nil {
		t.Errorf("confirm-off of a live node printed: %s", output)
	}

	f.dying.PowerOff()
	for pod, why := range want {
		f.Eventually(pod.Name+" to be held", because(pod, why, "unmoor confirm-off "+f.dying.Name), f.untouched(pod))
	}
	if output, ok := unmoor(t, "confirm-off", "node/"+f.dying.Name); !ok {
		t.Fatal(output)
	}
	for pod := range want {
		f.Eventually(pod.Name+" to be released", f.Gone(pod))
		if proofs := f.entry(pod).Proofs; !slices.Equal(proofs, []v1alpha1.Proof{v1alpha1.ProofNodeOff}) {
			t.Errorf("%s has the proofs %v", pod.Name, proofs)
		}
	}
}

func TestVolumesWithoutProofHoldThePodUntilTheOutOfServiceTaint(t *testing.T) {
	f := inParallel(t, 2)
	proven, unproven := f.Volume(objects.Volume{Name: "proven"}), f.Volume(objects.Volume{Name: "unproven", Driver: unlistedDriver})
	mixed := f.run(f.Workload("mixed", proven, unproven).StatefulSet())
	needsOff, offVolume := f.database("needs-off", nodeOffDriver)
	accepted, _ := f.database("accepted", noneDriver)
	reader := f.run(f.Workload("reader", f.Volume(objects.Volume{Name: "reader", Driver: unlistedDriver, ReadOnly: true})).StatefulSet())

	f.dying.PowerOff()
	f.Eventually("only the pods that need no proof to move", because(accepted, reason.Recovered), because(reader, reason.Recovered),
		because(mixed, reason.NoFencing, unproven.PVName(),
			"unmoor settings set driver-fencing", unlistedDriver+"=METHOD", detachDriver+"=detach"),
		because(needsOff, reason.NodeNotKnownOff))
	f.Consistently(aWhile, "the others to be left whole", f.untouched(mixed, proven, unproven), f.untouched(needsOff, offVolume))

	f.taint(f.dying, types.OutOfServiceTaint)
	knownOff := recordMatches(f.dying, func(s v1alpha1.NodeFailoverStatus) bool {
		return len(s.OffEvidence) == 1 && s.HeldPods == 0
	})
	f.Eventually("them to move", f.Running("mixed", f.spare), f.Running("needs-off", f.spare), knownOff)
	f.dying.PowerOn()
	f.Eventually("only our taint to go", f.tainted(f.dying, types.FailedOverTaint, false), f.tainted(f.dying, types.OutOfServiceTaint, true))
}

func TestABootVoidsConfirmOff(t *testing.T) {
	f := inParallel(t, 2)
	volume := f.Volume(objects.Volume{Name: "data", Driver: nodeOffDriver})
	set := f.Workload("db", volume).StatefulSet()
	tolerant(&set.Spec.Template.Spec)
	pod := f.run(set)
	f.dying.PowerOff()
	if output, ok := unmoor(t, "confirm-off", "--yes", f.dying.Name); !ok {
		t.Fatal(output)
	}
	f.Eventually("the pod to lack only its eviction", because(pod, reason.WaitingForEviction))

	f.dying.PowerOn()
	f.Eventually("the node to be back", completed(f.dying), f.Running("db", f.dying))
	f.dying.Partition()
	f.deletePod(pod, 1)
	f.Eventually("the second outage to have no proof", oneEvent(f.Namespace, pod.Name, reason.NodeNotKnownOff))
	f.Consistently(aWhile, "the pod to stay", f.untouched(pod, volume))
}

func TestADeletedNodeIsDownButNotOff(t *testing.T) {
	f := inParallel(t, 2)
	fenced, _ := f.database("fenced", detachDriver)
	unfenced, volume := f.database("unfenced", nodeOffDriver)
	must(t, shared.Kubelets.Remove(t.Context(), f.dying.Name))
	f.deletePod(fenced, 1)
	f.deletePod(unfenced, 1)

	f.Eventually("only the fenced pod to go", f.Gone(fenced), because(unfenced, reason.NodeNotKnownOff), f.untouched(unfenced, volume))
	if output, ok := unmoor(t, "confirm-off", f.dying.Name); !ok {
		t.Fatal(output)
	}
	// With no Node to edit, Kubernetes notices the free volumes at its check once a minute.
	f.Timeout = 3 * time.Minute
	f.Eventually("the record to end with the pods moved",
		because(fenced, reason.Recovered), because(unfenced, reason.Recovered), completed(f.dying))
}

func TestAFailedReadOfTheNodeIsNotDown(t *testing.T) {
	f := inParallel(t, 2)
	pod, volume := f.database("db", detachDriver)
	var failures atomic.Int32
	var mended atomic.Bool
	f.manager.before(http.MethodGet, "/nodes/"+f.dying.Name, func() error {
		if mended.Load() {
			return nil
		}
		failures.Add(1)
		return errors.New("the read fails")
	})
	f.dying.PowerOff()
	f.Eventually("reads to fail", f.Terminating(pod), func(context.Context) error { return expect(failures.Load() > 2, "too few did") })
	f.Consistently(aWhile, "nothing to happen", f.untouched(pod, volume), noRecord(f.dying))
	mended.Store(true)
	f.Eventually("the recovery", because(pod, reason.Recovered))
}

func TestANodeThatReturnsMidDetachStopsItsOwnPod(t *testing.T) {
	f := inParallel(t, 2)
	pod, volume := f.database("db", detachDriver)
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)
	f.dying.SetDeletionStuck(true)
	f.dying.Partition()
	f.Eventually("the detach to begin", held(volume, f.dying))

	f.dying.Heal()
	f.Eventually("the manager to leave it to the kubelet", because(pod, reason.DeletingGracefully))
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
	f.Consistently(aWhile, "nothing to be forced", f.Terminating(pod), held(volume, f.dying), f.InUse(volume, f.dying))

	f.dying.SetDeletionStuck(false)
	f.Eventually("a clean end",
		because(pod, reason.Recovered), completed(f.dying), f.tainted(f.dying, types.FailedOverTaint, false), f.untouched(pod))
	if edits := f.manager.writes("/nodes/" + f.dying.Name + "/status"); len(edits) > 0 {
		t.Errorf("volumesInUse of a live node was edited: %v", edits)
	}
}

func TestNothingIsForcedOnALiveKubelet(t *testing.T) {
	f := inParallel(t, 2)
	pod, volume := f.database("db", detachDriver)
	f.dying.SetDeletionStuck(true)
	f.deletePod(pod, 1)
	f.Consistently(2*aWhile, "a pod past its deadline on a Ready node to stay", f.untouched(pod, volume), noRecord(f.dying))

	f.dying.SetNotReady(true)
	f.Eventually("the hold", because(pod, reason.NodeStillRenewing))
	f.Consistently(3*aWhile, "it to stay on a not-Ready one too", f.untouched(pod, volume), f.Terminating(pod))
}

func TestAPinnedVolumeHoldsThePodUnlessItIsAnnotated(t *testing.T) {
	f := inParallel(t, 2)
	volume := f.Volume(objects.Volume{Name: "data", Driver: unlistedDriver, Nodes: []string{f.dying.Name}})
	pod := f.run(f.Workload("primary", volume).OwnedPod("postgresql.cnpg.io/v1", "Cluster"))
	f.dying.PowerOff()
	f.Eventually("the hold", because(pod, reason.VolumePinned), f.Terminating(pod), f.untouched(pod, volume))

	f.patchPod(pod, `{"metadata":{"annotations":{"`+types.AllowDeletionAnnotation+`":"true"}}}`)
	f.Eventually("the pod to go", f.Gone(pod))
	claim, err := shared.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Get(t.Context(), volume.Name, metav1.GetOptions{})
	if err != nil || claim.DeletionTimestamp != nil {
		t.Errorf("the claim is %v: %v", claim, err)
	}
}

func TestMaintenanceHoldsANode(t *testing.T) {
	f := inParallel(t, 2)
	pod, volume := f.database("db", detachDriver)
	f.editNode(f.dying, func(n *corev1.Node) { n.Annotations[types.MaintenanceAnnotation] = "firmware update" })
	f.dying.PowerOff()
	f.Eventually("a visible hold", f.Terminating(pod), because(pod, reason.Maintenance), oneEvent(f.Namespace, pod.Name, reason.Maintenance))
	f.Consistently(aWhile, "the pod to stay", f.untouched(pod, volume))
	f.editNode(f.dying, func(n *corev1.Node) { delete(n.Annotations, types.MaintenanceAnnotation) })
	f.Eventually("the recovery", because(pod, reason.Recovered))
}
