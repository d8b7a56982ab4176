package cluster

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// Preflight is what the API server said when it was asked about one pod's failover. These objects are too many
// or too large to watch, so they are read only for a pod that may be stopped while it runs.
type Preflight struct {
	// Pending is true while there is no recent answer. Failure says why none could be had. Either leaves the rest empty.
	Pending bool
	Failure string

	// Refusal is the answer to a dry run of the writes that release the pod, if one was refused.
	Refusal string
	// Pod is the whole pod, which stands for its replacement.
	Pod *corev1.Pod
	// At most one of these is set: the pod's controller.
	StatefulSet *appsv1.StatefulSet
	ReplicaSet  *appsv1.ReplicaSet
	Job         *batchv1.Job
	// Missing names the objects that the pod refers to, and that do not exist or are being deleted.
	Missing     []string
	Quotas      []corev1.ResourceQuota
	LimitRanges []corev1.LimitRange
	// Webhooks holds those that fail closed, and would be asked about the replacement's creation.
	Webhooks []Webhook
	// AttacherLeaders holds, by driver, the holder of its attacher's leader Lease. It is read only if the node runs an attacher.
	AttacherLeaders map[string]string
}

// Answered is false for nil, which stands for a pod that a command did not ask about.
func (p *Preflight) Answered() bool { return p != nil && !p.Pending && p.Failure == "" }

// Webhook is an admission webhook that pods in the cluster serve.
type Webhook struct {
	Name string
	// Nodes has the node of each endpoint that is ready, or "" for one that names none.
	Nodes []string
}
