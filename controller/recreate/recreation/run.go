package recreation

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// agentPatience is long enough for an agent's pod to restart.
	agentPatience = 30 * time.Second
	// patience bounds the waits that have no natural end. It is twice the kubelet's longest back-off.
	patience = 10 * time.Minute
	// maxCrashes is how many new instances may end before the container counts as failed.
	maxCrashes = 2
)

type state = v1alpha1.ContainerState

func finished(s *state) bool {
	return s.Phase == v1alpha1.ContainerSucceeded || s.Phase == v1alpha1.ContainerFailed
}

func fail(s *state, v types.Verdict) {
	s.Phase, s.Reason, s.Message = v1alpha1.ContainerFailed, v.Reason, v.Message
}

// run advances the request whose turn it is.
func (q *queue) run(r *request) {
	states, strategy := r.Status.ContainerRecreateStates, r.Spec.Strategy
	for i := range states {
		if states[i].Phase == v1alpha1.Recreating {
			q.follow(r, &states[i])
		}
	}

	failed := slices.IndexFunc(states, func(s state) bool { return s.Phase == v1alpha1.ContainerFailed })
	mayStop := q.drained(r)
	for i := range states {
		s := &states[i]
		switch {
		case s.Phase != v1alpha1.RecreatePending:
		case failed >= 0 && strategy.FailurePolicy != v1alpha1.FailurePolicyIgnore:
			fail(s, types.NewVerdict(reason.Skipped, "Not tried, because container %s failed.", states[failed].Name))
		case mayStop:
			q.order(r, s)
		}
		stoppedAndUnordered := s.StoppedAt != nil && !strategy.OrderedRecreate
		mayStop = mayStop && (finished(s) || stoppedAndUnordered)
	}

	switch next := slices.IndexFunc(states, func(s state) bool { return !finished(&s) }); {
	case next >= 0:
		q.report(r, metav1.ConditionUnknown, types.NewVerdict(reason.Recreating, "Recreating container %s.", states[next].Name))
	case failed >= 0:
		q.complete(r, metav1.ConditionFalse, types.NewVerdict(states[failed].Reason, "%s", states[failed].Message))
	default:
		q.complete(r, metav1.ConditionTrue, types.NewVerdict(reason.Recreated, "Every container has been recreated."))
	}
}

// drained reports whether the pod has been out of service for as long as was asked.
func (q *queue) drained(r *request) bool {
	grace := r.Spec.Strategy.UnreadyGracePeriodSeconds
	if grace == nil {
		return true
	}
	if q.Pod.Gate == cluster.GateUndeclared || q.Pod.Gate == cluster.GateClosed {
		q.stamp(&r.Status.UnreadyAt)
	}
	return r.Status.UnreadyAt != nil && q.lasted(r.Status.UnreadyAt.Time, seconds(*grace))
}

// order asks the agent to stop a container, unless it has been replaced already. The
// target is chosen here, once, so that no retry can hit the replacement.
func (q *queue) order(r *request, s *state) {
	s.Phase = v1alpha1.Recreating
	c := q.container(s)
	if r.Spec.Strategy.ForceRecreate && c.ID != "" {
		s.ContainerID, s.RestartCount = c.ID, c.RestartCount
	}
	if c.ID == s.ContainerID || c.ID == "" {
		q.stamp(&s.OrderedAt)
	}
	q.follow(r, s)
}

func (q *queue) container(s *state) cluster.Container {
	if c := q.Pod.Container(s.Name); c != nil {
		return *c
	}
	return cluster.Container{}
}

// follow judges a container by its ID, never by comparing one machine's clock with another's.
func (q *queue) follow(r *request, s *state) {
	c := q.container(s)
	replaced := c.ID != "" && c.ID != s.ContainerID
	if replaced && s.StoppedAt == nil {
		// Either it ended by itself, or this came before the agent's report.
		s.IsKilled = s.AcceptedAt != nil
		q.stamp(&s.StoppedAt)
	}
	switch {
	case s.StoppedAt != nil:
		q.awaitNew(r, s, c)
	case s.AcceptedAt == nil && q.waited(s.OrderedAt, agentPatience):
		fail(s, types.NewVerdict(reason.NoAgent,
			"No agent on node %s took the request up within %s. Install the chart with agent.enabled=true, and check the agent's pod there.",
			r.Status.NodeName, agentPatience))
	case q.waited(s.AcceptedAt, Grace(r, q.Pod)+patience):
		fail(s, types.NewVerdict(reason.NoAgent, "The agent on node %s never reported that container %s had stopped.", r.Status.NodeName, s.Name))
	}
}

func (q *queue) awaitNew(r *request, s *state, c cluster.Container) {
	crashes := c.RestartCount - s.RestartCount
	if c.Running && c.ID != s.ContainerID {
		crashes--
		if s.NewContainerID != c.ID {
			s.NewContainerID, s.StartedAt = c.ID, nil
		}
		q.stamp(&s.StartedAt)
	}
	minStarted := seconds(r.Spec.Strategy.MinStartedSeconds)
	switch runs := c.Running && c.ID == s.NewContainerID; {
	case runs && q.waited(s.StartedAt, minStarted) && c.Ready:
		s.Phase = v1alpha1.ContainerSucceeded
	case !runs && crashes >= maxCrashes:
		fail(s, types.NewVerdict(reason.KeepsCrashing,
			"Container %s keeps crashing. See: kubectl -n %s logs %s -c %[1]s --previous", s.Name, r.Namespace, r.Spec.PodName))
	case r.Spec.ActiveDeadlineSeconds == nil && q.waited(s.StoppedAt, minStarted+patience):
		fail(s, types.NewVerdict(reason.NeverReady, "Container %s was not ready again within %s.", s.Name, minStarted+patience))
	}
}

func (q *queue) waited(since *metav1.MicroTime, wait time.Duration) bool {
	return since != nil && q.lasted(since.Time, wait)
}

// Grace is the time that a container has for its preStop hook and its stop together.
func Grace(r *request, pod *cluster.DetailedPod) time.Duration {
	if grace := r.Spec.Strategy.TerminationGracePeriodSeconds; grace != nil {
		return seconds(*grace)
	}
	return pod.Grace
}
