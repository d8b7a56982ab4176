package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/inspect"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// managerPatience is how long --wait waits for any manager to admit the request.
	managerPatience = 30 * time.Second
	// answerPatience is many times what a manager or an agent takes to answer.
	answerPatience = 2 * time.Second
)

// follower keeps a request up to date, and says what becomes of it.
type follower struct {
	client  *datastore.Client
	request *v1alpha1.ContainerRecreateRequest
	out     *screen.Screen
	// toTheEnd is false to stop once an agent is at work, or the request has to wait.
	toTheEnd bool

	began time.Time
	said  map[string]bool
	// doubtedAgent is true once the agent has been looked for.
	doubtedAgent bool
}

// noAgentError reports a node without an agent, long before the request itself fails for that reason.
type noAgentError struct{ node string }

func (e noAgentError) Error() string { return fmt.Sprintf("%s: %s", reason.NoAgent, e.message()) }

func (e noAgentError) message() string {
	return fmt.Sprintf("Node %s has no agent, so nothing was stopped, and the request is about to fail. "+
		"Install the chart with agent.enabled=true, and let the agent run on that node.", e.node)
}

func (f *follower) follow(ctx context.Context) error {
	f.began, f.said = time.Now(), map[string]bool{}
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, f.look)
}

func (f *follower) look(ctx context.Context) (done bool, _ error) {
	current, err := f.client.LiveRequest(ctx, f.request.Namespace, f.request.Name)
	if err != nil {
		return false, err
	}
	*f.request = *current
	if f.toTheEnd {
		f.say(progress(current.Status)...)
	}
	switch outcome := meta.FindStatusCondition(current.Status.Conditions, v1alpha1.RecreateSucceeded); {
	case outcome == nil:
		return f.awaitManager()
	case outcome.Status == metav1.ConditionFalse:
		return false, fmt.Errorf("%s: %s", outcome.Reason, outcome.Message)
	case !current.Open():
		return true, nil
	case awaitsAgent(current.Status):
		return f.awaitAgent(ctx)
	case outcome.Reason != string(reason.Recreating) && !f.toTheEnd:
		f.out.Say("%s", outcome.Message)
		return true, nil
	default:
		return !f.toTheEnd, nil
	}
}

func (f *follower) awaitManager() (done bool, _ error) {
	withdraw := fmt.Sprintf("It will run when one does; to withdraw it: kubectl -n %s delete crr.unmoor.io %s",
		f.request.Namespace, f.request.Name)
	switch waited := time.Since(f.began); {
	case waited < answerPatience:
	case !f.toTheEnd:
		f.out.Say("No manager has taken the request up yet. %s", withdraw)
		return true, nil
	case waited < managerPatience:
		f.say("waiting for a manager")
	default:
		return false, fmt.Errorf("no manager has taken the request up. %s", withdraw)
	}
	return false, nil
}

// awaitAgent gives an agent time to answer before it looks for one, since an agent need not run in a pod of the chart's.
func (f *follower) awaitAgent(ctx context.Context) (done bool, _ error) {
	ordered := slices.IndexFunc(f.request.Status.ContainerRecreateStates, func(s v1alpha1.ContainerState) bool { return s.OrderedAt != nil })
	if f.doubtedAgent || f.client.Now().Server.Sub(f.request.Status.ContainerRecreateStates[ordered].OrderedAt.Time) < answerPatience {
		return false, nil
	}
	f.doubtedAgent = true
	node := f.request.Status.NodeName
	// A pod's owner may not be allowed to look.
	if found, err := inspect.LiveHasAgentPod(ctx, f.client, node); err == nil && !found {
		return false, noAgentError{node}
	}
	f.out.Say("No agent on node %s has taken the request up yet. Unless one does, the request fails with %s.", node, reason.NoAgent)
	return !f.toTheEnd, nil
}

// awaitsAgent reports whether a stop has been ordered, and no agent has been heard from.
func awaitsAgent(status v1alpha1.RecreateStatus) bool {
	states := status.ContainerRecreateStates
	return slices.ContainsFunc(states, func(s v1alpha1.ContainerState) bool { return s.OrderedAt != nil }) &&
		!slices.ContainsFunc(states, func(s v1alpha1.ContainerState) bool { return s.AcceptedAt != nil || s.StoppedAt != nil })
}

// say prints each line once.
func (f *follower) say(lines ...string) {
	for _, line := range lines {
		if !f.said[line] {
			f.said[line] = true
			f.out.Say("%6.1fs  %s", time.Since(f.began).Seconds(), line)
		}
	}
}

func progress(status v1alpha1.RecreateStatus) []string {
	var lines []string
	add := func(reached bool, line string) {
		if reached {
			lines = append(lines, line)
		}
	}
	add(status.WaitingBehind != "", "waiting behind request "+status.WaitingBehind)
	for _, s := range status.ContainerRecreateStates {
		add(s.AcceptedAt != nil, s.Name+": stopping")
		add(s.StoppedAt != nil && s.IsKilled, s.Name+": stopped")
		add(s.StoppedAt != nil && !s.IsKilled, s.Name+": had already stopped")
		add(s.StartedAt != nil, s.Name+": started")
		add(s.Phase == v1alpha1.ContainerSucceeded, s.Name+": ready")
	}
	return lines
}
