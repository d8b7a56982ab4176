package policy

import (
	"cmp"
	"fmt"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Select says whether the administrator chose this pod for failover. It raises no
// objection if so, and knows nothing of nodes, time or proof.
func Select(pod types.Workload, cfg settings.Settings) types.Verdict {
	switch {
	case pod.Mirror:
		return verdict(reason.MirrorPod, "A static pod cannot run on another node.")
	case controllerKind(pod) == "DaemonSet":
		return verdict(reason.DaemonSetPod, "A DaemonSet's pod cannot run on another node.")
	case !concerns(pod):
		return verdict(reason.NoPersistentVolume, "The pod uses no persistent volume.")
	case cfg.GuardsUnknown():
		return invalidSetting(cfg)
	case len(pod.Claims) == 0 && !annotationSelects(pod, cfg):
		return verdict(reason.NoPersistentVolume, fmt.Sprintf("The pod uses no persistent volume, and its annotation counts only under the policy %s.", settings.DeleteBothAndAnnotated))
	}
	if v := veto(pod, cfg); v.Objects() {
		return v
	}
	if !selected(pod, cfg) {
		return verdict(reason.NotSelected, notSelectedMessage(pod, cfg))
	}
	return unreadableOwner(pod, cfg)
}

// Protect objects if no pod may be deleted under these settings, or this one may not be, for any purpose.
func Protect(pod types.Workload, cfg settings.Settings) types.Verdict {
	if len(cfg.Problems) > 0 {
		return invalidSetting(cfg)
	}
	return cmp.Or(veto(pod, cfg), unreadableOwner(pod, cfg))
}

func unreadableOwner(pod types.Workload, cfg settings.Settings) types.Verdict {
	if mayBeBlacklisted(pod, cfg) {
		return verdict(reason.OwnerUnreadable, fmt.Sprintf("%s %s cannot be read, so its own controller cannot be checked against %s. Restore it, or empty the blacklist.",
			pod.Controller.Kind, pod.Controller.Name, settings.NameControllerBlacklist))
	}
	return types.Verdict{}
}

func mayBeBlacklisted(pod types.Workload, cfg settings.Settings) bool {
	return pod.ParentUnknown && len(cfg.ControllerBlacklist) > 0
}

// concerns reports whether any settings could bring the pod into scope.
func concerns(pod types.Workload) bool {
	return len(pod.Claims) > 0 || pod.Consent == types.ConsentGiven
}

func veto(pod types.Workload, cfg settings.Settings) types.Verdict {
	if glob, listed := cfg.NamespaceBlacklist.Match(pod.Namespace); listed {
		return verdict(reason.NamespaceBlacklisted, fmt.Sprintf("Namespace %s matches %q in %s. Remove that entry to let the pod move.",
			pod.Namespace, glob, settings.NameNamespaceBlacklist))
	}
	for _, owner := range []*v1alpha1.Owner{pod.Controller, pod.Parent} {
		if owner == nil {
			continue
		}
		if kind, listed := cfg.ControllerBlacklist.Match(owner.Group, owner.Kind); listed {
			return verdict(reason.ControllerBlacklisted, fmt.Sprintf("%s %s matches %q in %s. Remove that entry to let the pod move.",
				owner.Kind, owner.Name, kind, settings.NameControllerBlacklist))
		}
	}
	switch pod.Consent {
	case types.ConsentRefused:
		return verdict(reason.OptedOut, fmt.Sprintf("The annotation %s, or its Longhorn name, is false. Remove it to let the pod move.", types.AllowDeletionAnnotation))
	case types.ConsentUnclear:
		return verdict(reason.AnnotationUnclear, fmt.Sprintf("The annotation %s and its Longhorn names disagree, or are neither true nor false. Correct or remove them.", types.AllowDeletionAnnotation))
	default:
		return types.Verdict{}
	}
}

func selected(pod types.Workload, cfg settings.Settings) bool {
	if annotationSelects(pod, cfg) || cfg.DeleteControllerOwned && pod.Controller != nil {
		return true
	}
	both := cfg.Policy == settings.DeleteBoth || cfg.Policy == settings.DeleteBothAndAnnotated
	switch controllerKind(pod) {
	case kindStatefulSet:
		return both || cfg.Policy == settings.DeleteStatefulSetPod
	case kindReplicaSet:
		return both || cfg.Policy == settings.DeleteDeploymentPod
	default:
		return false
	}
}

const (
	kindStatefulSet = "StatefulSet"
	kindReplicaSet  = "ReplicaSet"
)

func annotationSelects(pod types.Workload, cfg settings.Settings) bool {
	return pod.Consent == types.ConsentGiven && cfg.Policy == settings.DeleteBothAndAnnotated
}

func controllerKind(pod types.Workload) string {
	if pod.Controller == nil {
		return ""
	}
	return pod.Controller.Kind
}

func notSelectedMessage(pod types.Workload, cfg settings.Settings) string {
	kind := controllerKind(pod)
	if kind == "" {
		return "The pod has no controller, so nothing would create it again. To delete it all the same, " + annotateAdvice(pod) + "."
	}
	return fmt.Sprintf("The policy %s does not cover pods of a %s. To select them: %s", cfg.Policy, kind, selectByOwner(pod, cfg))
}

func annotateAdvice(pod types.Workload) string {
	return fmt.Sprintf("use the policy %s and run: %s", settings.DeleteBothAndAnnotated, annotate(pod))
}

func invalidSetting(cfg settings.Settings) types.Verdict {
	message := cfg.Problems[0].Message
	if more := len(cfg.Problems) - 1; more > 0 {
		message += fmt.Sprintf(" (and %d more)", more)
	}
	return verdict(reason.InvalidSetting, "Nothing new starts until this is corrected: "+message)
}
