package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/recreate/recreation"
	"github.com/unmoor-io/unmoor/internal/cri"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// minimumGrace is what the kubelet, too, leaves a container after its preStop hook.
const minimumGrace = 2 * time.Second

// Runtime is what an Agent needs of the container runtime.
type Runtime interface {
	// Container returns nil if the runtime has no such container.
	Container(ctx context.Context, id string) (*cri.Container, error)
	HasPod(ctx context.Context, uid k8stypes.UID) (bool, error)
	Exec(ctx context.Context, id string, command []string, timeout time.Duration) error
	Stop(ctx context.Context, id string, grace time.Duration) error
}

type result struct {
	killed bool
	remark string
	err    error
}

// stop takes the ID of the container from the request. It stops that container only if the API server and the runtime both
// confirm that it belongs to the request's pod on this node.
func (a *Agent) stop(ctx context.Context, j *job, pod *cluster.DetailedPod, log logrus.FieldLogger) result {
	if pod == nil || pod.UID != j.request.Status.PodUID || pod.Node != a.Node {
		return result{err: errors.New("its pod is not on this node")}
	}
	spec := pod.Container(j.state.Name)
	if spec == nil || !spec.Restartable {
		return result{err: errors.New("the kubelet would not start it again")}
	}
	id := j.state.ContainerID
	switch actual, err := a.Runtime.Container(ctx, id); {
	case err != nil:
		return result{err: err}
	case actual == nil:
		// The kubelet has removed it, unless this is not the kubelet's runtime.
		if known, err := a.Runtime.HasPod(ctx, pod.UID); !known {
			return result{err: cmp.Or(err, errors.New("the runtime does not know the pod; is the agent using the kubelet's socket?"))}
		}
		return result{killed: j.resumed}
	case actual.PodUID != pod.UID || actual.Name != spec.Name:
		return result{err: fmt.Errorf("%s is not that container of this pod", id)}
	case actual.Exited:
		return result{killed: j.resumed}
	}

	outcome := result{killed: true}
	grace := recreation.Grace(j.request, pod)
	if spec.PreStop != nil && grace > 0 {
		began := time.Now()
		if err := a.preStop(ctx, id, pod, spec, grace); err != nil {
			// As with the kubelet, a hook cannot prevent the stop.
			outcome.remark = "The preStop hook failed: " + err.Error()
			log.WithError(err).Warn("The preStop hook failed")
		}
		grace -= time.Since(began)
	}
	grace = max(grace, minimumGrace)
	log.WithField("grace", grace.Round(time.Second).String()).Info("Stopping the container")
	outcome.err = a.Runtime.Stop(ctx, id, grace)
	return outcome
}
