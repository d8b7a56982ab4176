package selection

import (
	"slices"

	"github.com/unmoor-io/unmoor/controller/selection/admission"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

// willReplacementBeAdmitted works the answer out. A dry run would take the right to create pods in every namespace.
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
	return types.Verdict{}
}
