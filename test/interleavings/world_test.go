// Package interleavings runs the real manager loop, agent and event handler for
// ContainerRecreateRequests against a model cluster, one randomly chosen step at a time.
// Its clock stands still, so no timer can make up for a missed wake-up.
package interleavings

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/internal/cri"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const node = "node"

var (
	epoch       = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	errConflict = errors.New("conflict")
)

type request = v1alpha1.ContainerRecreateRequest

// container is a container's latest instance, and what the pod's status says of it.
type container struct {
	pod              cluster.PodName
	actual, reported cluster.Container
}

func (c *container) start() {
	c.actual.RestartCount++
	c.actual.ID = fmt.Sprintf("%s/%s/%d", c.pod.Name, c.actual.Name, c.actual.RestartCount)
	c.actual.Running, c.actual.Ready = true, true
}

// world is the API server and the container runtime.
type world struct {
	*rand.Rand
	containers []*container
	requests   []*request
	version    int
	// changed is told of each write to a request. One side is nil for a creation or a deletion.
	changed func(before, after *request)
	// flaky makes some writes fail, before or after they take effect.
	flaky bool

	// acting is the request that the stop in progress was started for.
	acting     k8stypes.UID
	stops      map[string]int
	violations []string
}

func (w *world) violated(format string, args ...any) {
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
}

func (w *world) Now() types.Now                         { return types.Now{Local: epoch, Server: epoch} }
func (w *world) CachedSettings() cluster.StoredSettings { return cluster.StoredSettings{} }

func (w *world) SetGate(context.Context, *cluster.Pod, cluster.Gate) error {
	return errors.New("no pod here has a gate")
}

func (w *world) requestsFor(pod cluster.PodName) (found []*request) {
	for _, r := range w.requests {
		if cluster.PodOf(r) == pod {
			found = append(found, r.DeepCopy())
		}
	}
	return found
}

func (w *world) running(pod cluster.PodName) []*request {
	return slices.DeleteFunc(w.requestsFor(pod), func(r *request) bool { return r.Status.Phase != v1alpha1.Recreating })
}

func (w *world) LiveRequestsOn(_ context.Context, on string, pod cluster.PodName) ([]*request, error) {
	return slices.DeleteFunc(w.requestsFor(pod), func(r *request) bool { return r.Status.NodeName != on }), nil
}

func (w *world) LiveDetailedPod(_ context.Context, name cluster.PodName) (*cluster.DetailedPod, error) {
	pod := &cluster.DetailedPod{Pod: &cluster.Pod{
		Meta:  cluster.Meta{Name: name.Name, UID: k8stypes.UID(name.Name)},
		Node:  node,
		Phase: corev1.PodRunning,
	}}
	for _, c := range w.containers {
		if c.pod == name {
			pod.Containers = append(pod.Containers, c.reported)
		}
	}
	return pod, nil
}

func (w *world) LiveRequestSnapshot(ctx context.Context, name cluster.PodName) (cluster.RequestSnapshot, error) {
	pod, err := w.LiveDetailedPod(ctx, name)
	return cluster.RequestSnapshot{Pod: pod, NodeReady: true, Requests: w.requestsFor(name)}, err
}

func (w *world) find(r *request) int {
	return slices.IndexFunc(w.requests, func(stored *request) bool {
		return stored.UID == r.UID && stored.ResourceVersion == r.ResourceVersion
	})
}

func (w *world) versioned(r *request) *request {
	w.version++
	r = r.DeepCopy()
	r.ResourceVersion = strconv.Itoa(w.version)
	return r
}

func (w *world) fails() bool { return w.flaky && w.IntN(10) == 0 }

func (w *world) SaveRequestStatus(_ context.Context, r *request) error {
	i := w.find(r)
	if i < 0 || w.fails() {
		return errConflict
	}
	before := w.requests[i]
	w.requests[i] = w.versioned(r)
	w.changed(before, w.requests[i])
	if running := w.running(cluster.PodOf(r)); len(running) > 1 {
		w.violated("%s and %s run at once", running[0].Name, running[1].Name)
	}
	if w.fails() {
		return context.DeadlineExceeded
	}
	return nil
}

func (w *world) DeleteRequest(_ context.Context, r *request) error {
	i := w.find(r)
	if i < 0 {
		return errConflict
	}
	w.requests = slices.Delete(w.requests, i, i+1)
	w.changed(r, nil)
	return nil
}

func (w *world) instance(id string) *container {
	if i := slices.IndexFunc(w.containers, func(c *container) bool { return c.actual.ID == id }); i >= 0 {
		return w.containers[i]
	}
	return nil
}

// Container knows only the instances that the kubelet has not collected yet.
func (w *world) Container(_ context.Context, id string) (*cri.Container, error) {
	for _, c := range w.containers {
		if c.actual.ID == id || c.reported.ID == id {
			return &cri.Container{PodUID: k8stypes.UID(c.pod.Name), Name: c.actual.Name, Exited: c.actual.ID != id || !c.actual.Running}, nil
		}
	}
	return nil, nil
}

func (w *world) HasPod(context.Context, k8stypes.UID) (bool, error) { return true, nil }

func (w *world) Exec(context.Context, string, []string, time.Duration) error {
	return errors.New("no pod here has a hook")
}

func (w *world) Stop(_ context.Context, id string, _ time.Duration) error {
	if c := w.instance(id); c != nil && c.actual.Running {
		c.actual.Running, c.actual.Ready = false, false
		key := string(w.acting) + "/" + c.actual.Name
		if w.stops[key]++; w.stops[key] > 1 {
			w.violated("%s stopped the replacement %s too", w.acting, id)
		}
	}
	return nil
}
