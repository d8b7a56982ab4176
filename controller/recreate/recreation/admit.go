package recreation

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// settingsPatience lets a ConfigMap that is being applied settle.
const settingsPatience = 10 * time.Second

// obstacle objects when a request cannot go on, whether it is new, queued or running.
func (q *queue) obstacle(r *request) types.Verdict {
	pod, name := q.Pod, r.Spec.PodName
	switch deadline := r.Spec.ActiveDeadlineSeconds; {
	case pod == nil:
		return types.NewVerdict(reason.PodMissing, "There is no pod %s in namespace %s.", name, r.Namespace)
	case r.Status.PodUID != "" && r.Status.PodUID != pod.UID, pod.Created.After(r.CreationTimestamp.Time):
		return types.NewVerdict(reason.PodReplaced, "Another pod has taken the name %s since the request was made.", name)
	case q.FailingOver:
		return types.NewVerdict(reason.PodFailingOver, "Pod %s is being moved off node %s.", name, pod.Node)
	case pod.Deletion != nil || !pod.Live():
		return types.NewVerdict(reason.PodTerminating, "Pod %s is being deleted, or has finished.", name)
	case pod.Node == "":
		return types.NewVerdict(reason.PodUnscheduled, "Pod %s has no node yet.", name)
	case !q.NodeReady:
		return types.NewVerdict(reason.NodeNotReady, "Node %s is not Ready.", pod.Node)
	case deadline != nil && q.lasted(r.CreationTimestamp.Time, seconds(*deadline)):
		return types.NewVerdict(reason.DeadlineExceeded, "The request was not done within %d s of its creation.", *deadline)
	default:
		return types.Verdict{}
	}
}

// admit ties a new request to the pod and the container instances that exist now. It
// takes them from the Pod alone. One bad name refuses the whole request, before anything is stopped.
func (q *queue) admit(r *request) types.Verdict {
	states := pendingStates(r)
	for i := range states {
		state := &states[i]
		switch c := q.Pod.Container(state.Name); {
		case c == nil:
			return types.NewVerdict(reason.UnknownContainer, "Pod %s has no container %q; it has %s.", q.Pod.Name, state.Name, containerNames(q.Pod))
		case slices.ContainsFunc(states[:i], func(earlier v1alpha1.ContainerState) bool { return earlier.Name == state.Name }):
			return types.NewVerdict(reason.DuplicateContainer, "Container %s is named twice.", state.Name)
		case !c.Restartable:
			return types.NewVerdict(reason.NotRestartable,
				"The restart policy of container %s is not Always, so the kubelet might not start it again.", state.Name)
		case c.ID == "":
			return types.NewVerdict(reason.ContainerNotStarted, "Container %s has not started yet.", state.Name)
		default:
			state.ContainerID, state.RestartCount = c.ID, c.RestartCount
		}
	}
	r.Status.Phase, r.Status.PodUID, r.Status.NodeName = v1alpha1.RecreatePending, q.Pod.UID, q.Pod.Node
	r.Status.ContainerRecreateStates = states
	return types.Verdict{}
}

func pendingStates(r *request) []v1alpha1.ContainerState {
	states := make([]v1alpha1.ContainerState, len(r.Spec.Containers))
	for i, c := range r.Spec.Containers {
		states[i] = v1alpha1.ContainerState{Name: c.Name, Phase: v1alpha1.RecreatePending}
	}
	return states
}

func containerNames(pod *cluster.DetailedPod) string {
	names := make([]string, len(pod.Containers))
	for i, c := range pod.Containers {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}

// mayStart applies the settings that stop all new work. A request is refused rather than
// kept: nobody wants a restart hours after asking for it.
func (q *queue) mayStart(r *request) bool {
	switch {
	case len(q.cfg.Problems) > 0:
		v := types.NewVerdict(reason.InvalidSetting, "Nothing new starts until this is corrected: %s", q.cfg.Problems[0].Message)
		if q.lasted(r.CreationTimestamp.Time, settingsPatience) {
			q.abort(r, v)
		} else {
			q.report(r, metav1.ConditionUnknown, v)
		}
	case q.cfg.Paused:
		q.abort(r, types.NewVerdict(reason.Paused, "unmoor is paused. To resume: %s", q.cfg.SetCommand(settings.NamePaused, "false")))
	case q.cfg.DryRun:
		q.abort(r, types.NewVerdict(reason.DryRun,
			"Dry run: the containers would be restarted now. To act: %s", q.cfg.SetCommand(settings.NameDryRun, "false")))
	default:
		return true
	}
	return false
}
