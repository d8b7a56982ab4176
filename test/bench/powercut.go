//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
)

const (
	powerCut = "power cut"
	// longhornOutages is how many outages, from the first, replay Longhorn's order, which takes 7 minutes.
	longhornOutages = 3
	// baselineCycle is the attach/detach controller's check, which the baselines wait
	// for. The periods of the kubelet and of pod GC divide it.
	baselineCycle = time.Minute
)

func (t *trial) cutSpare(ctx context.Context) error {
	return t.cutPower(ctx, t.period, &writer{method: result.Unmoor, node: t.spares[0]})
}

func (t *trial) cutLeader(ctx context.Context) error {
	return t.cutPower(ctx, t.period, &writer{method: result.Unmoor, node: t.leader.Spec.NodeName})
}

// cutWithBaselines needs two nodes, because the out-of-service taint frees every volume of
// its node. unmoor can share that one: it is done long before the taint is set.
func (t *trial) cutWithBaselines(ctx context.Context) error {
	writers := []*writer{
		{method: result.Unmoor, node: t.spares[0]},
		{method: result.OutOfService, node: t.spares[0]},
		{method: result.AttachmentThenPod, node: t.spares[1]},
	}
	if t.Number <= longhornOutages {
		writers = append(writers, &writer{method: result.Longhorn, node: t.spares[1]})
	}
	return t.cutPower(ctx, baselineCycle, writers...)
}

// cutPower cuts the writers' nodes at a random point of a cycle. Every step so far
// has waited for some timer, so without that the cut would be in step with them.
func (t *trial) cutPower(ctx context.Context, cycle time.Duration, writers ...*writer) error {
	t.Fault = powerCut
	if err := t.start(ctx, writers...); err != nil {
		return err
	}
	var victims []string
	for _, w := range writers {
		victims = append(victims, w.node)
	}
	victims = slices.Compact(victims)

	if err := t.awaitPhase(ctx, cycle); err != nil {
		return err
	}
	powerOff, powerOn := t.nodes.PowerOff, t.nodes.PowerOn
	if t.platform != nil {
		powerOff, powerOn = t.platform.PowerOff, t.platform.PowerOn
	}
	t.StruckAt = time.Now()
	var cuts errgroup.Group
	for _, node := range victims {
		cuts.Go(func() error { return powerOff(ctx, node) })
	}
	if err := cuts.Wait(); err != nil {
		return err
	}

	var moves errgroup.Group
	for _, w := range writers {
		moves.Go(func() error { return w.move(ctx) })
	}
	if err := moves.Wait(); err != nil {
		return err
	}

	var boots errgroup.Group
	for _, node := range victims {
		// The delay is random because the boot fixes when this node renews its Lease, relative to the status
		// updates of the node that takes its pod in the next run.
		delay := upTo(t.dice, t.period)
		boots.Go(func() error {
			time.Sleep(delay)
			began := time.Now()
			if err := powerOn(ctx, node); err != nil {
				return err
			}
			return eventually(ctx, node+" to run its pods again", t.podsStarted(node, began))
		})
	}
	return boots.Wait()
}

// awaitPhase waits for a random part of a cycle.
func (t *trial) awaitPhase(ctx context.Context, cycle time.Duration) error {
	time.Sleep(upTo(t.dice, cycle))
	if leader, err := t.Leader(ctx); err != nil || leader.UID != t.leader.UID {
		return errors.Join(err, errors.New("the leader changed before the cut"))
	}
	return nil
}

// podsStarted holds once every pod of the node is ready, by a status from after its
// boot. A short outage leaves the old status in place.
func (c *cluster) podsStarted(node string, boot time.Time) await.Condition {
	return func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if !rig.PodReady(&pod) {
				return fmt.Errorf("%s is not ready", pod.Name)
			}
			for _, container := range pod.Status.ContainerStatuses {
				if running := container.State.Running; running == nil || running.StartedAt.Time.Before(boot.Truncate(time.Second)) {
					return fmt.Errorf("%s has not started since the boot", pod.Name)
				}
			}
		}
		return nil
	}
}
