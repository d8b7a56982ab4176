package twins

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/twins/verdict"
	"github.com/unmoor-io/unmoor/test/twins/workload"
)

// belonging is an object that nothing would make again.
type belonging struct {
	name   string
	exists func() bool
}

// belongingOf goes by UID, since a StatefulSet makes an empty claim in the place of a lost one.
func belongingOf[T metav1.Object](name string, object T, get func(string) (T, error)) belonging {
	return belonging{name, func() bool {
		current, err := get(object.GetName())
		return err == nil && current.GetUID() == object.GetUID()
	}}
}

func (b *batch) belongingsOf(t *twin) (all []belonging) {
	claims, jobs := b.claims.PersistentVolumeClaims(t.Namespace), b.jobs.Jobs(t.Namespace)
	for _, pod := range t.pods {
		if len(pod.OwnerReferences) == 0 {
			all = append(all, belonging{"a pod with no controller", func() bool {
				// One that is Terminating is as good as gone.
				current, err := b.pods.Pods(t.Namespace).Get(pod.Name)
				return err == nil && current.DeletionTimestamp == nil
			}})
		}
		name, _ := workload.Claims(pod)
		claim, err := claims.Get(name)
		if err != nil || t.Storage.Ephemeral {
			continue
		}
		all = append(all, belongingOf("claim "+name, claim, claims.Get))
		if pv, err := b.volumes.Get(claim.Spec.VolumeName); err == nil {
			all = append(all, belongingOf("the volume of claim "+name, pv, b.volumes.Get))
		}
	}
	if job := b.jobOf(t); job != nil {
		all = append(all, belongingOf("the Job", job, jobs.Get))
	}
	return all
}

func (b *batch) jobOf(t *twin) *batchv1.Job {
	if jobs, _ := b.jobs.Jobs(t.Namespace).List(labels.Everything()); len(jobs) > 0 {
		return jobs[0]
	}
	return nil
}

// hazards is what the kubelets know and the API does not show.
type hazards struct {
	detached []kubelet.Mount
	overlaps []kubelet.Overlap
}

func (b *batch) hazards() hazards {
	return hazards{slices.DeleteFunc(b.Kubelets.Mounts(), func(m kubelet.Mount) bool { return !m.Detached }), b.Kubelets.Overlaps()}
}

func (b *batch) observe(t *twin, found hazards) (e verdict.Ending) {
	for _, pod := range b.replicas(t) {
		if b.works(pod) {
			if e.Working++; podReady(pod) {
				e.Ready++
			}
		}
		if slices.ContainsFunc(t.pods, func(old *corev1.Pod) bool { return old.UID == pod.UID }) {
			e.Pods = append(e.Pods, pod.Name)
		} else if b.works(pod) {
			e.Replacements++
		}
	}
	if t.machine != nil {
		witness, err := b.pods.Pods(workload.ForeignNamespace).Get(t.Witness().Name)
		e.Stops, e.WitnessRuns = int(t.machine.stops.Load()), err == nil && b.works(witness)
	}
	for _, object := range t.belongings {
		if object.exists() {
			e.Kept = append(e.Kept, object.name)
		}
	}
	if job := b.jobOf(t); job != nil {
		e.Failed = failed(job)
	}
	for _, m := range found.detached {
		if m.Pod.Namespace == t.Namespace {
			e.CutOff = append(e.CutOff, fmt.Sprintf("%s on %s", m.Pod, m.Node))
		}
	}
	for _, o := range found.overlaps {
		if stillWritable := !o.Old.Detached || t.Storage.NodeOff; stillWritable && o.New.Pod.Namespace == t.Namespace {
			detail := fmt.Sprintf("%s started on %s while %s ran on %s", o.New.Pod, o.New.Node, o.Old.Pod, o.Old.Node)
			e.TwoWriters = append(e.TwoWriters, detail)
		}
	}
	return e
}

func (b *batch) works(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && b.Kubelets.Reachable(pod) && !workload.IsBroken(pod)
}

func failed(job *batchv1.Job) bool {
	return ptr.Deref(job.Status.FailedIndexes, "") != "" || slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget)
	})
}
