package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

const farFuture = "2099-01-01T00:00:00Z"

var remountOn = values{settings.NameRemount: "true"}

// detachUnder deletes the volume's attachment, and returns the function that makes a new
// one, as Kubernetes would at its next check, up to a minute later.
func (f *fixture) detachUnder(pod *corev1.Pod, volume objects.Volume) (attachAgain func()) {
	f.t.Helper()
	attachments := shared.Client.StorageV1().VolumeAttachments()
	old, err := attachments.Get(f.t.Context(), volume.AttachmentName(pod.Spec.NodeName), metav1.GetOptions{})
	must(f.t, err)
	must(f.t, attachments.Delete(f.t.Context(), old.Name, metav1.DeleteOptions{}))
	f.Eventually("the detach", func(ctx context.Context) error {
		live, err := attachments.Get(ctx, old.Name, metav1.GetOptions{})
		return expect(apierrors.IsNotFound(err) || err == nil && live.UID != old.UID, "the attachment is still there: %v", err)
	})
	return func() {
		f.t.Helper()
		attachment := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: old.Name}, Spec: old.Spec}
		_, err := attachments.Create(f.t.Context(), attachment, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) {
			must(f.t, err)
		}
		f.Eventually("the new attachment", f.Attached(volume, f.dying))
	}
}

// annotateClaim removes the annotation if the value is empty.
func (f *fixture) annotateClaim(volume objects.Volume, key, value string) {
	f.t.Helper()
	text := "null"
	if value != "" {
		text = strconv.Quote(value)
	}
	_, err := shared.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Patch(f.t.Context(), volume.Name, k8stypes.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, text), metav1.PatchOptions{})
	must(f.t, err)
}

func (f *fixture) requestRemount(volume objects.Volume, at string) {
	f.t.Helper()
	f.annotateClaim(volume, types.RemountRequestedAnnotation, at)
}

// deletions holds while the present manager has deleted pods of this name that often.
func (f *fixture) deletions(pod *corev1.Pod, want int) await.Condition {
	return func(context.Context) error {
		writes := f.manager.writes("/" + pod.Namespace + "/pods/" + pod.Name)
		return expect(len(writes) == want, "the manager wrote %v", writes)
	}
}

// age lets time pass that the API server's stamps, which are in seconds, can tell apart.
func (f *fixture) age(pods ...*corev1.Pod) {
	f.t.Helper()
	for _, pod := range pods {
		reported := slices.MaxFunc(pod.ManagedFields, func(a, b metav1.ManagedFieldsEntry) int { return a.Time.Compare(b.Time.Time) }).Time
		f.Eventually(pod.Name+" to have run for a while", func(context.Context) error {
			return expect(time.Since(reported.Time) > 2*time.Second, "it was reported at %s", reported)
		})
	}
}

func TestRemountAfterADetach(t *testing.T) {
	f := alone(t, 0, nil)
	// No decision may rest on a time of the node's.
	f.dying = f.AddNodesWithClockOffset(1, -24*time.Hour)[0]
	pod, volume := f.database("db", detachDriver)
	bystander, _ := f.database("bystander", detachDriver)
	idleVolume := f.Volume(objects.Volume{Name: "idle"})
	set := f.Workload("idle", idleVolume).StatefulSet()
	set.Spec.Template.Spec.Containers[0].VolumeMounts = nil
	idle := f.run(set)

	f.dying.SetDeletionStuck(true)
	f.detachUnder(idle, idleVolume)
	attachAgain := f.detachUnder(pod, volume)
	f.Eventually("the deletion", f.Terminating(pod), oneEvent(f.Namespace, pod.Name, reason.VolumeDetached))
	if grace := *f.getPod(pod).DeletionGracePeriodSeconds; grace != *pod.Spec.TerminationGracePeriodSeconds {
		t.Errorf("the pod was given %d s", grace)
	}
	attachAgain()
	f.dying.SetDeletionStuck(false)
	f.deletePod(bystander, 1)
	f.Eventually("the replacements", f.Gone(pod), f.Running("db", f.dying), f.Gone(bystander), f.Running("bystander", f.dying))
	f.Consistently(aWhile, "nothing more",
		f.deletions(pod, 1), f.untouched(bystander), f.untouched(idle), oneEvent(f.Namespace, pod.Name, reason.VolumeDetached))
}

