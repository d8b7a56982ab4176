package agent

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unmoor-io/unmoor/internal/cri"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// fixture is an order to stop a running container, and a runtime that logs what it is asked to do.
type fixture struct {
	job    job
	pod    *cluster.DetailedPod
	actual *cri.Container
	// foreign makes it a runtime that the kubelet does not use.
	foreign bool
	calls   []string
}

func newFixture() *fixture {
	return &fixture{
		job: job{
			request: &request{
				Spec: v1alpha1.RecreateSpec{Containers: []v1alpha1.RecreateContainer{
					{Name: "app", PreStop: []byte(`{"exec":{"command":["from-the-request"]}}`)},
				}},
				Status: v1alpha1.RecreateStatus{PodUID: "ours"},
			},
			state: v1alpha1.ContainerState{Name: "app", ContainerID: "old"},
		},
		pod: &cluster.DetailedPod{
			Pod:        &cluster.Pod{Meta: cluster.Meta{UID: "ours"}, Node: "here"},
			Grace:      30 * time.Second,
			Containers: []cluster.Container{{Name: "app", Restartable: true, ID: "old", Running: true}},
		},
		actual: &cri.Container{PodUID: "ours", Name: "app"},
	}
}

func (f *fixture) Container(context.Context, string) (*cri.Container, error) { return f.actual, nil }

func (f *fixture) HasPod(context.Context, k8stypes.UID) (bool, error) { return !f.foreign, nil }

func (f *fixture) Exec(_ context.Context, id string, command []string, _ time.Duration) error {
	f.calls = append(f.calls, fmt.Sprint("exec ", id, command))
	return nil
}

func (f *fixture) Stop(_ context.Context, id string, grace time.Duration) error {
	f.calls = append(f.calls, fmt.Sprintf("stop %s %s", id, grace))
	return nil
}

func (f *fixture) hook(hook corev1.LifecycleHandler) { f.pod.Containers[0].PreStop = &hook }

func sleep(seconds int64) corev1.LifecycleHandler {
	return corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
}

func TestWhatIsStoppedAndHow(t *testing.T) {
	exec := corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"from-the-pod"}}}
	for name, c := range map[string]struct {
		change func(*fixture)
		calls  []string
		takes  time.Duration
		fails  bool
	}{
		"the request's hook is ignored": {change: func(*fixture) {}, calls: []string{"stop old 30s"}},
		"the pod's hook runs first":     {change: func(f *fixture) { f.hook(exec) }, calls: []string{"exec old[from-the-pod]", "stop old 30s"}},
		"the hook uses up the grace":    {change: func(f *fixture) { f.hook(sleep(8)) }, calls: []string{"stop old 22s"}, takes: 8 * time.Second},
		"the grace cuts the hook short": {change: func(f *fixture) {
			f.hook(sleep(8))
			f.job.request.Spec.Strategy.TerminationGracePeriodSeconds = new(int64(3))
		}, calls: []string{"stop old 2s"}, takes: 3 * time.Second},
		"it has ended already":        {change: func(f *fixture) { f.hook(exec); f.actual.Exited = true }},
		"it was replaced and removed": {change: func(f *fixture) { f.actual = nil }},
		"the socket is the wrong one": {change: func(f *fixture) { f.actual, f.foreign = nil, true }, fails: true},
		"it is another pod's":         {change: func(f *fixture) { f.hook(exec); f.actual.PodUID = "theirs" }, fails: true},
		"it is another container":     {change: func(f *fixture) { f.actual.Name = "proxy" }, fails: true},
		"the status names another pod": {
			change: func(f *fixture) { f.job.request.Status.PodUID, f.actual.PodUID = "theirs", "theirs" },
			fails:  true,
		},
		"the pod is on another node": {change: func(f *fixture) { f.pod.Node = "there" }, fails: true},
		"the pod is gone":            {change: func(f *fixture) { f.pod = nil }, fails: true},
		"it would not be restarted":  {change: func(f *fixture) { f.pod.Containers[0].Restartable = false }, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, log, began := newFixture(), logrus.New(), time.Now()
				log.SetOutput(io.Discard)
				c.change(f)
				got := (&Agent{Node: "here", Runtime: f}).stop(t.Context(), &f.job, f.pod, log)
				if !slices.Equal(f.calls, c.calls) || (got.err != nil) != c.fails || got.killed != (len(c.calls) > 0) || time.Since(began) != c.takes {
					t.Errorf("after %s the calls are %q and the result is %+v", time.Since(began), f.calls, got)
				}
			})
		})
	}
}

func TestAnHTTPHookReachesOnlyThePod(t *testing.T) {
	var strays atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer elsewhere.Close()
	asked := make(chan string, 1)
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.String() + " " + r.Header.Get("X-Why")
		http.Redirect(w, r, elsewhere.URL, http.StatusFound)
	}))
	defer pod.Close()

	address := pod.Listener.Addr().(*net.TCPAddr)
	err := httpGet(t.Context(), &corev1.HTTPGetAction{
		Host: elsewhere.Listener.Addr().String(), Port: intstr.FromString("admin"), Path: elsewhere.URL + "/drain?now=1",
		HTTPHeaders: []corev1.HTTPHeader{{Name: "X-Why", Value: "restart"}},
	}, address.IP.String(), []corev1.ContainerPort{{Name: "admin", ContainerPort: int32(address.Port)}})
	if err != nil {
		t.Fatal(err)
	}
	if got := <-asked; got != "/drain?now=1 restart" || strays.Load() != 0 {
		t.Errorf("the pod was asked %q, and %d requests went elsewhere", got, strays.Load())
	}
}
