package failover_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unmoor-io/unmoor/controller/failover"
	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/fencing/network"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

var (
	errRefused = errors.New("refused")
	// errHangs makes a request last until its context ends.
	errHangs = errors.New("hangs")
)

// writer logs each request. A name ends in a + for each write that has gone into the
// version of the object that the request is based on.
type writer struct {
	faults map[string]error
	mu     sync.Mutex
	log    []string
}

func (w *writer) request(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.mu.Lock()
	w.log = append(w.log, name)
	w.mu.Unlock()
	if errors.Is(w.faults[name], errHangs) {
		<-ctx.Done()
	}
	return w.faults[name]
}

func (w *writer) changeNode(ctx context.Context, verb string, node *cluster.Node) (*cluster.Node, error) {
	if err := w.request(ctx, verb+" node"+node.ResourceVersion); err != nil {
		return nil, err
	}
	next := *node
	next.ResourceVersion += "+"
	return &next, nil
}

func (w *writer) SetFailedOverTaint(ctx context.Context, node *cluster.Node, present bool) (*cluster.Node, error) {
	if present {
		return w.changeNode(ctx, "taint", node)
	}
	return w.changeNode(ctx, "untaint", node)
}

func (w *writer) UnlistVolumes(ctx context.Context, node *cluster.Node, _ []cluster.VolumeName) (*cluster.Node, error) {
	return w.changeNode(ctx, "unlist", node)
}

func (w *writer) RelistVolumes(ctx context.Context, node *cluster.Node, _ []cluster.VolumeName) (*cluster.Node, error) {
	return w.changeNode(ctx, "relist", node)
}

func (w *writer) CordonInsteadOfTaint(ctx context.Context, node *cluster.Node) (*cluster.Node, error) {
	return w.changeNode(ctx, "cordon", node)
}

func (w *writer) RetryDetach(ctx context.Context, a *cluster.Attachment) error {
	return w.request(ctx, "retry "+a.PersistentVolume)
}

func (w *writer) HoldAttachment(ctx context.Context, a *cluster.Attachment) (*cluster.Attachment, error) {
	next := *a
	next.ResourceVersion += "+"
	return &next, w.request(ctx, "hold "+a.PersistentVolume)
}

func (w *writer) DeleteAttachment(ctx context.Context, a *cluster.Attachment) error {
	return w.request(ctx, "detach "+a.PersistentVolume+a.ResourceVersion)
}

func (w *writer) RemoveHold(ctx context.Context, a *cluster.Attachment) error {
	return w.request(ctx, "let go "+a.PersistentVolume)
}

func (w *writer) MarkPodFailed(ctx context.Context, pod *cluster.Pod) error {
	return w.request(ctx, "fail "+pod.Name)
}

func (w *writer) ForceDeletePod(ctx context.Context, pod *cluster.Pod) error {
	return w.request(ctx, "force-delete "+pod.Name)
}

func (w *writer) DeletePodGracefully(ctx context.Context, pod *cluster.Pod) error {
	return w.request(ctx, "evict "+pod.Name)
}

func TestApply(t *testing.T) {
	actions := plan.Actions{
		Taint: true,
		Moves: []plan.Move{
			{
				Step:    fencing.Step{Detach: []*cluster.Attachment{{PersistentVolume: "data"}}},
				Release: []*cluster.Pod{{Meta: cluster.Meta{Name: "db"}}},
			},
			{
				Step:    fencing.Step{Detach: []*cluster.Attachment{{PersistentVolume: "held", Held: true}}},
				Release: []*cluster.Pod{{Meta: cluster.Meta{Name: "failed"}, Phase: corev1.PodFailed}},
			},
			{Step: fencing.Step{Fence: []fencing.Write{network.Create{NetworkFence: &cluster.NetworkFence{Meta: cluster.Meta{Name: "new"}}}}}},
		},
		DeleteGracefully: []*cluster.Pod{{Meta: cluster.Meta{Name: "web"}}},
		Unlist:           []cluster.VolumeName{"old"},
		RemoveHold:       []*cluster.Attachment{{PersistentVolume: "old"}},
		Untaint:          true,
		Lift:             []fencing.Write{network.Unfence{NetworkFence: &cluster.NetworkFence{Meta: cluster.Meta{Name: "outlived"}}}},
	}
	// Each chain must keep its order, and is independent of the others.
	chains := [][]string{
		{"taint node", "hold data", "detach data+", "fail db", "force-delete db"},
		{"taint node", "detach held", "force-delete failed"},
		{"taint node", "evict web"},
		{"taint node", "fence new"},
		{"taint node", "unfence outlived"},
		{"taint node", "unlist node+", "let go old", "untaint node++"},
	}
	check := func(t *testing.T, faulty string, fault, want error) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			w := &writer{faults: map[string]error{faulty: fault}}
			if err := failover.Apply(ctx, w, &cluster.Node{}, actions); !errors.Is(err, want) {
				t.Errorf("got the error %v, want %v", err, want)
			}
			for _, chain := range chains {
				got := slices.DeleteFunc(slices.Clone(w.log), func(name string) bool { return !slices.Contains(chain, name) })
				if i := slices.Index(chain, faulty); i >= 0 {
					chain = chain[:i+1]
				}
				same(t, "writes", chain, got)
			}
			all := slices.Concat(chains...)
			same(t, "other writes", nil, slices.DeleteFunc(w.log, func(name string) bool { return slices.Contains(all, name) }))
		})
	}

	t.Run("no fault", func(t *testing.T) { check(t, "", nil, nil) })
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(chains...)))) {
		for _, fault := range []error{errRefused, errHangs} {
			t.Run(name+" "+fault.Error(), func(t *testing.T) { check(t, name, fault, fault) })
		}
		if strings.HasPrefix(name, "force-delete") {
			pods := corev1.Resource("pods")
			t.Run(name+" finds it gone", func(t *testing.T) { check(t, name, apierrors.NewNotFound(pods, name), nil) })
			t.Run(name+" finds a successor", func(t *testing.T) { check(t, name, apierrors.NewConflict(pods, name, errRefused), nil) })
		}
	}
}

func (w *writer) CreateFence(ctx context.Context, f *cluster.NetworkFence) error {
	return w.request(ctx, "fence "+f.Name)
}

func (w *writer) LiftFence(ctx context.Context, f *cluster.NetworkFence) error {
	return w.request(ctx, "unfence "+f.Name)
}

func (w *writer) DeleteFence(ctx context.Context, f *cluster.NetworkFence) error {
	return w.request(ctx, "delete fence "+f.Name)
}

func (w *writer) SetPowerOnFinalizer(ctx context.Context, device *v1alpha1.FenceDevice, _ bool) error {
	return w.request(ctx, "finalize "+device.Name)
}

func (w *writer) SaveDeviceStatus(ctx context.Context, device *v1alpha1.FenceDevice) error {
	return w.request(ctx, "note "+device.Name)
}

func (*writer) SetPower(context.Context, cluster.PowerCommand) {}

func (w *writer) SaveWatchdogSpec(ctx context.Context, watchdog *v1alpha1.NodeWatchdog) error {
	return w.request(ctx, "revoke "+watchdog.Name)
}
