package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/app/manager"
	"github.com/unmoor-io/unmoor/controller/failover"
	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/fencing/network"
	"github.com/unmoor-io/unmoor/controller/metricsservice"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/inspect"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	flagNode  = "node"
	flagForce = "force"

	// stopTimeout covers a leader on a dead node, whose Lease has to run out, and then a
	// standby that is still shutting down.
	stopTimeout    = 2*manager.LeaseDuration + 5*time.Second
	unfenceTimeout = time.Minute
)

func cleanupCommand() *cli.Command {
	return &cli.Command{
		Name: "cleanup", Before: noArguments, Action: onConsole(runCleanup),
		Usage: "remove unmoor's finalizers, taints and fences from one node, or stop the manager and remove them everywhere",
		Flags: clusterFlags(
			&cli.StringFlag{Name: flagNode, Usage: "clean only this `NODE`, and leave the manager running"},
			&cli.BoolFlag{Name: flagForce, Usage: "also remove what is unsafe to remove"},
			outputFlag(),
		),
	}
}

type cleaner struct {
	store    *datastore.Store
	force    bool
	out, err *screen.Screen
	done     *report.Cleanup
	// scope ends the sentence that says where nothing is left.
	scope string
}

func runCleanup(k console) error {
	// In a pod, this runs as the chart's uninstall hook, and must clean up only the release in the pod's own namespace.
	client, err := k.connect(cmp.Or(k.String(flagNamespace), podNamespace(k.Context)))
	if err != nil {
		return err
	}
	cl := cleaner{
		store: datastore.NewStore(client), force: k.Bool(flagForce), out: k.story, err: k.err,
		done: &report.Cleanup{Removed: []report.Mark{}},
	}
	if err := k.fill(cl.store); err != nil {
		return err
	}

	switch node := nodeName(k.String(flagNode)); {
	case !k.IsSet(flagNode):
		err = cl.cleanAll(k.ctx())
	case slices.Contains(cl.store.CachedNodeNames(), node):
		cl.scope = " for node " + node
		err = cl.clean(k.ctx(), []string{node})
	default:
		return fmt.Errorf("there is no node %q, and nothing that names one; see: kubectl get nodes,nodefailovers", node)
	}
	cl.done.Complete = err == nil
	return errors.Join(conclude(k, cl.done), err)
}

// fill reads the whole cluster into caches, which are kept current until the command ends.
func (k console) fill(store *datastore.Store) error {
	defer k.err.Progress(readingTheCluster)()
	// A cache that may not be filled would be waited for without end.
	if err := store.CheckPermitted(k.ctx(), rbac.Reads()); err != nil {
		return err
	}
	go store.Run(k.ctx())
	return store.WaitForSync(k.ctx())
}

// cleanAll holds the leader Lease while it works, so that no manager can add a mark behind it.
func (cl cleaner) cleanAll(ctx context.Context) error {
	// The manager is what makes marks safe to remove, so a refusal must leave it running.
	if err := cl.checkSafe(ctx, cl.markedNodes()); err != nil {
		return err
	}
	replicas, err := inspect.StopManagers(ctx, cl.store.Client)
	if err != nil {
		return err
	}
	if cl.done.StoppedManagers = replicas; replicas > 0 {
		cl.out.Say("Scaled Deployment %s/%s to zero.", cl.store.Namespace(), types.ManagerDeployment)
	}

	cl.warnOfGates()

	waited := cl.err.Progress("Waiting for the manager to give up its Lease")
	defer waited()
	campaign, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(stopTimeout, cancel)
	result := fmt.Errorf("could not take Lease %s/%s: a manager still holds it, or the namespace does not exist; "+
		"stop that manager or correct --namespace",
		cl.store.Namespace(), types.LeaderLease)
	err = manager.Lead(campaign, cl.store.Client, "cleanup_"+manager.Identity(), func(term context.Context) {
		timeout.Stop()
		waited()
		result = cl.clean(term, cl.markedNodes())
		if service := cl.store.CachedMetricsService(); result == nil && metricsservice.Deletable(service) {
			result = cl.store.DeleteService(term, service)
		}
		if result == nil {
			result = errors.Join(cl.disarmWatchdogs(term), cl.store.DeleteLastSettings(term))
		}
	})
	if result != nil && replicas > 0 {
		result = fmt.Errorf("%w\nThe manager is stopped. To start it again: kubectl -n %s scale deployment %s --replicas=%d",
			result, cl.store.Namespace(), types.ManagerDeployment, replicas)
	}
	return errors.Join(err, result)
}

// disarmWatchdogs need not wait: an agent that is stopped before it has noticed disarms all the same.
func (cl cleaner) disarmWatchdogs(ctx context.Context) error {
	if len(cl.store.CachedWatchdogs()) == 0 {
		return nil
	}
	if err := cl.store.DeleteWatchdogs(ctx); err != nil {
		return err
	}
	cl.out.Say("Deleted the NodeWatchdogs, which disarms the watchdogs.")
	return nil
}

func (cl cleaner) warnOfGates() {
	if pods := cl.store.CachedGatedPods(); len(pods) > 0 {
		cl.err.Say("Warning: pods with the readiness gate %s never become Ready without the manager. "+
			"Remove it from their templates. There are %d, such as %s.",
			cluster.ContainerReadyGate, len(pods), pods[0].Key())
	}
}

// markedNodes includes those with an open record, whose newest marks the cache may lack.
func (cl cleaner) markedNodes() []string {
	return slices.DeleteFunc(cl.store.CachedNodeNames(), func(node string) bool { return !cl.store.CachedNodeMarks(node).Marked })
}

