package selection

import (
	"math"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func (r *Review) whyJobWouldNot(job *batchv1.Job, m Member) string {
	switch {
	case ptr.Deref(job.Spec.Suspend, false) || ptr.Deref(job.Spec.Parallelism, 1) == 0:
		return "is suspended, and would not replace the pod"
	case job.Spec.Completions == nil && job.Status.Succeeded > 0:
		return "has a pod that succeeded, and so starts no other"
	}
	// A missing annotation means no failures.
	indexFailures, _ := strconv.Atoi(m.Preflight.Pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
	switch action := failureAction(job.Spec.PodFailurePolicy, m.Preflight.Pod); {
	case action == batchv1.PodFailurePolicyActionIgnore:
		return ""
	case action != batchv1.PodFailurePolicyActionCount:
		return "would answer the pod's deletion with " + string(action) + ", by its podFailurePolicy"
	case indexFailures >= int(ptr.Deref(job.Spec.BackoffLimitPerIndex, math.MaxInt32)):
		return "has no retry left for the pod's index, which would fail for good"
	case r.failuresAfterOutage(job, m) > ptr.Deref(job.Spec.BackoffLimit, math.MaxInt32):
		return "has too few retries left, and would fail for good. A podFailurePolicy that ignores DisruptionTarget would prevent that"
	default:
		return ""
	}
}

// failuresAfterOutage counts each of the Job's pods on a node that is down, since all of those may be stopped.
func (r *Review) failuresAfterOutage(job *batchv1.Job, m Member) int32 {
	uncounted := ptr.Deref(job.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{}).Failed
	failures := job.Status.Failed + int32(len(uncounted)) + 1
	for _, sibling := range r.around.Siblings(m.Pod) {
		if sibling.UID != m.UID && sibling.Live() && r.unhealthy().Has(sibling.Node) {
			failures++
		}
	}
	return failures
}

// failureAction applies a policy, which may be nil, to the pod as its release leaves it: with
// the condition DisruptionTarget, and with no exit code that it does not have already.
func failureAction(policy *batchv1.PodFailurePolicy, pod *corev1.Pod) batchv1.PodFailurePolicyAction {
	released := map[corev1.PodConditionType]corev1.ConditionStatus{}
	for _, condition := range pod.Status.Conditions {
		released[condition.Type] = condition.Status
	}
	released[corev1.DisruptionTarget] = corev1.ConditionTrue
	released[corev1.PodReady], released[corev1.ContainersReady] = corev1.ConditionFalse, corev1.ConditionFalse
	hasCondition := func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool { return released[c.Type] == c.Status }
	for _, rule := range ptr.Deref(policy, batchv1.PodFailurePolicy{}).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, hasCondition) {
			return rule.Action
		}
		if rule.OnExitCodes != nil && hasExitCode(pod, rule.OnExitCodes) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func hasExitCode(pod *corev1.Pod, codes *batchv1.PodFailurePolicyOnExitCodesRequirement) bool {
	containers := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	return slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
		exit := c.State.Terminated
		if exit == nil || exit.ExitCode == 0 || ptr.Deref(codes.ContainerName, c.Name) != c.Name {
			return false
		}
		return slices.Contains(codes.Values, exit.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
	})
}
