//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/image"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/test/requests"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const agentMetricsPort = "9441"

// lab is a namespace for pods whose containers are recreated. The agents run in it too,
// since the chart's own enforces a Pod Security level that they cannot meet.
type lab struct {
	namespace string
	client    *datastore.Client
}

func newLab(t testing.TB) *lab {
	t.Helper()
	l := &lab{namespace: "recreate-" + rand.String(4)}
	must(t, cluster.CreateNamespace(t.Context(), l.namespace))
	t.Cleanup(func() {
		ctx := context.Background()
		must(t, errors.Join(cluster.Install(ctx, values), cluster.Client.CoreV1().Namespaces().Delete(ctx, l.namespace, metav1.DeleteOptions{})))
	})
	// Only the workers have the image, and the agent tolerates a control plane's taint.
	for _, node := range cluster.Provider.Workers() {
		patch := []byte(`{"metadata":{"labels":{"role":"worker"}}}`)
		_, err := cluster.Client.CoreV1().Nodes().Patch(t.Context(), node, apitypes.MergePatchType, patch, metav1.PatchOptions{})
		must(t, err)
	}
	must(t, cluster.Install(t.Context(), values, "--set", "agent.enabled=true,agent.nodeSelector.role=worker,agent.namespace="+l.namespace,
		"--set-string", "agent.metricsAddress=:"+agentMetricsPort))
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Provider.Kubeconfig())
	must(t, err)
	l.client, err = datastore.NewClient(config, rig.Namespace)
	must(t, err)
	eventually(t, "the manager to be at work", settingsApplied)
	return l
}

func box(name string, args ...string) corev1.Container {
	return corev1.Container{Name: name, Image: image.Name, ImagePullPolicy: corev1.PullNever, Args: args}
}

func boxCommand(args ...string) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: append([]string{"/testbox"}, args...)}}
}

// run returns the pod once it is Ready.
func (l *lab) run(t testing.TB, spec corev1.PodSpec) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: "pod-" + rand.String(6)}, Spec: spec}
	if spec.TerminationGracePeriodSeconds == nil {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(10))
	}
	must(t, cluster.Create(t.Context(), pod))
	eventually(t, "the pod to be Ready", l.ready(pod, true))
	return l.reread(t, pod)
}

func podOf(containers ...corev1.Container) corev1.PodSpec {
	return corev1.PodSpec{Containers: containers}
}

func (l *lab) reread(t testing.TB, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	current, err := cluster.Client.CoreV1().Pods(l.namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
	must(t, err)
	return current
}

func (l *lab) ready(pod *corev1.Pod, want bool) await.Condition {
	return func(ctx context.Context) error {
		current, err := cluster.Client.CoreV1().Pods(l.namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil && rig.PodReady(current) != want {
			return fmt.Errorf("its status is %+v", current.Status)
		}
		return err
	}
}

func (l *lab) ask(
	t testing.TB, pod *corev1.Pod, strategy v1alpha1.RecreateStrategy, containers []string, edits ...func(*v1alpha1.RecreateSpec),
) requests.Request {
	t.Helper()
	setStrategy := func(s *v1alpha1.RecreateSpec) { s.Strategy = strategy }
	r, err := requests.Create(t.Context(), l.client, pod, containers, append(edits, setStrategy)...)
	must(t, err)
	return r
}

func statesOf(t testing.TB, r requests.Request) []v1alpha1.ContainerState {
	t.Helper()
	current, err := r.Get(t.Context())
	must(t, err)
	return current.Status.ContainerRecreateStates
}

func (l *lab) log(t testing.TB, pod string, options corev1.PodLogOptions) string {
	t.Helper()
	log, err := cluster.Client.CoreV1().Pods(l.namespace).GetLogs(pod, &options).DoRaw(t.Context())
	must(t, err)
	return string(log)
}

// restartByItself tells the pod's first container, a server, to end, and returns once it is ready again.
func (l *lab) restartByItself(t testing.TB, pod *corev1.Pod) {
	t.Helper()
	eventually(t, "the server to answer", func(ctx context.Context) error {
		_, err := cluster.Client.CoreV1().Pods(l.namespace).ProxyGet("http", pod.Name, "8080", "quit", nil).DoRaw(ctx)
		return err
	})
	eventually(t, "the container to restart by itself", func(context.Context) error {
		if s := l.reread(t, pod).Status.ContainerStatuses[0]; s.RestartCount != 1 || !s.Ready {
			return fmt.Errorf("its status is %+v", s)
		}
		return nil
	})
}