func (cl cleaner) checkSafe(ctx context.Context, nodes []string) error {
	var unsafe []string
	for _, node := range nodes {
		snapshot, err := cl.store.LiveSnapshot(ctx, node)
		if err != nil {
			return err
		}
		unsafe = append(unsafe, plan.NewCleanup(snapshot, cl.store.Now()).Unsafe...)
	}
	return cl.refuse(unsafe)
}

func (cl cleaner) refuse(unsafe []string) error {
	if len(unsafe) == 0 || cl.force {
		return nil
	}
	return fmt.Errorf("it is unsafe to remove\n  - %s\nTo remove it all the same, add --%s", strings.Join(unsafe, "\n  - "), flagForce)
}

func (cl cleaner) clean(ctx context.Context, nodes []string) error {
	var errs []error
	for _, node := range nodes {
		errs = append(errs, retry.OnError(retry.DefaultBackoff, datastore.IsStale, func() error { return cl.cleanNode(ctx, node) }))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	cl.out.Say("No finalizer, taint or fence of unmoor's is left%s.", cl.scope)
	return nil
}

func (cl cleaner) cleanNode(ctx context.Context, node string) error {
	snapshot, err := cl.store.LiveSnapshot(ctx, node)
	if err != nil {
		return err
	}
	cleanup := plan.NewCleanup(snapshot, cl.store.Now())
	if err := cl.refuse(cleanup.Unsafe); err != nil {
		return err
	}
	writer := &tellingWriter{Writer: withoutDevices{cl.store}, cleaner: cl, node: node}
	if err := failover.Apply(ctx, writer, snapshot.Node, cleanup.Actions); err != nil {
		return err
	}
	if len(snapshot.Fences) == 0 {
		return nil
	}
	if err := cl.awaitUnfence(ctx, node); err != nil {
		return err
	}
	cl.out.Say("Lifted the fences of node %s.", node)
	for _, fence := range snapshot.Fences {
		cl.removed(report.FenceMark, node, fence.Name)
	}
	lifted, err := cl.store.LiveNode(ctx, node)
	if err != nil {
		return err
	}
	return failover.Apply(ctx, writer, lifted, plan.Actions{Untaint: lifted.Marked()})
}

// withoutDevices is enough for a cleanup, which switches no machine.
type withoutDevices struct{ *datastore.Store }

func (withoutDevices) SetPower(context.Context, cluster.PowerCommand) {}

// tellingWriter reports each mark as it goes. A later write may fail, and the next try
// would not find the mark to report.
type tellingWriter struct {
	failover.Writer
	cleaner cleaner
	node    string
	mu      sync.Mutex
}

func (w *tellingWriter) RemoveHold(ctx context.Context, a *cluster.Attachment) error {
	if err := w.Writer.RemoveHold(ctx, a); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cleaner.out.Say("Removed the finalizer from attachment %s of node %s.", a.Name, w.node)
	w.cleaner.removed(report.FinalizerMark, w.node, a.Name)
	return nil
}

func (w *tellingWriter) SetPowerOnFinalizer(ctx context.Context, device *v1alpha1.FenceDevice, present bool) error {
	if err := w.Writer.SetPowerOnFinalizer(ctx, device, present); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cleaner.out.Say("Removed the finalizer from FenceDevice %s. If node %s is off, power it on yourself.", device.Name, w.node)
	w.cleaner.removed(report.FinalizerMark, w.node, device.Name)
	return nil
}

func (w *tellingWriter) SetFailedOverTaint(ctx context.Context, node *cluster.Node, present bool) (*cluster.Node, error) {
	node, err := w.Writer.SetFailedOverTaint(ctx, node, present)
	if err == nil && !present {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.cleaner.out.Say("Removed the taint from node %s.", w.node)
		w.cleaner.removed(report.TaintMark, w.node, types.FailedOverTaint)
	}
	return node, err
}

func (cl cleaner) removed(kind report.MarkKind, node, name string) {
	cl.done.Removed = append(cl.done.Removed, report.Mark{Kind: kind, Node: node, Name: name})
}

// awaitUnfence deletes each fence once it is lifted. Deleting it earlier would leave the node fenced for good.
func (cl cleaner) awaitUnfence(ctx context.Context, node string) error {
	defer cl.err.Progress("Waiting for csi-addons to lift the fences of node %s", node)()
	var waiting *cluster.NetworkFence
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, unfenceTimeout, true, func(ctx context.Context) (bool, error) {
		snapshot, err := cl.store.LiveSnapshot(ctx, node)
		if err != nil {
			return false, err
		}
		remaining := slices.DeleteFunc(slices.Clone(snapshot.Fences), func(f *cluster.NetworkFence) bool { return f.Lifting && f.Deleting })
		if len(remaining) == 0 {
			return true, nil
		}
		waiting = remaining[0]
		var lifted plan.Actions
		for _, fence := range remaining {
			if fence.Lifting && fence.Done {
				lifted.Lift = append(lifted.Lift, network.Delete{NetworkFence: fence})
			}
		}
		if err := failover.Apply(ctx, withoutDevices{cl.store}, snapshot.Node, lifted); !datastore.IsStale(err) {
			return false, err
		}
		return false, nil
	})
	if wait.Interrupted(err) && waiting != nil {
		return fmt.Errorf("NetworkFence %s was not lifted within %s (%q); repair csi-addons and run this again",
			waiting.Name, unfenceTimeout, waiting.Failure)
	}
	return err
}
