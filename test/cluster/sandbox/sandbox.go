// Package sandbox gives one test its own namespace, nodes and CSI driver in a
// cluster that it shares with others. Its methods fail the test on an error, and
// what they create is removed when the test ends.
package sandbox

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/test/cluster"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
)

// Sandbox is one test's part of a cluster. Use it from that test's goroutine.
type Sandbox struct {
	Cluster   *cluster.Cluster
	Namespace string
	// Driver is a CSI driver that attaches, and that no other test uses.
	Driver string
	Nodes  []*kubelet.Node
	// Timeout bounds Eventually. It is generous, since only a failing test waits it out.
	Timeout time.Duration

	t             testing.TB
	clusterScoped []controlplane.Object
}

var (
	sandboxes = new(atomic.Int64)
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// New returns a sandbox with that many Ready nodes.
func New(t testing.TB, c *cluster.Cluster, nodes int) *Sandbox {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	name = strings.TrimRight(fmt.Sprintf("t%d-%.30s", sandboxes.Add(1), name), "-")
	s := &Sandbox{Cluster: c, Namespace: name, Driver: name + ".csi.test", Timeout: time.Minute, t: t}
	s.must(c.CreateNamespace(t.Context(), name))
	t.Cleanup(s.cleanUp)
	s.Create(objects.CSIDriver(s.Driver, true))
	s.AddNodes(nodes)
	return s
}

// AddNodes boots more nodes, appends them to Nodes and returns them.
func (s *Sandbox) AddNodes(count int) []*kubelet.Node {
	s.t.Helper()
	return s.AddNodesWithClockOffset(count, 0)
}

// AddNodesWithClockOffset is AddNodes for nodes whose clocks are wrong from the start.
func (s *Sandbox) AddNodesWithClockOffset(count int, offset time.Duration) []*kubelet.Node {
	s.t.Helper()
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-node-%d", s.Namespace, len(s.Nodes)+i)
	}
	added, err := s.Cluster.Kubelets.AddWithClockOffset(s.t.Context(), offset, names...)
	s.must(err)
	s.Nodes = append(s.Nodes, added...)
	return added
}

// NodeNames returns the names of Nodes, in order.
func (s *Sandbox) NodeNames() []string {
	names := make([]string, len(s.Nodes))
	for i, node := range s.Nodes {
		names[i] = node.Name
	}
	return names
}

// Volume creates a volume and its claim, by default with the sandbox's namespace
// and driver, and waits until they are bound. It returns v with those filled in.
func (s *Sandbox) Volume(v objects.Volume) objects.Volume {
	s.t.Helper()
	v.Namespace, v.Driver = cmp.Or(v.Namespace, s.Namespace), cmp.Or(v.Driver, s.Driver)
	s.CreateBound(v.PV(), v.Claim())
	return v
}

// CreateBound creates a volume and its claim, and waits until they are bound.
func (s *Sandbox) CreateBound(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) {
	s.t.Helper()
	s.clusterScoped = append(s.clusterScoped, pv)
	s.must(s.Cluster.CreateBound(s.t.Context(), pv, claim))
}

// Workload describes pods in the sandbox's namespace that mount the volumes, run
// only on its nodes and prefer the first. Pass one of its kinds to Create.
func (s *Sandbox) Workload(name string, volumes ...objects.Volume) objects.Workload {
	w := objects.Workload{Namespace: s.Namespace, Name: name, Nodes: s.NodeNames()}
	for _, v := range volumes {
		w.Claims = append(w.Claims, v.Name)
	}
	return w
}

// Create creates objects, and updates each from the server's answer.
func (s *Sandbox) Create(all ...controlplane.Object) {
	s.t.Helper()
	for _, object := range all {
		s.must(s.Cluster.Create(s.t.Context(), object))
		if object.GetNamespace() == "" {
			s.clusterScoped = append(s.clusterScoped, object)
		}
	}
}

// CreateOwnedPod creates w.OwnedPod, having checked that the garbage collector
// will leave it alone.
func (s *Sandbox) CreateOwnedPod(w objects.Workload, apiVersion, kind string) {
	s.t.Helper()
	switch _, err := s.Cluster.ResourceFor(schema.FromAPIVersionAndKind(apiVersion, kind)); {
	case err == nil:
		s.t.Fatalf("the cluster serves %s %s, so a pod with a made-up one as its owner would be collected: create a real one", apiVersion, kind)
	case !meta.IsNoMatchError(err):
		s.t.Fatal(err)
	}
	s.Create(w.OwnedPod(apiVersion, kind))
}

// Eventually waits until all the conditions hold together. what completes the
// phrase "waiting for".
func (s *Sandbox) Eventually(what string, conditions ...await.Condition) {
	s.t.Helper()
	s.must(await.Eventually(s.t.Context(), s.Timeout, what, await.All(conditions...)))
}

// Consistently checks that all the conditions hold for the whole period. what
// completes the phrase "expected".
func (s *Sandbox) Consistently(period time.Duration, what string, conditions ...await.Condition) {
	s.t.Helper()
	s.must(await.Consistently(s.t.Context(), period, what, await.All(conditions...)))
}

func (s *Sandbox) hasNode(name string) bool { return slices.Contains(s.NodeNames(), name) }

func (s *Sandbox) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
