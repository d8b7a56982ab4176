package cluster_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/test/cluster"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/cluster/sandbox"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = cluster.Start(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
	if err := shared.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runDatabase runs a StatefulSet named db, with one volume, on the first node.
func runDatabase(s *sandbox.Sandbox) (*corev1.Pod, objects.Volume) {
	volume := s.Volume(objects.Volume{Name: "data"})
	s.Create(s.Workload("db", volume).StatefulSet())
	return s.AwaitRunning("db", s.Nodes[0]), volume
}

func TestStockKubernetesLeavesAStatefulSetOnALostNode(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 2)
	lost, spare := s.Nodes[0], s.Nodes[1]
	pod, volume := runDatabase(s)

	lost.PowerOff()
	start := time.Now()
	s.Eventually("the eviction", s.NodeReady(lost, corev1.ConditionUnknown), s.Terminating(pod))
	t.Logf("Terminating %s after the power cut", time.Since(start).Round(100*time.Millisecond))
	s.Consistently(4*time.Second, "nothing to move, though the pod's deadline passes",
		s.Terminating(pod), s.Attached(volume, lost), s.InUse(volume, lost),
		s.Detached(volume, spare), s.NodeReady(spare, corev1.ConditionTrue))
}

func TestAPodAndItsVolumeMoveBetweenHealthyNodes(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 2)
	from, to := s.Nodes[0], s.Nodes[1]
	pod, volume := runDatabase(s)

	_, err := shared.Client.CoreV1().Nodes().Patch(t.Context(), from.Name, types.MergePatchType,
		[]byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	must(t, err)
	s.Eventually("the cordon's taint", s.NodeMatches(from, func(node *corev1.Node) bool { return len(node.Spec.Taints) > 0 }))
	must(t, shared.Delete(t.Context(), pod))

	s.AwaitRunning("db", to)
	s.Consistently(0, "the volume to have moved before the pod ran",
		s.Gone(pod), s.Detached(volume, from), s.NotInUse(volume, from), s.Attached(volume, to), s.InUse(volume, to))
}

// This test is not parallel, so that these are all the nodes of the cluster.
func TestEvictionDoesNotStallWhenEveryNodeIsLost(t *testing.T) {
	s := sandbox.New(t, shared, 12)
	for i, node := range s.Nodes {
		w := s.Workload(fmt.Sprint("pod-", i))
		w.Nodes = []string{node.Name}
		s.Create(w.Pod())
	}
	var evicted []await.Condition
	for i, node := range s.Nodes {
		evicted = append(evicted, s.Terminating(s.AwaitRunning(fmt.Sprint("pod-", i), node)))
	}
	for _, node := range s.Nodes {
		node.PowerOff()
	}
	s.Eventually("every pod's eviction", evicted...)
}

func TestEveryKindOfWorkloadRunsOnItsPreferredNode(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, shared, 2)
	attachless := objects.CSIDriver("attachless."+s.Driver, false)
	s.Create(attachless)
	share := s.Volume(objects.Volume{Name: "share", Driver: attachless.Name, AccessMode: corev1.ReadWriteMany})
	pinned := s.Volume(objects.Volume{Name: "pinned", Nodes: []string{s.Nodes[1].Name}, ReadOnly: true})

	s.CreateOwnedPod(s.Workload("operator", share), "postgresql.cnpg.io/v1", "Cluster")
	s.Create(s.Workload("deployment", share).Deployment(), s.Workload("job", share).Job(),
		s.Workload("daemonset", share).DaemonSet(), s.Workload("bare", share).Pod(), s.Workload("pinned", pinned).Pod())

	for _, name := range []string{"operator", "deployment", "job", "daemonset", "bare"} {
		s.AwaitRunning(name, s.Nodes[0])
	}
	s.AwaitRunning("pinned", s.Nodes[1])
	s.Consistently(2*time.Second, "the operator's pod to survive, and its volume to need no attachment",
		s.Running("operator", s.Nodes[0]), s.Detached(share, s.Nodes[0]), s.NotInUse(share, s.Nodes[0]))
}
