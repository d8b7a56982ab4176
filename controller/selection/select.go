// Package selection says whether a pod may move, with which others, and whether there is a place
// for it. It does no I/O, and knows nothing of proof.
package selection

import (
	"cmp"
	"fmt"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Select returns the zero Verdict if the administrator chose this pod for failover, and otherwise why not.
// It knows nothing of nodes, time or proof.
func Select(pod cluster.Workload, cfg settings.Settings) types.Verdict {
	if v := ineligible(pod, cfg); v.Blocks() {
		return v
	}
	if pod.ControllerPod != nil {
		above := *pod.ControllerPod
		above.Helped = above.Helped || len(pod.Claims) > 0
		return cmp.Or(MayBeVetoed(pod, cfg), ofControllerPod(pod, Select(above, cfg)))
	}
	if v := Veto(pod, cfg); v.Blocks() {
		return v
	}
	// An owner that cannot be read may have opted the pod in. That is not assumed if RBAC forbids its kind, which lasts, and would
	// have the pods of every such operator reported as held.
	mayBeOptedIn := pod.UnreadOwner != "" && pod.ForbiddenOwners == "" && cfg.Policy.TakesAnnotated()
	if !selected(pod, cfg) && !mayBeOptedIn {
		return notSelected(pod, cfg)
	}
	return unreadableOwner(pod, cfg)
}

// ineligible blocks a pod that no annotation on an owner or a Namespace could select.
func ineligible(pod cluster.Workload, cfg settings.Settings) types.Verdict {
	switch {
	case pod.Mirror:
		return types.NewVerdict(reason.MirrorPod, "A static pod cannot run on another node.")
	case pod.ControllerKind() == cluster.KindDaemonSet:
		return types.NewVerdict(reason.DaemonSetPod, "A DaemonSet's pod cannot run on another node.")
	case !InScope(pod):
		return types.NewVerdict(reason.NoPersistentVolume, "The pod uses no persistent volume.")
	case cfg.GuardsUnknown():
		return cfg.InvalidVerdict()
	case IsOptedInController(pod):
		return types.Verdict{}
	case pod.ControllerPod == nil && len(pod.Claims) == 0 && !pod.Helped && !SelectedByOwnAnnotation(pod, cfg):
		return types.NewVerdict(reason.NoPersistentVolume,
			"The pod uses no persistent volume, and its annotation counts only under a policy such as %s.", cfg.Policy.WithAnnotated())
	default:
		return types.Verdict{}
	}
}

// OptInMayBeHidden reports whether something that cannot be read could select the pod. What could hide a veto could hide an opt-in too.
func OptInMayBeHidden(pod cluster.Workload, cfg settings.Settings) bool {
	return cfg.Policy.TakesAnnotated() && MayBeVetoed(pod, cfg).Reason.Unreadable() && !ineligible(pod, cfg).Blocks()
}

// ofControllerPod passes the verdict on a helper's controller on to the helper.
func ofControllerPod(helper cluster.Workload, v types.Verdict) types.Verdict {
	if v.Blocks() {
		v.Message = fmt.Sprintf("Pod %s controls this one, and the rest is about it. %s", helper.ControllerPod.Name, v.Message)
	}
	return v
}

// InScope reports whether any settings could bring the pod into scope.
func InScope(pod cluster.Workload) bool {
	if pod.Stateful() || pod.Helped || IsOptedInController(pod) {
		return true
	}
	return pod.ControllerPod != nil && InScope(*pod.ControllerPod)
}

func selected(pod cluster.Workload, cfg settings.Settings) bool {
	optedIn := pod.OptedIn && cfg.Policy.TakesAnnotated()
	// An annotation on a Namespace is not meant for a pod that nothing would create again.
	selectedWithController := pod.Controller != nil && (cfg.DeleteControllerOwned || optedIn)
	movesForOthers := IsOptedInController(pod) && cfg.Selecting()
	if SelectedByOwnAnnotation(pod, cfg) || selectedWithController || movesForOthers {
		return true
	}
	both := cfg.Policy == settings.DeleteBoth || cfg.Policy == settings.DeleteBothAndAnnotated
	switch pod.ControllerKind() {
	case cluster.KindStatefulSet:
		return both || cfg.Policy == settings.DeleteStatefulSetPod
	case cluster.KindReplicaSet:
		return both || cfg.Policy == settings.DeleteDeploymentPod
	default:
		return false
	}
}

// SelectedByOwnAnnotation reports whether the annotation on the pod itself selects it under the policy.
func SelectedByOwnAnnotation(pod cluster.Workload, cfg settings.Settings) bool {
	return pod.AllowDeletion == cluster.AllowDeletionTrue && cfg.Policy.TakesAnnotated()
}

// MayStartNodeFence reports whether the pod is selected, and may start a fence that affects its whole node.
func MayStartNodeFence(pod cluster.Workload, cfg settings.Settings) bool {
	if pod.ControllerPod != nil {
		return MayStartNodeFence(*pod.ControllerPod, cfg)
	}
	return OwnerMayStartNodeFence(pod.Controller, cfg) && (len(pod.Claims) > 0 || pod.Helped) && !Select(pod, cfg).Blocks()
}

// OwnerMayStartNodeFence reports whether the selected pods of a controller, which may be nil, may start a fence of the whole
// node. Anyone who can create a pod can annotate it, so an annotation counts only for the pods of StatefulSets and Deployments.
func OwnerMayStartNodeFence(owner *v1alpha1.Owner, cfg settings.Settings) bool {
	if cfg.Policy == settings.DeleteAnnotated {
		cfg.Policy = settings.DeleteBoth
	}
	return selected(cluster.Workload{Pod: &cluster.Pod{Controller: owner}}, cfg)
}

func notSelected(pod cluster.Workload, cfg settings.Settings) types.Verdict {
	kind := pod.ControllerKind()
	switch {
	case kind == "":
		return types.NewVerdict(reason.NotSelected,
			"The pod has no controller, so nothing would create it again. To delete it all the same,").
			Suggest(Annotate(pod, cfg))
	case cfg.Policy.TakesAnnotated() && pod.ForbiddenOwners != "":
		return types.NewVerdict(reason.NotSelected, "The pod is not opted in as far as can be seen, but %s. "+
			"If the annotation is there, add %s to the chart's value ownerKinds.",
			pod.UnreadOwner, pod.ForbiddenOwners)
	case cfg.Policy == settings.DeleteAnnotated:
		return types.NewVerdict(reason.NotSelected, "The policy %s covers only pods that are opted in.", cfg.Policy).
			Suggest(types.Remedy{Text: "To opt these in:", Command: OptIn(pod)})
	}
	command := cfg.SetCommand(settings.NameControllerOwned, "true")
	if kind == cluster.KindStatefulSet || kind == cluster.KindReplicaSet {
		command = cfg.SetCommand(settings.NamePolicy, string(settings.DeleteBoth))
	}
	return types.NewVerdict(reason.NotSelected, "The policy %s does not cover pods of a %s.", cfg.Policy, kind).
		Suggest(types.Remedy{Text: "To select them:", Command: command})
}

// Annotate is the remedy that selects one pod.
func Annotate(pod cluster.Workload, cfg settings.Settings) types.Remedy {
	remedy := types.Remedy{Text: "run:", Command: annotateCommand(pod.Namespace, "pod", pod.Name)}
	if !cfg.Policy.TakesAnnotated() {
		remedy.Text = fmt.Sprintf("use the policy %s and run:", cfg.Policy.WithAnnotated())
	}
	return remedy
}

func annotateCommand(namespace, resource, name string) types.Command {
	return types.NewCommand("kubectl", "-n", namespace, "annotate", resource, name, types.AllowDeletionAnnotation+"=true")
}
