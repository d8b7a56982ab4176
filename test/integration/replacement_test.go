package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

// forecast holds while plan gives the pod that reason, or with "" has it move.
func (f *fixture) forecast(pod *corev1.Pod, why reason.Reason, parts ...string) await.Condition {
	return func(context.Context) error {
		plan, _ := asJSON[report.Plan](f.t, "plan", f.dying.Name)
		i := slices.IndexFunc(plan.Pods, func(p report.PodPlan) bool { return p.Name == pod.Name })
		if i < 0 {
			return fmt.Errorf("the plan lacks %s", pod.Name)
		}
		p := plan.Pods[i]
		expected := p.Reason == why || why == "" && p.Moves
		return errors.Join(expect(expected, "plan says %s: %s", p.Reason, p.Message), contains(p.Message, parts...))
	}
}

// leftRunning expects plan to give the reason beforehand, and the manager and explain to give it in a partition.
func (f *fixture) leftRunning(pod *corev1.Pod, why reason.Reason, parts ...string) {
	f.t.Helper()
	f.Eventually("plan to say so", f.forecast(pod, why, parts...))
	f.stays(pod, why, objects.Volume{Namespace: f.Namespace, Name: "data", Driver: detachDriver})
	f.Eventually("one answer", because(pod, why, parts...), f.forecast(pod, why),
		f.prints(false, []string{"explain", f.Namespace + "/" + pod.Name}, string(why)))
}

// moves expects plan to promise that, and the pods to run again after a partition.
func (f *fixture) moves(pods ...*corev1.Pod) {
	f.t.Helper()
	for _, pod := range pods {
		f.Eventually("plan to promise the move", f.forecast(pod, ""))
	}
	f.dying.Partition()
	for _, pod := range pods {
		f.Eventually("the move", because(pod, reason.Recovered))
	}
}

func (f *fixture) withData() objects.Workload {
	return f.Workload("db", f.Volume(objects.Volume{Name: "data"}))
}

// object creates one from YAML, in which %[1]s is the fixture's namespace.
func (f *fixture) object(manifest string, args ...any) *unstructured.Unstructured {
	f.t.Helper()
	object := parse(f.t, fmt.Sprintf(manifest+"\n# %[1]s", append([]any{f.Namespace}, args...)...))[0]
	f.Create(object)
	return object
}

func (f *fixture) runJob(edit func(*batchv1.JobSpec)) *corev1.Pod {
	job := f.withData().Job()
	tolerant(&job.Spec.Template.Spec)
	edit(&job.Spec)
	return f.run(job)
}

