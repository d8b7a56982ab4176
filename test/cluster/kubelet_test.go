package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/test/cluster"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/sandbox"
)

func bootID(t *testing.T, node *kubelet.Node) string {
	t.Helper()
	live, err := shared.Client.CoreV1().Nodes().Get(t.Context(), node.Name, metav1.GetOptions{})
	must(t, err)
	return live.Status.NodeInfo.BootID
}

func clearVolumesInUse(t *testing.T, node *kubelet.Node) {
	t.Helper()
	_, err := shared.Client.CoreV1().Nodes().Patch(t.Context(), node.Name, types.MergePatchType,
		[]byte(`{"status":{"volumesInUse":null}}`), metav1.PatchOptions{}, "status")
	must(t, err)
}

// renewedNear holds while the Lease's time is within its duration of now+offset.
func renewedNear(node *kubelet.Node, offset time.Duration) await.Condition {
	return func(ctx context.Context) error {
		lease, err := shared.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node.Name, metav1.GetOptions{})
		if err == nil && (time.Until(lease.Spec.RenewTime.Time)-offset).Abs() > cluster.LeaseDuration {
			return fmt.Errorf("the Lease was renewed at %s", lease.Spec.RenewTime)
		}
		return err
	}
}

func TestAConnectedKubeletRestoresVolumesInUse(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 1)
	_, volume := runDatabase(s)

	clearVolumesInUse(t, s.Nodes[0])
	s.Eventually("the edit to be undone", s.InUse(volume, s.Nodes[0]))
}

func TestAHealedNodeReportsItsOldVolumesAndThenDropsThem(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 1)
	node, before := s.Nodes[0], bootID(t, s.Nodes[0])
	pod, volume := runDatabase(s)

	node.Partition()
	s.Eventually("the eviction", s.Terminating(pod))
	must(t, shared.Client.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	clearVolumesInUse(t, node)
	s.Eventually("the detach", s.Detached(volume, node))
	if !slices.Contains(node.Mounted(), volume.UniqueName()) {
		t.Errorf("the partitioned node has %v mounted, want its volume still", node.Mounted())
	}
	// Otherwise the replacement would come back to this node and want the volume.
	must(t, shared.Delete(t.Context(), s.Workload("db").StatefulSet()))

	node.Heal()
	s.Eventually("the old volume to be listed", s.NodeReady(node, corev1.ConditionTrue), s.InUse(volume, node))
	s.Eventually("the old volume to be dropped", s.NotInUse(volume, node))
	if after := bootID(t, node); after != before {
		t.Errorf("the boot ID changed from %s to %s", before, after)
	}
}

func TestARebootedNodeFinishesDeletingItsPods(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 1)
	node, before := s.Nodes[0], bootID(t, s.Nodes[0])
	pod, _ := runDatabase(s)

	node.PowerOff()
	if mounted := node.Mounted(); len(mounted) > 0 {
		t.Errorf("a node with no power has %v mounted", mounted)
	}
	s.Eventually("the eviction", s.Terminating(pod))
	node.PowerOn()
	s.Eventually("a new pod", s.Gone(pod), s.Running("db", node))
	if bootID(t, node) == before {
		t.Error("the boot ID did not change")
	}
}

func TestANotReadyKubeletKeepsItsLeaseAndCanKeepItsPods(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 1)
	node := s.Nodes[0]
	pod, volume := runDatabase(s)

	node.SetDeletionStuck(true)
	node.SetNotReady(true)
	s.Eventually("the eviction", s.Terminating(pod))
	s.Consistently(cluster.NodeMonitorGrace+time.Second, "a live kubelet with a stuck pod",
		s.NodeReady(node, corev1.ConditionFalse), renewedNear(node, 0), s.Terminating(pod), s.InUse(volume, node))

	node.SetDeletionStuck(false)
	node.SetNotReady(false)
	s.Eventually("a new pod", s.Gone(pod), s.Running("db", node))
}

func TestANodeWithAWrongClockStaysReady(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 1)
	const day = 24 * time.Hour
	ahead, behind := s.Nodes[0], s.AddNodesWithClockOffset(1, -day)[0]

	ahead.SetClockOffset(day)
	s.Eventually("the Leases to shift", renewedNear(ahead, day), renewedNear(behind, -day))
	s.Consistently(cluster.NodeMonitorGrace+2*time.Second, "both nodes to stay Ready",
		s.NodeReady(ahead, corev1.ConditionTrue), s.NodeReady(behind, corev1.ConditionTrue))
}
