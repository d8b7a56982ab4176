package integration

import (
	"context"
	"maps"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/cluster/sandbox"
	"github.com/unmoor-io/unmoor/test/install"
	"github.com/unmoor-io/unmoor/types"
)

// The drivers that the usual settings know. A fixture's volumes have the first unless told otherwise.
const (
	detachDriver   = "revoking.csi.test"
	nodeOffDriver  = "power.csi.test"
	noneDriver     = "shared.csi.test"
	unlistedDriver = "unlisted.csi.test"
)

type values map[settings.Name]string

var usual = values{
	settings.NamePolicy:              string(settings.DeleteBothAndAnnotated),
	settings.NameControllerOwned:     "true",
	settings.NameControllerBlacklist: "kubevirt.io/VirtualMachineInstance",
	settings.NameDriverFencing:       detachDriver + "=detach, " + nodeOffDriver + "=node-off, " + noneDriver + "=none",
	// No test of failover may see a remount.
	settings.NameRemount:       "true",
	settings.NameNodeDownDelay: "1s",
	// This is longer than auto, so that a simulated kubelet on a busy machine is not taken for silent.
	settings.NameHeartbeatTimeout: "5s",
	settings.NameMaxDownNodes:     "100%",
}

type fixture struct {
	*sandbox.Sandbox
	t       *testing.T
	manager *manager
	// dying is the node that workloads start on, and spare is where they should end up.
	dying, spare *kubelet.Node
}

func newFixture(t *testing.T, nodes int) *fixture {
	f := &fixture{Sandbox: sandbox.New(t, shared, nodes), t: t}
	f.Driver = detachDriver
	if nodes > 0 {
		f.dying, f.spare = f.Nodes[0], f.Nodes[nodes-1]
	}
	return f
}

var (
	sharedManagerMutex sync.Mutex
	sharedManager      *manager
)

func stopSharedManager() error {
	sharedManagerMutex.Lock()
	defer sharedManagerMutex.Unlock()
	if sharedManager == nil {
		return nil
	}
	defer func() { sharedManager = nil }()
	return sharedManager.stop()
}

func theSharedManager(t *testing.T) *manager {
	sharedManagerMutex.Lock()
	defer sharedManagerMutex.Unlock()
	if sharedManager == nil {
		must(t, resetSettings(t.Context(), usual))
		var err error
		sharedManager, err = startManager(t.Context())
		must(t, err)
	}
	return sharedManager
}

// inParallel returns a fixture with the shared manager.
func inParallel(t *testing.T, nodes int) *fixture {
	t.Parallel()
	m := theSharedManager(t)
	f := newFixture(t, nodes)
	f.use(m, f.Namespace)
	return f
}

// alone returns a fixture with a manager of its own, and the usual settings with these changes.
func alone(t *testing.T, nodes int, changes values) *fixture {
	all := maps.Clone(usual)
	maps.Copy(all, changes)
	f := withoutManager(t, nodes, all)
	f.start()
	return f
}

func withoutManager(t *testing.T, nodes int, all values) *fixture {
	// With -count, the shared manager of an earlier round is still there.
	must(t, stopSharedManager())
	must(t, resetSettings(t.Context(), all))
	return newFixture(t, nodes)
}

func (f *fixture) start() *manager {
	f.t.Helper()
	m, err := startManager(f.t.Context())
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, m.stop()) })
	f.use(m, "")
	return m
}

func (f *fixture) use(m *manager, logFilter string) {
	f.manager = m
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("the manager's log:\n%s", strings.Join(m.logLines(logFilter), "\n"))
		}
	})
}

func resetSettings(ctx context.Context, all values) error {
	if err := shared.Client.CoreV1().ConfigMaps(types.DefaultNamespace).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{FieldSelector: "metadata.name=" + types.DefaultSettingConfigMap}); err != nil {
		return err
	}
	if err := settingObjects().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return err
	}
	for name, value := range all {
		if err := install.Set(ctx, shared.ControlPlane, name, settings.JSON(value)); err != nil {
			return err
		}
	}
	return nil
}

func (f *fixture) set(name settings.Name, value string) {
	f.t.Helper()
	must(f.t, install.Set(f.t.Context(), shared.ControlPlane, name, settings.JSON(value)))
}

// run creates a workload's object and waits for its pod on the dying node.
func (f *fixture) run(object controlplane.Object) *corev1.Pod {
	f.t.Helper()
	f.Create(object)
	return f.AwaitRunning(object.GetName(), f.dying)
}

// database runs a StatefulSet with one volume of the driver.
func (f *fixture) database(name, driver string) (*corev1.Pod, objects.Volume) {
	f.t.Helper()
	volume := f.Volume(objects.Volume{Name: name, Driver: driver})
	return f.run(f.Workload(name, volume).StatefulSet()), volume
}

// tolerant keeps Kubernetes from evicting a pod, so that the test decides when it is Terminating.
func tolerant(spec *corev1.PodSpec) {
	spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}}
}

func (f *fixture) deletePod(pod *corev1.Pod, grace int64) {
	f.t.Helper()
	must(f.t, shared.Client.CoreV1().Pods(pod.Namespace).Delete(f.t.Context(), pod.Name, *metav1.NewDeleteOptions(grace)))
}

func (f *fixture) getPod(pod *corev1.Pod) *corev1.Pod {
	f.t.Helper()
	current, err := shared.Client.CoreV1().Pods(pod.Namespace).Get(f.t.Context(), pod.Name, metav1.GetOptions{})
	must(f.t, err)
	return current
}

func (f *fixture) patchPod(pod *corev1.Pod, mergePatch string) {
	f.t.Helper()
	_, err := shared.Client.CoreV1().Pods(pod.Namespace).Patch(f.t.Context(), pod.Name, k8stypes.MergePatchType, []byte(mergePatch), metav1.PatchOptions{})
	must(f.t, err)
}

func (f *fixture) editNode(node *kubelet.Node, edit func(*corev1.Node)) {
	f.t.Helper()
	nodes := shared.Client.CoreV1().Nodes()
	must(f.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := nodes.Get(f.t.Context(), node.Name, metav1.GetOptions{})
		if err == nil {
			edit(current)
			_, err = nodes.Update(f.t.Context(), current, metav1.UpdateOptions{})
		}
		return err
	}))
}

func (f *fixture) taint(node *kubelet.Node, key string) {
	f.t.Helper()
	f.editNode(node, func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
}
