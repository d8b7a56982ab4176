package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// limit is one line of a ResourceQuota.
type limit struct {
	quota      string
	name       corev1.ResourceName
	hard, used resource.Quantity
}

// limitsOn lists the lines of the quotas whose scope the pod is in.
func limitsOn(pod *corev1.Pod, quotas []corev1.ResourceQuota) (limits []limit) {
	for _, quota := range quotas {
		if !inScope(pod, quota.Spec) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			limits = append(limits, limit{quota.Name, name, quota.Status.Hard[name], quota.Status.Used[name].DeepCopy()})
		}
	}
	return limits
}

// whyOverQuota needs no sum: the pod gives back what its replacement takes, so that fits unless the quota is exceeded already.
func whyOverQuota(pod *corev1.Pod, quotas []corev1.ResourceQuota) string {
	for _, l := range limitsOn(pod, quotas) {
		switch share := shareOf(pod, l.name); {
		case !statedByAll(pod, l.name):
			return fmt.Sprintf("ResourceQuota %s needs each container to state its %s", l.quota, l.name)
		case !share.IsZero() && l.used.Cmp(l.hard) > 0:
			return fmt.Sprintf("ResourceQuota %s is exceeded for %s", l.quota, l.name)
		}
	}
	return ""
}

// WhyNoRoomBeside is empty if the quotas have room for a pod like this one while this one still counts.
func WhyNoRoomBeside(pod *corev1.Pod, quotas []corev1.ResourceQuota) string {
	for _, l := range limitsOn(pod, quotas) {
		share := shareOf(pod, l.name)
		l.used.Add(share)
		if !share.IsZero() && l.used.Cmp(l.hard) > 0 {
			return fmt.Sprintf("ResourceQuota %s has too little left of %s", l.quota, l.name)
		}
	}
	return ""
}

// amountOf looks up a quota's name for a resource, such as cpu, requests.cpu or limits.cpu.
func amountOf(resources corev1.ResourceRequirements, name corev1.ResourceName) (amount resource.Quantity, stated bool) {
	list := resources.Requests
	if strings.HasPrefix(string(name), limitsPrefix) {
		list = resources.Limits
	}
	amount, stated = list[withoutPrefix(name)]
	return amount, stated
}

const limitsPrefix = "limits."

func withoutPrefix(name corev1.ResourceName) corev1.ResourceName {
	return corev1.ResourceName(strings.TrimPrefix(strings.TrimPrefix(string(name), limitsPrefix), corev1.DefaultResourceRequestsPrefix))
}

// statedByAll is false if a quota on CPU or memory cannot count one of the containers.
func statedByAll(pod *corev1.Pod, name corev1.ResourceName) bool {
	required := withoutPrefix(name) == corev1.ResourceCPU || withoutPrefix(name) == corev1.ResourceMemory
	return !required || pod.Spec.Resources != nil || !slices.ContainsFunc(containersOf(pod), func(c *corev1.Container) bool {
		_, stated := amountOf(c.Resources, name)
		return !stated
	})
}

// shareOf is what a quota counts for the pod and its ephemeral volumes.
func shareOf(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	var claims, storage resource.Quantity
	one := *resource.NewQuantity(1, resource.DecimalSI)
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil {
			claims.Add(one)
			storage.Add(*volume.Ephemeral.VolumeClaimTemplate.Spec.Resources.Requests.Storage())
		}
	}
	switch name {
	case corev1.ResourcePods, "count/pods":
		return one
	case corev1.ResourcePersistentVolumeClaims, "count/persistentvolumeclaims":
		return claims
	case corev1.ResourceRequestsStorage:
		return storage
	default:
		amount, _ := amountOf(totalOf(pod), name)
		return amount
	}
}

func inScope(pod *corev1.Pod, quota corev1.ResourceQuotaSpec) bool {
	demands := slices.Clone(ptr.Deref(quota.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions)
	for _, scope := range quota.Scopes {
		demands = append(demands, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(demands, func(d corev1.ScopedResourceSelectorRequirement) bool { return !meets(pod, d) })
}

func meets(pod *corev1.Pod, demand corev1.ScopedResourceSelectorRequirement) bool {
	switch demand.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return pod.Status.QOSClass == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return pod.Status.QOSClass != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		class := pod.Spec.PriorityClassName
		has := class != "" && (len(demand.Values) == 0 || slices.Contains(demand.Values, class))
		return has == (demand.Operator == corev1.ScopeSelectorOpIn || demand.Operator == corev1.ScopeSelectorOpExists)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return hasCrossNamespaceAffinity(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}))
	default:
		return false
	}
}

func hasCrossNamespaceAffinity(affinity corev1.Affinity) bool {
	near, apart := ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}), ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	terms := slices.Concat(near.RequiredDuringSchedulingIgnoredDuringExecution, apart.RequiredDuringSchedulingIgnoredDuringExecution)
	preferences := slices.Concat(near.PreferredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, preference := range preferences {
		terms = append(terms, preference.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}