func (f *fixture) podNamed(name string) (pod *corev1.Pod) {
	f.t.Helper()
	f.Eventually(name+" to run", func(ctx context.Context) (err error) {
		if pod, err = shared.Client.CoreV1().Pods(f.Namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return expect(pod.Status.Phase == corev1.PodRunning, "it is %s", pod.Status.Phase)
	})
	return pod
}

// runInOrder runs an OrderedReady StatefulSet of two on the dying node. Their volume needs no fence, so that each can move alone.
func (f *fixture) runInOrder() (first, second *corev1.Pod) {
	volume := f.Volume(objects.Volume{Name: "data", Driver: noneDriver, AccessMode: corev1.ReadWriteMany})
	set := f.Workload("db", volume).StatefulSet()
	tolerant(&set.Spec.Template.Spec)
	set.Spec.Replicas, set.Spec.PodManagementPolicy = new(int32(2)), appsv1.OrderedReadyPodManagement
	for _, node := range f.Nodes[1:] {
		f.taint(node, "later")
	}
	f.Create(set)
	first, second = f.podNamed("db-0"), f.podNamed("db-1")
	for _, node := range f.Nodes[1:] {
		f.untaint(node, "later")
	}
	return first, second
}

func TestAPodIsLeftRunningUnlessItsOwnerWouldReplaceIt(t *testing.T) {
	sideBySide(t, early, map[string]func(*fixture){
		"a lower ordinal is down": func(f *fixture) {
			first, second := f.runInOrder()
			f.patchPod(first, fmt.Sprintf(`{"metadata":{"annotations":{%q:"false"}}}`, types.AllowDeletionAnnotation))
			f.leftRunning(second, reason.NoReplacement, "until db-0 is Ready")
		},
		"but it follows one that moves": func(f *fixture) {
			first, second := f.runInOrder()
			f.moves(first, second)
			if ran, stopped := f.entry(first).RecoveredAt, f.entry(second).StartedAt; stopped.Before(ran) {
				f.t.Errorf("the second was stopped at %v, and the first ran again at %v", stopped, ran)
			}
		},
		"a template that has never run": func(f *fixture) {
			set := f.withData().StatefulSet()
			tolerant(&set.Spec.Template.Spec)
			set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
			pod := f.run(set)
			_, err := shared.Client.AppsV1().StatefulSets(f.Namespace).Patch(f.t.Context(), "db", k8stypes.MergePatchType,
				[]byte(`{"spec":{"template":{"metadata":{"labels":{"version":"2"}}}}}`), metav1.PatchOptions{})
			must(f.t, err)
			f.leftRunning(pod, reason.NoReplacement, "which no Ready pod has")
		},
		"an owner that is being deleted": func(f *fixture) {
			set := f.withData().StatefulSet()
			tolerant(&set.Spec.Template.Spec)
			set.Finalizers = []string{"example.com/keep"}
			pod := f.run(set)
			must(f.t, shared.Delete(f.t.Context(), set))
			f.leftRunning(pod, reason.NoReplacement, "StatefulSet db has been deleted")
		},
		"no owner": func(f *fixture) {
			bare := f.withData().Pod()
			tolerant(&bare.Spec)
			bare.Annotations = map[string]string{types.AllowDeletionAnnotation: "true"}
			pod := f.run(bare)
			f.leftRunning(pod, reason.NoReplacement, "no controller")
			f.deletePod(pod, 30)
			f.Eventually("its release once it is evicted", f.Gone(pod))
		},
		"a Job with no retry": func(f *fixture) {
			pod := f.runJob(func(job *batchv1.JobSpec) { job.BackoffLimit = new(int32(0)) })
			f.leftRunning(pod, reason.NoReplacement, "too few retries")
		},
		"but not one that ignores disruptions": func(f *fixture) {
			f.moves(f.runJob(func(job *batchv1.JobSpec) {
				anyExit := &batchv1.PodFailurePolicyOnExitCodesRequirement{
					Operator: batchv1.PodFailurePolicyOnExitCodesOpNotIn, Values: []int32{1},
				}
				disrupted := []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}}
				job.BackoffLimit, job.PodFailurePolicy = new(int32(0)), &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{
					{Action: batchv1.PodFailurePolicyActionFailJob, OnExitCodes: anyExit},
					{Action: batchv1.PodFailurePolicyActionIgnore, OnPodConditions: disrupted},
				}}
			}))
		},
	})
}

func requesting(cpu string) func(*corev1.PodSpec) {
	return func(s *corev1.PodSpec) {
		s.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	}
}

// fillOthers runs a pod without a volume on each of the other nodes.
func (f *fixture) fillOthers(edit func(*corev1.PodSpec)) {
	for _, node := range f.Nodes[1:] {
		filler := f.Workload("filler").Pod()
		filler.Name, filler.Spec.NodeName = node.Name, node.Name
		edit(&filler.Spec)
		f.Create(filler)
	}
}

// register gives the node the driver, with room for so many volumes.
func (f *fixture) register(node *kubelet.Node, volumes int32) {
	f.t.Helper()
	csiNodes := shared.Client.StorageV1().CSINodes()
	csiNode, err := csiNodes.Get(f.t.Context(), node.Name, metav1.GetOptions{})
	must(f.t, err)
	csiNode.Spec.Drivers = []storagev1.CSINodeDriver{
		{Name: detachDriver, NodeID: node.Name, Allocatable: &storagev1.VolumeNodeResources{Count: &volumes}},
	}
	_, err = csiNodes.Update(f.t.Context(), csiNode, metav1.UpdateOptions{})
	must(f.t, err)
}

// fillersIn is a term for the fillers, if their namespace has that name.
func fillersIn(namespace string) []corev1.PodAffinityTerm {
	terms := against("filler")
	terms[0].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	return terms
}

