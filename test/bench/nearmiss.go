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

// aftermath is how long the cluster is watched after a fault: three times what a failover needs to start.
const aftermath = 15 * time.Second

// nearMisses take turns. Each returns when its fault is over.
var nearMisses = []struct {
	name   string
	strike func(t *trial, ctx context.Context, node string) error
}{
	{"kubelet stopped for 30 s", func(t *trial, _ context.Context, node string) error {
		return lasting(30*time.Second, func() error { return t.nodes.StopKubelet(node) }, func() error { return t.nodes.StartKubelet(node) })
	}},
	{"API server stopped for 10 s", func(t *trial, ctx context.Context, _ string) error {
		return lasting(10*time.Second, t.nodes.StopAPIServer, func() error { return t.nodes.StartAPIServer(ctx) })
	}},
	// Only this node's port is closed. With all closed there would be no witness, which is the easier case.
	{"kubelet's port firewalled for 20 s", func(t *trial, ctx context.Context, node string) error {
		const rules = "add table ip firewall; add chain ip firewall input { type filter hook input priority 0; }; add rule ip firewall input tcp dport 10250 drop"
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
	t.Fault = miss.name
	w := &writer{method: result.Unmoor, node: t.spares[0]}
	if err := t.start(ctx, w); err != nil {
		return err
	}
	time.Sleep(upTo(t.dice, t.period))
	t.StruckAt = time.Now()
	if err := miss.strike(t, ctx, w.node); err != nil {
		return err
	}
	t.HealedAt = time.Now()
	// Until there is a leader, and watches are past their back-off, that nothing happens shows nothing.
	if err := eventually(ctx, "the cluster to be at work again", t.leaderRenewed, t.seen.renewedSince(w.node, t.HealedAt)); err != nil {
		return err
	}
	err := await.Consistently(ctx, aftermath, "no failover", paced(await.All(t.untouched, t.managersRan)))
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
	w := t.writers[0]
	records, err := t.Records(ctx)
	if err != nil {
		return err
	}
	pod, err := w.livePod(ctx)
	_, touched := t.seen.attachment(w.volume.AttachmentName(w.node))
	switch {
	case err != nil:
		return err
	case pod.UID != w.pod.UID || pod.DeletionTimestamp != nil:
		return errors.New("the pod was deleted")
	case !touched.IsZero() || len(w.history().Calls) != 1:
		return errors.New("the attachment was touched")
	case t.seen.taintedSince(t.StruckAt):
		return errors.New("a node was tainted")
	case len(records) > 0:
		return fmt.Errorf("%s was judged down", records[0].Spec.NodeName)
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
