// Package admission says whether Kubernetes' own admission plugins would take a pod again. Their rules
// apply only when a pod is created, so one that runs may have come before them.
package admission

import (
	"cmp"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// WhyRefused is empty if a pod like this one would be admitted once this one is gone.
func WhyRefused(pod *corev1.Pod, namespaceLabels map[string]string, ranges []corev1.LimitRange, quotas []corev1.ResourceQuota) string {
	pod = pod.DeepCopy()
	pod.Spec.EphemeralContainers = nil
	applyDefaults(pod, ranges)
	return cmp.Or(whyOutOfRange(pod, ranges), whyInsecure(pod, namespaceLabels), whyOverQuota(pod, quotas))
}

var podSecurity = sync.OnceValue(func() policy.Evaluator {
	// NewEvaluator fails only for invalid custom checks, and these are the defaults.
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil)
	return evaluator
})

var unlabelled = api.Policy{Enforce: api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}}

func whyInsecure(pod *corev1.Pod, namespaceLabels map[string]string) string {
	// A label that cannot be read counts as the strictest, as it does in the API server.
	levels, _ := api.PolicyToEvaluate(namespaceLabels, unlabelled)
	result := policy.AggregateCheckResults(podSecurity().EvaluatePod(levels.Enforce, &pod.ObjectMeta, &pod.Spec))
	if result.Allowed {
		return ""
	}
	return fmt.Sprintf("the Namespace enforces the Pod Security level %s (%s)", levels.Enforce.Level, result.ForbiddenReason())
}

// containersOf points into the pod.
func containersOf(pod *corev1.Pod) (all []*corev1.Container) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			all = append(all, &containers[i])
		}
	}
	return all
}
