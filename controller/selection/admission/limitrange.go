package admission

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

func applyDefaults(pod *corev1.Pod, ranges []corev1.LimitRange) {
	for _, r := range ranges {
		for _, item := range r.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			for _, c := range containersOf(pod) {
				c.Resources.Limits = withDefaults(c.Resources.Limits, item.Default)
				c.Resources.Requests = withDefaults(c.Resources.Requests, item.DefaultRequest)
			}
		}
	}
}

func withDefaults(own, defaults corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, own)
	return merged
}

func whyOutOfRange(pod *corev1.Pod, ranges []corev1.LimitRange) string {
	subjects := map[corev1.LimitType][]corev1.ResourceRequirements{corev1.LimitTypePod: {totalOf(pod)}}
	for _, c := range containersOf(pod) {
		subjects[corev1.LimitTypeContainer] = append(subjects[corev1.LimitTypeContainer], c.Resources)
	}
	for _, r := range ranges {
		for _, item := range r.Spec.Limits {
			for _, subject := range subjects[item.Type] {
				if name, broken := firstOutOfRange(subject, item); broken {
					return fmt.Sprintf("its %s is outside LimitRange %s", name, r.Name)
				}
			}
		}
	}
	return ""
}

func totalOf(pod *corev1.Pod) corev1.ResourceRequirements {
	var options resourcehelper.PodResourcesOptions
	return corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}
}

func firstOutOfRange(subject corev1.ResourceRequirements, item corev1.LimitRangeItem) (_ corev1.ResourceName, found bool) {
	named := withDefaults(withDefaults(item.Min, item.Max), withDefaults(item.Default, item.MaxLimitRequestRatio))
	for _, name := range slices.Sorted(maps.Keys(named)) {
		request, limit := subject.Requests[name], subject.Limits[name]
		_, limited := subject.Limits[name]
		least, most, ratio := item.Min[name], item.Max[name], item.MaxLimitRequestRatio[name]
		tooSmall := request.Cmp(least) < 0
		tooLarge := !most.IsZero() && (!limited || limit.Cmp(most) > 0)
		// Only a default can bring this about.
		limitBelowRequest := limited && limit.Cmp(request) < 0
		// In thousandths, a pod that is exactly at the ratio is not rounded over it.
		milliRatio := float64(limit.MilliValue()) / float64(request.MilliValue()) * 1000
		tooFarApart := !ratio.IsZero() && (!limited || milliRatio > float64(ratio.MilliValue()))
		if tooSmall || tooLarge || limitBelowRequest || tooFarApart {
			return name, true
		}
	}
	return "", false
}