// Whether the replacement also gets a new attachment is a race between Kubernetes' scheduler and its attach/detach controller.
func TestRemountKeepsTheReplacementOffUntilTheUnmount(t *testing.T) {
	f := inParallel(t, 1)
	pod, volume := f.database("db", detachDriver)
	f.dying.SetDeletionStuck(true)
	f.requestRemount(volume, farFuture)
	f.Eventually("the node to be closed to the replacement", f.Terminating(pod), f.tainted(f.dying, types.FailedOverTaint, true))
	nodes := shared.Client.CoreV1().Nodes()
	closed, err := nodes.Get(t.Context(), f.dying.Name, metav1.GetOptions{})
	must(t, err)
	versions, err := nodes.Watch(t.Context(), metav1.SingleObject(closed.ObjectMeta))
	must(t, err)
	defer versions.Stop()
	f.dying.SetDeletionStuck(false)
	f.Eventually("it to be opened again", f.Gone(pod), f.Running("db", f.dying), f.tainted(f.dying, types.FailedOverTaint, false))

	ours := func(taint corev1.Taint) bool { return taint.Key == types.FailedOverTaint }
	for event := range versions.ResultChan() {
		if node, ok := event.Object.(*corev1.Node); ok && !slices.ContainsFunc(node.Spec.Taints, ours) {
			if len(node.Status.VolumesInUse) > 0 {
				t.Errorf("the taint was lifted while the node still had %v mounted", node.Status.VolumesInUse)
			}
			return
		}
	}
	t.Error("the watch of the node ended early")
}

func TestRemountAfterADetachThatNoManagerSaw(t *testing.T) {
	f := withoutManager(t, 0, remountOn)
	f.dying = f.AddNodesWithClockOffset(1, 24*time.Hour)[0]
	pod, volume := f.database("db", detachDriver)
	bystander, _ := f.database("bystander", detachDriver)
	f.age(pod)
	f.detachUnder(pod, volume)()

	f.start()
	f.Eventually("the replacement", f.Gone(pod), f.Running("db", f.dying), f.deletions(pod, 1), f.untouched(bystander))
	must(t, f.manager.stop())
	f.start()
	f.Consistently(aWhile, "a restart to change nothing", f.untouched(pod), f.untouched(bystander))
}

func TestRemountOnRequestOnceForEachValue(t *testing.T) {
	f := alone(t, 1, nil)
	pod, volume := f.database("db", detachDriver)
	f.requestRemount(volume, "2030-02-30 10:00")
	f.Eventually("the warning", oneEvent(f.Namespace, volume.Name, reason.RemountTimeUnreadable), f.manager.logged("day out of range"))
	f.requestRemount(volume, "2001-01-01T00:00:00Z")
	f.Eventually("an old time to be answered", oneEvent(f.Namespace, volume.Name, reason.NothingToRemount), f.untouched(pod))

	// This manager ends between the receipt and the deletion.
	f.manager.before(http.MethodDelete, "/pods/"+pod.Name, func() error { return errors.New("cut off") })
	f.requestRemount(volume, farFuture)
	f.Eventually("the receipt", oneEvent(f.Namespace, volume.Name, reason.RemountAccepted))
	must(t, f.manager.stop())
	f.start()
	f.Eventually("the next leader to finish", f.Gone(pod), oneEvent(f.Namespace, pod.Name, reason.RemountRequested))
	second := f.AwaitRunning("db", f.dying)

	// A new manager has no back-off that could hide a loop, and this write moves the request's date on.
	must(t, f.manager.stop())
	f.annotateClaim(volume, "example.com/note", "unrelated")
	f.start()
	f.Consistently(aWhile, "the replacement to stay", f.untouched(second))

	f.age(second)
	f.requestRemount(volume, fmt.Sprintf(` "%d" `, time.Now().Unix()))
	f.Eventually("a new value to count", f.Gone(second))
	third := f.AwaitRunning("db", f.dying)
	f.requestRemount(volume, "2098-01-01T00:00:00Z")
	f.Eventually("the back-off", oneEvent(f.Namespace, third.Name, reason.RemountRateLimited), f.deletions(third, 1))
	f.Eventually("its end", f.Gone(third), f.deletions(third, 2))
}

