package selection

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file is about the pods that other pods' failovers need: a driver's controller, that of csi-addons, and an operator.

// IsOptedInController reports such a pod that has the annotation, on itself or on an owner. Any policy that selects pods takes it.
// One that has a volume is an ordinary pod, so nobody can get a node fenced by giving a container an attacher's name.
func IsOptedInController(pod cluster.Workload) bool {
	optedIn := pod.OwnerOptedIn || pod.AllowDeletion == cluster.AllowDeletionTrue
	return pod.Role != "" && optedIn && len(pod.Claims)+len(pod.Inline) == 0 && !pod.Helped
}

// OptIn returns the command that opts in the pods of a workload. The pod must have a controller.
func OptIn(pod cluster.Workload) types.Command {
	owner := cmp.Or(pod.Parent, pod.Controller)
	resource := strings.ToLower(owner.Kind)
	if owner.Group != "apps" && owner.Group != "" {
		resource += "." + owner.Group
	}
	return annotateCommand(pod.Namespace, resource, owner.Name)
}

// Needs reports whether the pod's failover needs a controller with the role. For an attacher, serves tells its drivers.
func Needs(pod cluster.Workload, role v1alpha1.Role, serves func(driver string) bool, cfg settings.Settings) bool {
	switch role {
	case v1alpha1.RoleAttacher:
		return slices.ContainsFunc(pod.Mounts, func(m cluster.Mount) bool { return m.Handle != "" && m.Attachable() && serves(m.Driver) })
	case v1alpha1.RoleCSIAddons:
		return slices.ContainsFunc(pod.Mounts, func(m cluster.Mount) bool { return method.For(m, cfg.Fencing).Method == settings.NetworkFence })
	default:
		return role != "" && pod.Controller != nil && pod.Controller.Group == string(role)
	}
}

// Leaves tells the Review that the group is being moved. A controller that has no volume to wait for is then as good as replaced.
func (r *Review) Leaves(g Group) {
	for _, m := range g {
		if IsOptedInController(m.Workload) {
			r.leaving.Insert(m.UID)
		}
	}
}

// willControllersRun blocks if one that the pod needs has gone down with the node. Nothing in the API names an attacher's
// driver, so an attacher is assumed to serve every driver whose leader Lease does not name another holder.
func (r *Review) willControllersRun(m Member, _ Group) types.Verdict {
	if !m.Preflight.Answered() {
		return types.Verdict{}
	}
	for _, controller := range r.Pods {
		if controller.Role == "" || !controller.Live() || r.leaving.Has(controller.UID) {
			continue
		}
		serves := func(driver string) bool {
			leader := m.Preflight.AttacherLeaders[driver]
			return leader == "" || controller.IsHolder(leader)
		}
		if !Needs(m.Workload, controller.Role, serves, r.cfg) || slices.ContainsFunc(r.around.Siblings(controller.Pod), r.readyElsewhere) {
			continue
		}
		why := reason.ControllerDown
		if controller.Role == v1alpha1.RoleAttacher {
			why = reason.NoAttacher
		}
		return types.NewVerdict(why, "The failover needs %s, which is %s, and that has no replica on a healthy node.",
			controller.Key(), controller.Role.Describe())
	}
	return types.Verdict{}
}
