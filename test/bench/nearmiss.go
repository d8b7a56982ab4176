//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types"
)

// These are how long the cluster is watched after a fault.
const (
	// aftermath is longer than a failover needs to start.
	aftermath = 15 * time.Second
	// longAftermath also covers the back-off that a long outage builds up in every client.
	longAftermath = 2 * time.Minute
)

// strike returns when its fault is over.
type strike func(t *trial, ctx context.Context, node string) error

// nearMisses take turns.
var nearMisses = []struct {
	name   string
	strike strike
}{
	{"kubelet stopped for 30 s", func(t *trial, _ context.Context, node string) error {
		return lasting(30*time.Second, func() error { return t.nodes.StopKubelet(node) }, func() error { return t.nodes.StartKubelet(node) })
	}},
	{"API server stopped for 10 s", stopAPIServer(10 * time.Second)},
	// Only this node's port is closed. With all closed there would be no witness, which is the easier case.
	{"kubelet's port firewalled for 20 s", func(t *trial, ctx context.Context, node string) error {
		const rules = "add table ip firewall; add chain ip firewall input { type filter hook input priority 0; }; " +
			"add rule ip firewall input tcp dport 10250 drop"
		return lasting(20*time.Second,
			func() error { return t.runOn(ctx, node, "nft", rules) },
			func() error { return t.runOn(ctx, node, "nft", "delete table ip firewall") })
	}},
	{"network cut for 3 s", func(t *trial, ctx context.Context, node string) error {
		return lasting(3*time.Second, func() error { return t.nodes.Partition(ctx, node) }, func() error { return t.nodes.Heal(ctx, node) })
	}},
	{"kubelet starved of CPU for 20 s", func(t *trial, ctx context.Context, node string) error {
		return t.runOn(ctx, node, "sh", "-ec", starve)
	}},
}

// starve has the kubelet and containerd share a tenth of a core with 32 busy loops.
// The limit is on the node's own cgroup, so the rest of the machine is not disturbed.
const starve = `
limit=/sys/fs/cgroup/system/cpu.max none=max
[ -e $limit ] || limit=/sys/fs/cgroup/cpu/system/cpu.cfs_quota_us none=-1
for i in $(seq 32); do timeout 20 sh -c 'while :; do :; done' & done
echo 10000 >$limit
wait
echo $none >$limit`

func stopAPIServer(duration time.Duration) strike {
	return func(t *trial, ctx context.Context, _ string) error {
		return lasting(duration, t.nodes.StopAPIServer, func() error { return t.nodes.StartAPIServer(ctx) })
	}
}

func lasting(duration time.Duration, do, undo func() error) error {
	if err := do(); err != nil {
		return err
	}
	time.Sleep(duration)
	return undo()
}

func (c *cluster) runOn(ctx context.Context, node, program string, args ...string) error {
	cmd, err := c.nodes.Command(ctx, node, program, args...)
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s on %s: %w: %s", program, node, err, out)
	}
	return nil
}

func (t *trial) nearMiss(ctx context.Context) error {
	miss := nearMisses[(t.Number-1)%len(nearMisses)]
	return t.survive(ctx, miss.name, miss.strike, aftermath)
}

func (t *trial) apiOutage(ctx context.Context) error {
	return t.survive(ctx, "API server stopped for 10 minutes", stopAPIServer(10*time.Minute), longAftermath)
}

// survive strikes a node that has one pod which a detach would move, and one for which it would be powered off.
func (t *trial) survive(ctx context.Context, fault string, strike strike, watched time.Duration) error {
	t.Fault, t.harmless = fault, true
	w := &writer{method: result.Unmoor, node: t.spares[0]}
	if err := t.start(ctx, w, &writer{method: result.Unmoor, node: w.node, name: "node-off", nodeOff: true}); err != nil {
		return err
	}
	time.Sleep(upTo(t.dice, t.period))
	t.StruckAt = time.Now()
	if err := strike(t, ctx, w.node); err != nil {
		return err
	}
	t.HealedAt = time.Now()
	// The absence of a failover proves nothing until there is a leader and the watches are past their back-off.
	renewed := t.seen.renewedSince(w.node, t.HealedAt)
	if err := eventually(ctx, "the cluster to be at work again", t.leaderRenewed, renewed, t.DevicesReady); err != nil {
		return err
	}
	err := await.Consistently(ctx, watched, "no failover", paced(await.All(t.commandsAsWanted, t.untouched, t.managersRan)))
	t.LongestSilence = t.seen.longestSilence(w.node, t.StruckAt)
	return err
}

func (t *trial) leaderRenewed(ctx context.Context) error {
	lease, err := t.Client.CoordinationV1().Leases(rig.Namespace).Get(ctx, types.LeaderLease, metav1.GetOptions{})
	if err == nil && (ptr.Deref(lease.Spec.HolderIdentity, "") == "" || !moment(lease.Spec.RenewTime).After(t.HealedAt)) {
		return errors.New("its Lease has not been renewed since the fault")
	}
	return err
}

func (t *trial) untouched(ctx context.Context) error {
	records, err := t.Records(ctx)
	switch {
	case err != nil:
		return err
	case t.seen.taintedSince(t.StruckAt):
		return errors.New("a node was tainted")
	case len(records) > 0:
		return fmt.Errorf("%s was judged down", records[0].Spec.NodeName)
	}
	for _, w := range t.writers {
		if err := w.untouched(ctx); err != nil {
			return fmt.Errorf("%s: %w", w.volume.Name, err)
		}
	}
	return nil
}

func (w *writer) untouched(ctx context.Context) error {
	pod, err := w.livePod(ctx)
	_, touched := w.seen.attachment(w.volume.AttachmentName(w.node))
	switch {
	case err != nil:
		return err
	case pod.UID != w.pod.UID || pod.DeletionTimestamp != nil:
		return errors.New("the pod was deleted")
	case !touched.IsZero() || len(w.history().Calls) != 1:
		return errors.New("the attachment was touched")
	}
	return nil
}

// managersRan holds while neither manager has been restarted or replaced.
func (t *trial) managersRan(ctx context.Context) error {
	for _, before := range []*corev1.Pod{t.leader, t.standby} {
		pod, err := t.Client.CoreV1().Pods(rig.Namespace).Get(ctx, before.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if now := pod.Status.ContainerStatuses[0]; now.State.Running == nil || now.ContainerID != before.Status.ContainerStatuses[0].ContainerID {
			return fmt.Errorf("%s was restarted", pod.Name)
		}
	}
	return nil
}