func TestRemountDoesNotRepeatWhenItsReceiptIsRemoved(t *testing.T) {
	f := withoutManager(t, 1, remountOn)
	pod, volume := f.database("db", detachDriver)
	f.requestRemount(volume, farFuture)
	asked := time.Now()
	f.Eventually("the next second", func(context.Context) error { return expect(time.Since(asked) > time.Second, "it is not") })
	f.start()
	f.Eventually("the replacement", f.Gone(pod), f.Running("db", f.dying))

	f.annotateClaim(volume, types.RemountAcceptedAnnotation, "")
	f.Eventually("a receipt for no pod", oneEvent(f.Namespace, volume.Name, reason.NothingToRemount), f.deletions(pod, 1))
}

func TestRemountObeysVetoesAndBrakes(t *testing.T) {
	f := alone(t, 1, values{settings.NameDryRun: "true", settings.NameRemount: "false"})
	volume := f.Volume(objects.Volume{Name: "data"})
	pod := f.run(f.Workload("db", volume).StatefulSet())
	daemon := f.run(f.Workload("daemon", volume).DaemonSet())
	optedOut := f.Workload("opted-out", volume)
	optedOut.Annotations = map[string]string{types.AllowDeletionAnnotation: "false"}
	vetoed := map[reason.Reason]*corev1.Pod{
		reason.OptedOut:              f.run(optedOut.StatefulSet()),
		reason.NoController:          f.run(f.Workload("bare", volume).Pod()),
		reason.ControllerBlacklisted: f.run(f.Workload("machine", volume).OwnedPod("kubevirt.io/v1", "VirtualMachineInstance")),
	}
	heldFor := func(why reason.Reason) {
		t.Helper()
		f.Eventually(string(why), f.untouched(pod), func(ctx context.Context) error {
			count, err := eventCount(ctx, f.Namespace, pod.Name, string(why))
			return errors.Join(err, expect(count > 0, "there is no such Event"))
		})
	}

	f.requestRemount(volume, farFuture)
	f.Eventually("the claim to hear that it is off", oneEvent(f.Namespace, volume.Name, reason.RemountDisabled))
	f.set(settings.NameRemount, "true")
	heldFor(reason.DryRun)
	f.set(settings.NamePaused, "true")
	f.set(settings.NameDryRun, "false")
	heldFor(reason.Paused)
	f.set(settings.NameLogLevel, "loud")
	f.set(settings.NamePaused, "false")
	heldFor(reason.InvalidSetting)
	claim, err := shared.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Get(t.Context(), volume.Name, metav1.GetOptions{})
	must(t, err)
	if receipt, written := claim.Annotations[types.RemountAcceptedAnnotation]; written {
		t.Errorf("under a brake the claim was given %s", receipt)
	}
	f.set(settings.NameNamespaceBlacklist, f.Namespace)
	f.set(settings.NameLogLevel, "info")
	heldFor(reason.NamespaceBlacklisted)

	f.set(settings.NameNamespaceBlacklist, "")
	f.Eventually("the pods with no veto to go", f.Gone(pod), f.Gone(daemon))
	for why, stays := range vetoed {
		f.Eventually(string(why), f.untouched(stays), f.manager.logged(fmt.Sprintf("pod=%s/%s reason=%s", f.Namespace, stays.Name, why)))
	}
	f.patchPod(vetoed[reason.OptedOut], `{"metadata":{"annotations":null}}`)
	f.Eventually("a lifted veto to count", f.Gone(vetoed[reason.OptedOut]))
}

func TestRemountSparesAPodThatChangedAfterItWasRead(t *testing.T) {
	f := alone(t, 1, nil)
	pod, volume := f.database("db", detachDriver)
	f.manager.before(http.MethodDelete, "/pods/"+pod.Name, sync.OnceValue(func() error {
		_, err := shared.Client.CoreV1().Pods(f.Namespace).Patch(t.Context(), pod.Name, k8stypes.MergePatchType,
			[]byte(`{"metadata":{"annotations":{"`+types.AllowDeletionAnnotation+`":"false"}}}`), metav1.PatchOptions{})
		return err
	}))
	f.requestRemount(volume, farFuture)
	f.Eventually("the veto", oneEvent(f.Namespace, pod.Name, reason.OptedOut), f.untouched(pod))
}