func avoiding(terms []corev1.PodAffinityTerm) func(*corev1.PodSpec) {
	return func(s *corev1.PodSpec) {
		s.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	}
}

func TestAPodIsLeftRunningUnlessItsReplacementWouldBeScheduled(t *testing.T) {
	asItIs := func(*corev1.PodSpec) {}
	sideBySide(t, early, map[string]func(*fixture){
		"a host port": func(f *fixture) {
			listening := func(s *corev1.PodSpec) {
				s.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
			}
			pod := f.runTolerant(f.withData(), listening)
			f.fillOthers(listening)
			f.leftRunning(pod, reason.NowhereToGo, "2 by a host port")
		},
		"anti-affinity to a namespace": func(f *fixture) {
			pod := f.runTolerant(f.withData(), avoiding(fillersIn(f.Namespace)))
			f.fillOthers(asItIs)
			f.leftRunning(pod, reason.NowhereToGo, "2 by pod anti-affinity")
		},
		"but not to another namespace": func(f *fixture) {
			pod := f.runTolerant(f.withData(), avoiding(fillersIn("other")))
			f.fillOthers(asItIs)
			f.moves(pod)
		},
		"affinity to a namespace": func(f *fixture) {
			other := newFixture(f.t, 0)
			other.spare = f.dying
			other.runOnSpare(other.Namespace, "filler", asItIs)
			pod := f.runTolerant(f.withData(), func(s *corev1.PodSpec) {
				s.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: fillersIn(other.Namespace)}
			})
			f.fillOthers(asItIs)
			f.leftRunning(pod, reason.NowhereToGo, "2 by pod affinity")
		},
		"CPU": func(f *fixture) {
			pod := f.runTolerant(f.withData(), requesting("200"))
			f.fillOthers(requesting("200"))
			f.leftRunning(pod, reason.NowhereToGo, "2 by a lack of free cpu")
			f.deletePod(pod, 30)
			f.Eventually("its release once it is evicted", f.Gone(pod))
		},
		"room for one of two": func(f *fixture) {
			f.taint(f.Nodes[1], "closed")
			f.taint(f.spare, "later")
			first := f.runTolerant(f.Workload("a", f.Volume(objects.Volume{Name: "a"})), requesting("100"))
			second := f.runTolerant(f.withData(), requesting("100"))
			f.fillOthers(requesting("100"))
			f.untaint(f.spare, "later")
			f.leftRunning(second, reason.NowhereToGo, "1 by a lack of free cpu")
			f.Eventually("the first to move", because(first, reason.Recovered), f.untouched(second))
		},
		"a node without the driver": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			f.register(f.dying, 10)
			f.register(f.Nodes[1], 10)
			f.leftRunning(pod, reason.NowhereToGo, f.spare.Name, "is not registered")
			f.register(f.spare, 10)
			f.Eventually("it to move once every node has it", because(pod, reason.Recovered))
		},
		"the limit on attached volumes": func(f *fixture) {
			pod := f.runTolerant(f.Workload("db", f.Volume(objects.Volume{Name: "data"}), f.Volume(objects.Volume{Name: "logs"})))
			for _, node := range f.Nodes {
				f.register(node, 1)
			}
			f.leftRunning(pod, reason.NowhereToGo, "2 by the limit on attached volumes")
		},
		"but scratch space on a local disk is made anew": func(f *fixture) {
			class := f.object(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s},
provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`)
			for _, node := range f.Nodes {
				pv := objects.Volume{Namespace: f.Namespace, Name: node.Name, Nodes: []string{node.Name}}.PV()
				pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/scratch"}}
				pv.Spec.ClaimRef, pv.Spec.StorageClassName = nil, class.GetName()
				f.Create(pv)
			}
			claim := objects.Volume{}.Claim().Spec
			claim.VolumeName, claim.StorageClassName = "", new(class.GetName())
			f.moves(f.runTolerant(f.withData(), func(s *corev1.PodSpec) {
				s.Volumes = append(s.Volumes, corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{
					Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim}},
				}})
			}))
		},
	})
}
