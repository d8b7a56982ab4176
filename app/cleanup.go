package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/controller/failover"
	"github.com/unmoor-io/unmoor/controller/metricsservice"
	"github.com/unmoor-io/unmoor/controller/policy"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/types"
)

const (
	flagNode  = "node"
	flagForce = "force"

	// stopTimeout covers a leader on a dead node, whose Lease has to run out, and then a
	// standby that is still shutting down.
	stopTimeout    = 2*leaseDuration + 5*time.Second
	unfenceTimeout = time.Minute
)

func cleanupCommand() *cli.Command {
	return &cli.Command{
		Name: "cleanup", Before: noArguments, Action: runCleanup,
		Usage: "remove unmoor's finalizers, taints and fences: from one node, or from all after stopping the manager",
		Flags: clusterFlags(
			&cli.StringFlag{Name: flagNode, Usage: "clean only this `NODE`, and leave the manager running"},
			&cli.BoolFlag{Name: flagForce, Usage: "also remove what is unsafe to remove"},
		),
	}
}

type cleaner struct {
	store    *datastore.Store
	force    bool
	out, err io.Writer
}

func runCleanup(c *cli.Context) error {
	// What client-go would log is either retried or comes back as an error.
	log, err := telemetry.NewLogger(io.Discard, "text")
	if err != nil {
		return err
	}
	telemetry.RouteKlog(log)
	client, err := connect(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(c.Context)
	defer cancel()
	if err := client.CheckPermitted(ctx, datastore.ReadPermissions()); err != nil {
		return err
	}
	cl := cleaner{store: datastore.NewStore(client), force: c.Bool(flagForce), out: c.App.Writer, err: c.App.ErrWriter}
	go cl.store.Run(ctx)
	if err := cl.store.WaitForSync(ctx); err != nil {
		return err
	}

	if !c.IsSet(flagNode) {
		return cl.cleanAll(ctx)
	}
	node := nodeName(c.String(flagNode))
	if !slices.Contains(cl.store.CachedNodeNames(), node) {
		return fmt.Errorf("there is no node %q, and nothing that names one; see: kubectl get nodes,nodefailovers", node)
	}
	return cl.clean(ctx, []string{node})
}

// cleanAll holds the leader Lease while it works, so that no manager can add a mark behind it.
func (cl cleaner) cleanAll(ctx context.Context) error {
	// The manager is what makes marks safe to remove, so a refusal must leave it running.
	if err := cl.checkSafe(ctx, cl.markedNodes()); err != nil {
		return err
	}
	stopped, err := cl.store.StopManagers(ctx)
	if err != nil {
		return err
	}
	if stopped != "" {
		say(cl.out, "Scaled Deployment %s/%s to zero.", cl.store.Namespace(), stopped)
	}

	cl.warnOfGates()

	say(cl.err, "Waiting for the manager to give up its Lease.")
	campaign, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(stopTimeout, cancel)
	result := fmt.Errorf("could not take Lease %s/%s: a manager still holds it, or the namespace does not exist; stop that manager or correct --namespace",
		cl.store.Namespace(), types.LeaderLease)
	err = lead(campaign, cl.store.Client, "cleanup_"+identity(), func(term context.Context) {
		timeout.Stop()
		result = cl.clean(term, cl.markedNodes())
		if service := cl.store.CachedMetricsService(); result == nil && metricsservice.Deletable(service) {
			result = cl.store.DeleteService(term, service)
		}
	})
	if result != nil && stopped != "" {
		result = fmt.Errorf("%w\nThe manager is stopped. To start it again: kubectl -n %s scale deployment %s --replicas=2", result, cl.store.Namespace(), stopped)
	}
	return errors.Join(err, result)
}

func (cl cleaner) warnOfGates() {
	if pods := cl.store.CachedGatedPods(); len(pods) > 0 {
		say(cl.err, "Warning: pods with the readiness gate %s never become Ready without the manager. Remove it from their templates. There are %d, such as %s.",
			types.ContainerReadyGate, len(pods), pods[0].Key())
	}
}

// markedNodes includes those with an open record, whose newest marks the cache may lack.
func (cl cleaner) markedNodes() []string {
	return slices.DeleteFunc(cl.store.CachedNodeNames(), func(node string) bool { return !cl.store.CachedNodeMarks(node).Any() })
}

func (cl cleaner) checkSafe(ctx context.Context, nodes []string) error {
	var unsafe []string
	for _, node := range nodes {
		snapshot, err := cl.store.LiveSnapshot(ctx, node)
		if err != nil {
			return err
		}
		unsafe = append(unsafe, policy.PlanCleanup(snapshot, cl.store.Now()).Unsafe...)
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
	say(cl.out, "No finalizer, taint or fence of unmoor's is left.")
	return nil
}

func (cl cleaner) cleanNode(ctx context.Context, node string) error {
	snapshot, err := cl.store.LiveSnapshot(ctx, node)
	if err != nil {
		return err
	}
	plan := policy.PlanCleanup(snapshot, cl.store.Now())
	if err := cl.refuse(plan.Unsafe); err != nil {
		return err
	}
	if err := failover.Apply(ctx, cl.store, snapshot.Node, plan.Actions); err != nil {
		return err
	}
	for _, a := range plan.Actions.LetGo {
		say(cl.out, "Removed the finalizer from attachment %s of node %s.", a.Name, node)
	}
	if plan.Actions.Untaint {
		say(cl.out, "Removed the taint from node %s.", node)
	}
	if len(snapshot.Fences) == 0 {
		return nil
	}
	return cl.awaitUnfence(ctx, node)
}

// awaitUnfence deletes each fence once it is lifted. Deleting it earlier would leave the node fenced for good.
func (cl cleaner) awaitUnfence(ctx context.Context, node string) error {
	say(cl.err, "Waiting for csi-addons to lift the fences of node %s.", node)
	var waiting *types.NetworkFence
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, unfenceTimeout, true, func(ctx context.Context) (bool, error) {
		snapshot, err := cl.store.LiveSnapshot(ctx, node)
		if err != nil {
			return false, err
		}
		remaining := slices.DeleteFunc(slices.Clone(snapshot.Fences), func(f *types.NetworkFence) bool { return f.Lifting && f.Deleting })
		if len(remaining) == 0 {
			return true, nil
		}
		waiting = remaining[0]
		lifted := types.Actions{DeleteFences: policy.PlanCleanup(snapshot, cl.store.Now()).Actions.DeleteFences}
		if err := failover.Apply(ctx, cl.store, snapshot.Node, lifted); !datastore.IsStale(err) {
			return false, err
		}
		return false, nil
	})
	if wait.Interrupted(err) && waiting != nil {
		return fmt.Errorf("NetworkFence %s was not lifted within %s (%q); repair csi-addons and run this again", waiting.Name, unfenceTimeout, waiting.Failure)
	}
	if err == nil {
		say(cl.out, "Lifted the fences of node %s.", node)
	}
	return err
}
