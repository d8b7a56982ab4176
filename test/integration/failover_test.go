package integration

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestAPodAndItsVolumeMoveAndTheNodeEndsClean(t *testing.T) {
	f := inParallel(t, 2)
	pod, volume := f.database("db", detachDriver)
	// The finalizer keeps the StatefulSet from racing the manager to the delete.
	f.patchPod(pod, `{"metadata":{"finalizers":["example.com/keep"]}}`)
	f.taint(f.dying, "example.com/theirs")

	f.dying.Partition()
	f.Eventually("the volume to be freed", f.Detached(volume, f.dying), f.NotInUse(volume, f.dying))
	f.patchPod(pod, `{"metadata":{"finalizers":null}}`)
	f.Eventually("the recovery",
		f.Running("db", f.spare), because(pod, reason.Recovered, f.spare.Name), f.tainted(f.dying, types.FailedOverTaint, true),
		oneEvent(f.Namespace, pod.Name, reason.Releasing), oneEvent(f.Namespace, pod.Name, reason.Recovered),
		oneEvent("", f.dying.Name, reason.NodeDown), f.tainted(f.dying, types.AutoscalerTaint, true))

	attachment := volume.AttachmentName(f.dying.Name)
	short := strings.NewReplacer("/api/v1/nodes/"+f.dying.Name, "node", "/apis/storage.k8s.io/v1/volumeattachments/"+attachment, "attachment",
		"/api/v1/namespaces/"+f.Namespace+"/pods/"+pod.Name, "pod")
	var writes []string
	for _, w := range f.manager.writes(f.Namespace, attachment) {
		writes = append(writes, w.method+" "+short.Replace(w.path))
	}
	if diff := cmp.Diff([]string{
		"PATCH node", "PATCH attachment", "DELETE attachment", "PATCH pod/status", "DELETE pod", "PATCH node/status", "PATCH attachment",
	}, writes); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}

	e, spec := f.entry(pod), f.record(f.dying).Spec
	steps := []*metav1.MicroTime{e.StartedAt, e.FencedAt, e.ReleasedAt, e.FreedAt, e.RecoveredAt}
	everyStepTimed := !slices.Contains(steps, nil)
	provedByDetach := slices.Equal(e.Proofs, []v1alpha1.Proof{v1alpha1.ProofDetach})
	if !everyStepTimed || !provedByDetach || e.Owner.Kind != "StatefulSet" || spec.BootID == "" || spec.NodeUID == "" {
		t.Errorf("the record is incomplete: %+v %+v", spec, e)
	}

	f.dying.Heal()
	f.Eventually("our taints to go", f.tainted(f.dying, types.FailedOverTaint, false), f.tainted(f.dying, types.AutoscalerTaint, false))
	if mounted := f.dying.Mounted(); len(mounted) > 0 {
		t.Errorf("the taint went while the node still had %v", mounted)
	}
	f.Eventually("the record to close",
		completed(f.dying), f.tainted(f.dying, "example.com/theirs", true), oneEvent("", f.dying.Name, reason.NodeReturned))
}

