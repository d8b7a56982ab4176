package objects

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// WorkloadLabel is on every pod of a Workload, with its name as the value.
const WorkloadLabel = "app.kubernetes.io/name"

// Workload describes pods. Its methods wrap them in one kind or another.
type Workload struct {
	Namespace, Name string
	// Nodes, if there are any, are the only ones that the pods may run on. The
	// scheduler picks the first whenever it can.
	Nodes []string
	// Claims are the names of the claims that every pod mounts.
	Claims []string
	// Annotations and Finalizers go on the pods.
	Annotations map[string]string
	Finalizers  []string
	// GracePeriodSeconds is 1 unless set. With 0 a pod would never be Terminating.
	GracePeriodSeconds int64
}

// StatefulSet returns a StatefulSet, whose first pod is Name-0.
func (w Workload) StatefulSet() *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: w.meta(), Spec: appsv1.StatefulSetSpec{
		Selector: w.selector(), Template: w.template(),
		ServiceName: w.Name, PodManagementPolicy: appsv1.ParallelPodManagement,
	}}
}

// Deployment returns a Deployment.
func (w Workload) Deployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: w.meta(), Spec: appsv1.DeploymentSpec{
		Selector: w.selector(), Template: w.template(),
	}}
}

// DaemonSet returns a DaemonSet, with a pod on each of Nodes.
func (w Workload) DaemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: w.meta(), Spec: appsv1.DaemonSetSpec{Selector: w.selector(), Template: w.template()}}
}

// Job returns a Job, whose pods run until they are deleted.
func (w Workload) Job() *batchv1.Job {
	template := w.template()
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: w.meta(), Spec: batchv1.JobSpec{
		Template: template,
	}}
}

// Pod returns one pod with no owner.
func (w Workload) Pod() *corev1.Pod {
	template := w.template()
	template.Namespace, template.Name = w.Namespace, w.Name
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

// OwnedPod returns one pod with an operator's kind as its controller. The cluster
// must not serve that kind: the garbage collector then cannot look the owner up,
// and leaves the pod alone. Nothing replaces the pod when it is deleted.
func (w Workload) OwnedPod(apiVersion, kind string) *corev1.Pod {
	pod := w.Pod()
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: apiVersion, Kind: kind, Name: w.Name, UID: uuid.NewUUID(), Controller: new(true),
	}}
	return pod
}

func (w Workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}
}

func (w Workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{WorkloadLabel: w.Name}}
}

func (w Workload) template() corev1.PodTemplateSpec {
	container := corev1.Container{Name: "app", Image: "app.invalid/app:1"}
	spec := corev1.PodSpec{TerminationGracePeriodSeconds: new(cmp.Or(w.GracePeriodSeconds, 1))}
	for _, claim := range w.Claims {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: claim, MountPath: "/mnt/" + claim})
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
	spec.Containers = []corev1.Container{container}
	if len(w.Nodes) > 0 {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: anyOf(w.Nodes),
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: anyOf(w.Nodes[:1]).NodeSelectorTerms[0]},
			},
		}}
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      w.selector().MatchLabels,
			Annotations: maps.Clone(w.Annotations),
			Finalizers:  slices.Clone(w.Finalizers),
		},
		Spec: spec,
	}
}

func anyOf(nodes []string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: slices.Clone(nodes)},
		},
	}}}
}