func TestRemountTaintsNoNodeForADeleteThatIsRefused(t *testing.T) {
	f := alone(t, 1, nil)
	pod, volume := f.database("db", detachDriver)
	var tries atomic.Int32
	f.manager.before(http.MethodDelete, "/pods/"+pod.Name, func() error { return fmt.Errorf("try %d is refused", tries.Add(1)) })
	f.requestRemount(volume, farFuture)
	f.Eventually("a second try", func(context.Context) error { return expect(tries.Load() > 1, "there were %d", tries.Load()) })
	if writes := f.manager.writes("/nodes/" + f.dying.Name); len(writes) > 0 {
		t.Errorf("the manager wrote %v", writes)
	}
}

func TestRemountReadsTheNodeLive(t *testing.T) {
	f := alone(t, 1, nil)
	pod, volume := f.database("db", detachDriver)
	f.manager.before(http.MethodGet, "/nodes/"+f.dying.Name, sync.OnceValue(func() error {
		_, err := shared.Client.CoreV1().Nodes().Patch(t.Context(), f.dying.Name, k8stypes.MergePatchType,
			[]byte(`{"spec":{"taints":[{"key":"`+types.OutOfServiceTaint+`","effect":"NoSchedule"}]}}`), metav1.PatchOptions{})
		return err
	}))
	f.requestRemount(volume, farFuture)
	f.Eventually("the hold", oneEvent(f.Namespace, pod.Name, reason.NodeNotReady), f.untouched(pod))

	f.editNode(f.dying, func(n *corev1.Node) { n.Spec.Taints = nil })
	f.Eventually("the node's recovery to wake the pod", f.Gone(pod))
}

func TestRemountLeavesAFailoverAlone(t *testing.T) {
	f := alone(t, 2, values{settings.NameTrigger: string(settings.NodeNotReady)})
	volume := f.Volume(objects.Volume{Name: "db"})
	set := f.Workload("db", volume).StatefulSet()
	tolerant(&set.Spec.Template.Spec)
	pod := f.run(set)
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)
	f.dying.Partition()
	f.Eventually("the detach to begin", held(volume, f.dying))
	// The pod is then still running, on a Ready node, with its volume detached by the failover.
	f.manager.before(http.MethodPatch, "/pods/"+pod.Name+"/status", func() error { return errors.New("cut off") })
	allowDeletion := make(chan struct{})
	f.manager.before(http.MethodDelete, "/pods/"+pod.Name, func() error {
		select {
		case <-allowDeletion:
			return nil
		default:
			return errors.New("cut off")
		}
	})
	f.dying.Heal()
	f.Eventually("the return", because(pod, reason.DeletingGracefully), f.NodeReady(f.dying, corev1.ConditionTrue))
	shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
	f.Eventually("the detach to end", func(ctx context.Context) error {
		va, err := shared.Client.StorageV1().VolumeAttachments().Get(ctx, volume.AttachmentName(f.dying.Name), metav1.GetOptions{})
		return errors.Join(err, expect(err != nil || !va.Status.Attached, "it is still attached"))
	})
	noRemount := func(context.Context) error {
		// A deletion that is cut off shows as the loop's retry.
		lines := append(f.manager.logLines("loop=remount"), f.manager.logLines("reason="+string(reason.VolumeDetached))...)
		return expect(len(lines) == 0, "the log has %q", lines)
	}
	f.Consistently(aWhile, "the remount to stand back", noRemount)

	// A replacement on the same node would wait for Kubernetes' check of attachments, once a minute.
	f.editNode(f.dying, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	close(allowDeletion)
	f.Eventually("a clean end", because(pod, reason.Recovered), completed(f.dying))
	f.Consistently(aWhile, "no remount", noRemount, func(context.Context) error {
		writes := f.manager.writes("/" + pod.Namespace + "/pods/" + pod.Name)
		return expect(len(writes) == 1, "beside the failover's deletion, the manager wrote %v", writes)
	})
}
