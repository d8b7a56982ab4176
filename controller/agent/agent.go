// Package agent is the loop that runs on each node and stops the containers that the
// manager names. The kubelet starts the new ones.
package agent

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const reconcileTimeout = 30 * time.Second

type request = v1alpha1.ContainerRecreateRequest

// Cluster is what an Agent needs of the datastore.
type Cluster interface {
	Now() types.Now
	LiveRequestsOn(ctx context.Context, node string, pod cluster.PodName) ([]*request, error)
	LiveDetailedPod(ctx context.Context, pod cluster.PodName) (*cluster.DetailedPod, error)
	SaveRequestStatus(ctx context.Context, r *request) error
}

// Agent stops one container at a time per pod. A stop runs in the background, so that a long one delays no other pod, and the
// agent can still accept the next request before the manager gives up on it.
type Agent struct {
	Node    string
	Cluster Cluster
	Runtime Runtime
	// Go runs a stop in the background, with a context that lasts as long as the agent.
	Go   func(func(context.Context))
	Wake func(cluster.PodName)
	Log  logrus.FieldLogger

	mu   sync.Mutex
	jobs map[cluster.PodName]*job
}

// job is one stop. It outlasts its request if that is deleted, and the pod's next one waits for it.
type job struct {
	request *request
	state   v1alpha1.ContainerState
	// resumed is true if an earlier agent may have done the work already.
	resumed bool
	// result is nil until the stop has ended.
	result *result
}

// Reconcile starts the stop that is ordered for the pod, or reports one that has ended.
func (a *Agent) Reconcile(ctx context.Context, name cluster.PodName) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	requests, err := a.Cluster.LiveRequestsOn(ctx, a.Node, name)
	if err != nil {
		return 0, err
	}
	r, state := findOrder(requests)

	current, busy := a.job(name)
	if busy && current.result != nil {
		if state != nil && r.UID == current.request.UID && state.Name == current.state.Name {
			a.note(state, *current.result)
			if err := a.Cluster.SaveRequestStatus(ctx, r); err != nil {
				return 0, err
			}
			state = nil
		}
		a.setJob(name, nil)
		busy = false
	}
	if state == nil {
		return 0, nil
	}

	next := &job{request: r, state: *state, resumed: state.AcceptedAt != nil}
	if state.AcceptedAt == nil {
		// This write fails if the manager has given up on the order since it was read.
		v1alpha1.Stamp(&state.AcceptedAt, a.Cluster.Now().Server)
		if err := a.Cluster.SaveRequestStatus(ctx, r); err != nil {
			return 0, err
		}
	}
	if busy {
		return 0, nil
	}
	pod, err := a.Cluster.LiveDetailedPod(ctx, name)
	if err == nil {
		a.start(name, next, pod)
	}
	return 0, err
}

// findOrder returns the container that is to be stopped now, if any.
func findOrder(requests []*request) (*request, *v1alpha1.ContainerState) {
	for _, r := range requests {
		for i, state := range r.Status.ContainerRecreateStates {
			if r.Status.Phase == v1alpha1.Recreating && state.Phase == v1alpha1.Recreating && state.StoppedAt == nil {
				return r, &r.Status.ContainerRecreateStates[i]
			}
		}
	}
	return nil, nil
}

func (a *Agent) start(name cluster.PodName, j *job, pod *cluster.DetailedPod) {
	a.setJob(name, j)
	a.Go(func(ctx context.Context) {
		log := a.Log.WithFields(logrus.Fields{"pod": name.String(), "request": j.request.Name, "container": j.state.Name})
		outcome := a.stop(ctx, j, pod, log)
		if ctx.Err() != nil {
			// The next agent takes the order up again.
			return
		}
		if outcome.err != nil {
			log.WithError(outcome.err).Warn("Could not stop the container")
		}
		ended := *j
		ended.result = &outcome
		a.setJob(name, &ended)
		a.Wake(name)
	})
}

func (a *Agent) note(state *v1alpha1.ContainerState, outcome result) {
	if outcome.err != nil {
		state.Phase, state.Reason = v1alpha1.ContainerFailed, reason.StopFailed
		state.Message = "Container " + state.Name + " was not stopped: " + outcome.err.Error()
		return
	}
	state.IsKilled, state.Message = outcome.killed, outcome.remark
	v1alpha1.Stamp(&state.StoppedAt, a.Cluster.Now().Server)
}

func (a *Agent) job(name cluster.PodName) (*job, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	j, found := a.jobs[name]
	return j, found
}

func (a *Agent) setJob(name cluster.PodName, j *job) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.jobs == nil {
		a.jobs = map[cluster.PodName]*job{}
	}
	if a.jobs[name] = j; j == nil {
		delete(a.jobs, name)
	}
}
