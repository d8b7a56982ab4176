package workload

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
)

// RefusalLabel, on a namespace, names the Write that is refused to its pods.
const RefusalLabel = domain + "refuse"

// Policies returns the admission policies that act on RefusalLabel. manager is the product's user name.
func Policies(manager string) (objects []controlplane.Object) {
	for _, write := range []Write{AnyDeletion, ManagersDeletion, ManagersStatus} {
		operation, target, allowed := admissionv1.Delete, "pods", fmt.Sprintf("request.userInfo.username != %q", manager)
		switch write {
		case AnyDeletion:
			allowed = "false"
		case ManagersStatus:
			operation, target = admissionv1.Update, "pods/status"
		case ManagersDeletion:
		}
		meta := metav1.ObjectMeta{Name: "refuse-" + string(write)}
		objects = append(objects,
			&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
				Validations: []admissionv1.Validation{{Expression: allowed, Message: "this pod is protected"}},
				MatchConstraints: &admissionv1.MatchResources{
					NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{RefusalLabel: string(write)}},
					ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
						Operations: []admissionv1.OperationType{operation},
						Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{target}},
					}}},
				},
			}},
			&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			}},
		)
	}
	return objects
}

// Quota returns the ResourceQuota for one of the changes that add one.
func (t Twin) Quota(change Change) *corev1.ResourceQuota {
	cpuFor := func(n int) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceRequestsCPU: *resource.NewMilliQuantity(int64(100*n), resource.DecimalSI)}
	}
	hard := map[Change]corev1.ResourceList{
		QuotaAmple:         cpuFor(10 * ample),
		QuotaFull:          cpuFor(len(t.Replicas)),
		QuotaExceeded:      {corev1.ResourcePods: *resource.NewQuantity(int64(len(t.Replicas)-1), resource.DecimalSI)},
		QuotaDemandsLimits: {corev1.ResourceLimitsMemory: resource.MustParse("1Ti")},
	}
	return &corev1.ResourceQuota{ObjectMeta: t.meta(strings.ToLower(string(change))), Spec: corev1.ResourceQuotaSpec{Hard: hard[change]}}
}

// LimitRange returns the LimitRange for one of the changes that add one. Its defaults meet QuotaDemandsLimits.
func (t Twin) LimitRange(change Change) *corev1.LimitRange {
	item := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer}
	if change == LimitRangeMinimum {
		item.Min = cpu("200m")
	} else {
		item.Default = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")}
	}
	return &corev1.LimitRange{
		ObjectMeta: t.meta(strings.ToLower(string(change))), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}},
	}
}
