package selection

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/unmoor-io/unmoor/controller/selection/admission"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// willReplacementBeAdmitted applies the admission rules itself. A server-side dry run would need permission
// to create pods in every namespace.
func (r *Review) willReplacementBeAdmitted(m Member, _ Group) types.Verdict {
	if m.NamespaceDeleted {
		return types.NewVerdict(reason.ReplacementRefused, "Namespace %s is being deleted, and takes no new pod.", m.Namespace)
	}
	p := m.Preflight
	if !p.Answered() {
		return types.Verdict{}
	}
	for _, webhook := range p.Webhooks {
		if !slices.ContainsFunc(webhook.Nodes, func(node string) bool { return !r.unhealthy().Has(node) }) {
			return types.NewVerdict(reason.ReplacementRefused,
				"Webhook %s must admit a replacement, and runs on no healthy node.", webhook.Name)
		}
	}
	if why := admission.WhyRefused(p.Pod, r.around.LabelsOfNamespace(m.Namespace), p.LimitRanges, p.Quotas); why != "" {
		return types.NewVerdict(reason.ReplacementRefused, "A replacement would not be admitted: %s.", why)
	}
	if !outlivesRelease(p) {
		return types.Verdict{}
	}
	if why := admission.WhyNoRoomBeside(p.Pod, p.Quotas); why != "" {
		return types.NewVerdict(reason.ReplacementRefused,
			"A finalizer would keep the pod in its quota, so a replacement would not be admitted: %s.", why)
	}
	return types.Verdict{}
}

// outlivesRelease is true if a finalizer may keep the pod while its replacement is created. The quota controller can take
// five minutes to stop counting such a pod, and count/pods never does. A Job drops its own finalizer at once, unless it
// counts failures by index: then the pod holds the count until there is a replacement.
func outlivesRelease(p *cluster.Preflight) bool {
	countsByIndex := p.Job != nil && p.Job.Spec.BackoffLimitPerIndex != nil
	return countsByIndex || slices.ContainsFunc(p.Pod.Finalizers, func(name string) bool { return name != batchv1.JobTrackingFinalizer })
}