func TestEachKindOfPodIsTreatedAsChosen(t *testing.T) {
	f := inParallel(t, 2)
	workload := func(name string, annotations ...string) objects.Workload {
		w := f.Workload(name, f.Volume(objects.Volume{Name: name}))
		if len(annotations) > 0 {
			w.Annotations = map[string]string{annotations[0]: annotations[1]}
		}
		return w
	}
	withScratch := workload("scratch").StatefulSet()
	withScratch.Spec.Template.Spec.Volumes = append(withScratch.Spec.Template.Spec.Volumes,
		corev1.Volume{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		corev1.Volume{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "key"}}},
		corev1.Volume{Name: "log", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/log"}}})
	agent := workload("agent")
	agent.Nodes = []string{f.dying.Name}

	want := map[*corev1.Pod]reason.Reason{
		f.run(workload("web").Deployment()): reason.Recovered,
		f.run(workload("batch").Job()):      reason.Recovered,
		f.run(withScratch):                  reason.Recovered,
		f.run(workload("postgres").OwnedPod("postgresql.cnpg.io/v1", "Cluster")):      reason.AwaitingReplacement,
		f.run(workload("clone").OwnedPod("apps.kruise.io/v1alpha1", "CloneSet")):      reason.AwaitingReplacement,
		f.run(workload("chosen", "longhorn.io/allow-deletion", "Yes").Pod()):          reason.Released,
		f.run(workload("bare").Pod()):                                                 reason.NotSelected,
		f.run(workload("vm").OwnedPod("kubevirt.io/v1", "VirtualMachineInstance")):    reason.ControllerBlacklisted,
		f.run(workload("kept", types.AllowDeletionAnnotation, "false").StatefulSet()): reason.OptedOut,
		f.run(agent.DaemonSet()):                    reason.DaemonSetPod,
		f.run(f.Workload("stateless").Deployment()): reason.NoPersistentVolume,
	}
	f.dying.PowerOff()
	for pod, why := range want {
		f.Eventually(pod.Name+" to be "+string(why), because(pod, why))
	}
	for pod, why := range want {
		if why.Outcome() == reason.Ignored {
			must(t, f.untouched(pod)(t.Context()))
		} else {
			f.Eventually(pod.Name+" to be gone", f.Gone(pod))
		}
	}
}

func TestAnUpdateOfOnlyDeletionTimestampFreesThePodAtItsDeadline(t *testing.T) {
	f := inParallel(t, 2)
	volume := f.Volume(objects.Volume{Name: "data"})
	set := f.Workload("db", volume).StatefulSet()
	tolerant(&set.Spec.Template.Spec)
	pod := f.run(set)
	f.dying.PowerOff()
	f.Eventually("the wait for the eviction", because(pod, reason.WaitingForEviction))

	f.deletePod(pod, 8)
	deadline := f.getPod(pod).DeletionTimestamp.Time
	f.Eventually("the deadline to be shown", because(pod, reason.WaitingForDeadline, deadline.UTC().Format(time.RFC3339)))
	f.Eventually("the recovery", because(pod, reason.Recovered))
	if first := f.manager.writes(f.Namespace)[0]; first.at.Before(deadline) {
		t.Errorf("%v came before the deadline %v", first, deadline)
	}
}

func TestAReplacementWithTheSameNameSurvives(t *testing.T) {
	// The guard of each of the two writes is tried.
	for _, write := range []struct{ method, suffix string }{{http.MethodPatch, "/status"}, {http.MethodDelete, ""}} {
		t.Run(write.method, func(t *testing.T) {
			f := inParallel(t, 2)
			volume := f.Volume(objects.Volume{Name: "data"})
			workload := f.Workload("db", volume)
			pod := workload.OwnedPod("example.com/v1", "Database")
			// Kubernetes' own eviction deletes by name alone, and could hit the replacement.
			tolerant(&pod.Spec)
			pod = f.run(pod)

			replacement := workload.OwnedPod("example.com/v1", "Database")
			replacement.Spec.NodeName = f.spare.Name
			swapped := make(chan error, 1)
			var once sync.Once
			f.manager.before(write.method, f.Namespace+"/pods/"+pod.Name+write.suffix, func() error {
				once.Do(func() {
					err := shared.Client.CoreV1().Pods(f.Namespace).Delete(context.Background(), pod.Name, *metav1.NewDeleteOptions(0))
					if err == nil {
						err = shared.Create(context.Background(), replacement)
					}
					swapped <- err
				})
				return nil
			})
			f.dying.PowerOff()
			f.deletePod(pod, 1)
			f.Eventually("the recovery", because(pod, reason.Recovered))
			must(t, <-swapped)
			if survivor := f.AwaitRunning("db", f.spare); survivor.UID != replacement.UID {
				t.Errorf("the running pod is %s, not the replacement %s", survivor.UID, replacement.UID)
			}
		})
	}
}

func TestPodsThatShareAVolumeMoveTogether(t *testing.T) {
	f := inParallel(t, 2)
	volume := f.Volume(objects.Volume{Name: "data"})
	first := f.run(f.Workload("first", volume).StatefulSet())
	set := f.Workload("second", volume).StatefulSet()
	tolerant(&set.Spec.Template.Spec)
	second := f.run(set)

	f.dying.PowerOff()
	f.Eventually("the first to wait for the second", because(first, reason.VolumeShared, second.Name), f.untouched(first, volume))
	f.deletePod(second, 1)
	f.Eventually("both to move", because(first, reason.Recovered), because(second, reason.Recovered), f.Detached(volume, f.dying))
}

func TestAVolumeLeftByAForceDeletedPodIsFreed(t *testing.T) {
	f := inParallel(t, 2)
	pod, volume := f.database("db", detachDriver)
	f.editNode(f.dying, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	f.dying.PowerOff()
	f.deletePod(pod, 0)

	recoveredByDetach := recordMatches(f.dying, func(s v1alpha1.NodeFailoverStatus) bool {
		return len(s.Pods) == 1 && s.Pods[0].WaitsElsewhere && s.Pods[0].Reason == reason.Recovered && s.Volumes[0].Proof == v1alpha1.ProofDetach
	})
	f.Eventually("the waiting pod to run", f.Running("db", f.spare), f.Detached(volume, f.dying), recoveredByDetach, f.untouched(pod))
}

func TestAPodsOwnFinalizerDoesNotKeepItsVolume(t *testing.T) {
	f := inParallel(t, 2)
	volume := f.Volume(objects.Volume{Name: "data"})
	workload := f.Workload("web", volume)
	workload.Finalizers = []string{"example.com/backup"}
	deployment := workload.Deployment()
	// An eviction would set DisruptionTarget too.
	tolerant(&deployment.Spec.Template.Spec)
	pod := f.run(deployment)

	f.dying.PowerOff()
	f.Eventually("the node to be down", because(pod, reason.WaitingForEviction))
	f.deletePod(pod, 1)
	f.Eventually("the replacement to run", f.Running("web", f.spare), f.Detached(volume, f.dying),
		because(pod, reason.BlockedByFinalizer, "example.com/backup"), oneEvent(f.Namespace, pod.Name, reason.BlockedByFinalizer))
	status := f.getPod(pod).Status
	disrupted := slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "DeletionByUnmoor"
	})
	if status.Phase != corev1.PodFailed || !disrupted {
		t.Errorf("the pod's status is %+v", status)
	}
	if released, writes := f.record(f.dying).Status.ReleasedPods, f.manager.writes("/pods/"+pod.Name); released != 1 || len(writes) != 2 {
		t.Errorf("the pod was counted %d times, with the writes %v", released, writes)
	}
}

