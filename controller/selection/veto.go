package selection

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// OwnerRecheck is how often a remount that is held for an owner of an operator's kind is decided again.
const OwnerRecheck = 10 * time.Second

// HasUnwatchedOwner reports a pod whose veto could be lifted with no event to tell of it.
func HasUnwatchedOwner(pod cluster.Workload) bool {
	if pod.UnreadOwner != "" || slices.ContainsFunc(pod.Vetoes, func(v cluster.Veto) bool { return v.Unwatched }) {
		return true
	}
	return pod.ControllerPod != nil && HasUnwatchedOwner(*pod.ControllerPod)
}

// MayBeVetoed blocks if the pod is vetoed, or if a veto could not be seen. A helper shares those of its controller.
func MayBeVetoed(pod cluster.Workload, cfg settings.Settings) types.Verdict {
	if v := cmp.Or(Veto(pod, cfg), unreadableOwner(pod, cfg)); v.Blocks() || pod.ControllerPod == nil {
		return v
	}
	return ofControllerPod(pod, MayBeVetoed(*pod.ControllerPod, cfg))
}

func unreadableOwner(pod cluster.Workload, cfg settings.Settings) types.Verdict {
	switch {
	case pod.BrokenWatch != "":
		return types.NewVerdict(reason.WatchBroken,
			"The manager cannot watch %s, so it could miss a veto or misjudge a volume. Its log says why.", pod.BrokenWatch)
	case pod.UnreadOwner != "" && pod.ForbiddenOwners == "":
		return types.NewVerdict(reason.OwnerUnreadable, "An owner may have the annotation, but %s.", pod.UnreadOwner).Until(types.OwnerRead)
	case pod.UnreadOwner != "" && pod.AllowDeletion != cluster.AllowDeletionTrue && !pod.OwnerOptedIn:
		return types.NewVerdict(reason.OwnerUnreadable, "An owner may have a veto, but %s. "+
			"Add %s to the chart's value ownerKinds, or set %s to true on the pod or a nearer owner.",
			pod.UnreadOwner, pod.ForbiddenOwners, types.AllowDeletionAnnotation).Until(types.OwnerRead)
	case pod.ParentUnknown && len(cfg.ControllerBlacklist) > 0:
		return types.NewVerdict(reason.OwnerUnreadable,
			"%s %s cannot be read, so its own controller cannot be checked against %s. Restore it, or empty the blacklist.",
			pod.Controller.Kind, pod.Controller.Name, settings.NameControllerBlacklist).Until(types.OwnerRead)
	default:
		return types.Verdict{}
	}
}

// Veto blocks a pod that a list or an annotation protects.
func Veto(pod cluster.Workload, cfg settings.Settings) types.Verdict {
	if v := NamespaceVeto(pod.Namespace, cfg); v.Blocks() {
		return v
	}
	for _, owner := range []*v1alpha1.Owner{pod.Controller, pod.Parent} {
		if owner == nil {
			continue
		}
		if kind, listed := cfg.ControllerBlacklist.Match(owner.Group, owner.Kind); listed {
			return types.NewVerdict(reason.ControllerBlacklisted, "%s %s matches %q in %s. Remove that entry to let the pod move.",
				owner.Kind, owner.Name, kind, settings.NameControllerBlacklist)
		}
	}
	if v := annotationVeto(pod.AllowDeletion, ""); v.Blocks() || len(pod.Vetoes) == 0 {
		return v
	}
	first := pod.Vetoes[0]
	return annotationVeto(first.AllowDeletion, fmt.Sprintf(" on %s %s", first.Kind.Kind, first.Name))
}

func annotationVeto(allow cluster.AllowDeletion, where string) types.Verdict {
	switch allow {
	case cluster.AllowDeletionFalse:
		return types.NewVerdict(reason.OptedOut, "The annotation %s, or its Longhorn name, is false%s. Remove it to let the pod move.",
			types.AllowDeletionAnnotation, where)
	case cluster.AllowDeletionUnclear:
		return types.NewVerdict(reason.AnnotationUnclear,
			"The annotation %s and its Longhorn names%s disagree, or are neither true nor false. Correct or remove them.",
			types.AllowDeletionAnnotation, where)
	default:
		return types.Verdict{}
	}
}

// NamespaceVeto blocks if the two lists of namespaces protect its pods.
func NamespaceVeto(namespace string, cfg settings.Settings) types.Verdict {
	if glob, listed := cfg.NamespaceBlacklist.Match(namespace); listed {
		return types.NewVerdict(reason.NamespaceBlacklisted, "Namespace %s matches %q in %s. Remove that entry to let the pod move.",
			namespace, glob, settings.NameNamespaceBlacklist)
	}
	if _, listed := cfg.NamespaceAllowlist.Match(namespace); !listed && len(cfg.NamespaceAllowlist) > 0 {
		return types.NewVerdict(reason.NamespaceNotAllowed, "Namespace %s is not in %s. Add it to let the pod move.",
			namespace, settings.NameNamespaceAllowlist)
	}
	return types.Verdict{}
}
