package integration

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	appmanager "github.com/unmoor-io/unmoor/app/manager"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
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
	// On loopback, even a node that is off refuses connections.
	settings.NameLiveNodeDelay: "0",
}

type fixture struct {
	*sandbox.Sandbox
	t       *testing.T
	manager *manager
	options appmanager.Options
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

// sideBySide runs the cases in parallel, each in a fixture of three nodes, under one manager with these changes to the usual settings.
func sideBySide(t *testing.T, changes values, cases map[string]func(*fixture)) {
	m := alone(t, 0, changes).manager
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 3)
			f.use(m, f.Namespace)
			run(f)
		})
	}
}

// withoutManager is for a test that needs the control plane to itself, which -short has no time for.
func withoutManager(t *testing.T, nodes int, all values) *fixture {
	skipIfShort(t)
	return exclusiveFixture(t, nodes, all)
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a control plane to itself")
	}
}

// exclusiveFixture stops the shared manager. Only the upgrade tests use it under -short.
func exclusiveFixture(t *testing.T, nodes int, all values) *fixture {
	// With -count, the shared manager of an earlier round is still there.
	must(t, stopSharedManager())
	must(t, resetSettings(t.Context(), all))
	return newFixture(t, nodes)
}

func (f *fixture) start() *manager {
	f.t.Helper()
	m, err := startManagerWith(f.t.Context(), f.options)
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
		metav1.ListOptions{}); err != nil {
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
	spec.Tolerations = []corev1.Toleration{
		{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	}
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
	_, err := shared.Client.CoreV1().Pods(pod.Namespace).Patch(f.t.Context(), pod.Name,
		k8stypes.MergePatchType, []byte(mergePatch), metav1.PatchOptions{})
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

// runTolerant runs a StatefulSet that Kubernetes never evicts, after the edits to its template.
func (f *fixture) runTolerant(w objects.Workload, edits ...func(*corev1.PodSpec)) *corev1.Pod {
	f.t.Helper()
	set := w.StatefulSet()
	tolerant(&set.Spec.Template.Spec)
	for _, edit := range edits {
		edit(&set.Spec.Template.Spec)
	}
	return f.run(set)
}

func (f *fixture) confirmOff(node *kubelet.Node) {
	f.t.Helper()
	if output, ok := unmoor(f.t, "confirm-off", "--yes", node.Name); !ok {
		f.t.Fatal(output)
	}
}

// prints holds while the command's output has all the parts, and it succeeds or not.
func (f *fixture) prints(succeeds bool, args []string, parts ...string) await.Condition {
	return func(context.Context) error {
		output, ok := unmoor(f.t, args...)
		return errors.Join(expect(ok == succeeds, "%v printed: %s", args, output), contains(strings.Join(strings.Fields(output), " "), parts...))
	}
}

func (f *fixture) untaint(node *kubelet.Node, key string) {
	f.t.Helper()
	f.editNode(node, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}

func (f *fixture) taint(node *kubelet.Node, key string) {
	f.t.Helper()
	f.editNode(node, func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
}