func TestAReplacementOnASecondDeadNodeIsMovedAgain(t *testing.T) {
	f := inParallel(t, 3)
	second := f.Nodes[1]
	pod, _ := f.database("db", detachDriver)
	f.editNode(f.spare, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	// The second node dies just as the pod is released, so the scheduler still takes it for healthy.
	f.manager.before(http.MethodPatch, f.Namespace+"/pods/"+pod.Name+"/status", func() error {
		second.PowerOff()
		return nil
	})
	f.dying.PowerOff()
	f.Eventually("the replacement to land on the second node", func(ctx context.Context) error {
		current, err := shared.Client.CoreV1().Pods(f.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return expect(current.Spec.NodeName == second.Name, "it is on %q", current.Spec.NodeName)
	})
	f.editNode(f.spare, func(n *corev1.Node) { n.Spec.Unschedulable = false })
	f.Eventually("the pod to run on the third", f.Running("db", f.spare), because(pod, reason.Recovered),
		recordMatches(second, func(s v1alpha1.NodeFailoverStatus) bool { return s.ReleasedPods == 1 }))
}

func TestANodesClockPlaysNoPart(t *testing.T) {
	for name, offset := range map[string]time.Duration{"ahead": 24 * time.Hour, "behind": -24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			f := inParallel(t, 0)
			f.dying, f.spare = f.AddNodesWithClockOffset(1, offset)[0], f.AddNodes(1)[0]
			volume := f.Volume(objects.Volume{Name: "data"})
			workload := f.Workload("db", volume)
			workload.GracePeriodSeconds = 5
			pod := f.run(workload.StatefulSet())

			f.dying.PowerOff()
			f.Eventually("the recovery", because(pod, reason.Recovered))
			if e := f.entry(pod); e.StartedAt.Sub(e.DeletionRequestedAt.Time) < 5*time.Second {
				t.Errorf("the failover started at %v, within the grace period from %v", e.StartedAt, e.DeletionRequestedAt)
			}
		})
	}
}
