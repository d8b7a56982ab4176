package integration

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/csiaddons"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// fencedStorage is a storage system that keeps a blocklist.
type fencedStorage struct {
	*fixture
	clients map[*kubelet.Node]*unstructured.Unstructured

	mu        sync.Mutex
	blocklist map[string]bool
	failure   error
}

// withNetworkFence installs csi-addons after the manager has started, as may well happen.
func withNetworkFence(t *testing.T) *fencedStorage {
	f := alone(t, 2, nil)
	s := &fencedStorage{fixture: f, blocklist: map[string]bool{}, clients: map[*kubelet.Node]*unstructured.Unstructured{}}
	f.Driver = f.Namespace + ".fenced.test"
	f.set(settings.NameDriverFencing, "*=node-off,"+f.Driver+"=network-fence")
	f.Volume(objects.Volume{Name: "unused"})
	f.Eventually("the warning that nothing can fence",
		settingSays(settings.NameDriverFencing, v1alpha1.SettingWarning, f.Driver, "NetworkFenceClass"))

	must(t, csiaddons.InstallCRDs(t.Context(), shared.API, t.TempDir()))
	f.Create(csiaddons.Class(f.Driver))
	for _, node := range f.Nodes {
		s.register(node, cidrOf(node))
		s.patchNetwork(node, fmt.Sprintf(`{"spec":{"podCIDR":%[1]q,"podCIDRs":[%[1]q]}}`, netip.PrefixFrom(gatewayOf(node), 24).Masked()))
	}
	var responder sync.WaitGroup
	t.Cleanup(responder.Wait)
	responder.Go(func() {
		csiaddons.Respond(t.Context(), shared.API, f.Driver, func(cidr string, fenced bool) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.failure == nil {
				s.blocklist[cidr] = fenced
			}
			return s.failure
		})
	})
	return s
}

func cidrOf(node *kubelet.Node) string { return node.Address.String() + "/32" }

// gatewayOf is the node's address toward its own pods, which the driver does not report.
func gatewayOf(node *kubelet.Node) netip.Addr {
	own := node.Address.As4()
	return netip.AddrFrom4([4]byte{10, own[2], own[3], 1})
}

func (s *fencedStorage) patchNetwork(node *kubelet.Node, patch string, subresource ...string) {
	s.t.Helper()
	nodes := shared.Client.CoreV1().Nodes()
	_, err := nodes.Patch(s.t.Context(), node.Name, k8stypes.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	must(s.t, err)
}

func (s *fencedStorage) register(node *kubelet.Node, cidr string) {
	s.t.Helper()
	if old := s.clients[node]; old != nil {
		must(s.t, shared.Delete(s.t.Context(), old))
	}
	client, err := csiaddons.RegisterNode(s.t.Context(), shared.API, s.Namespace, s.Driver, node.Name, cidr)
	must(s.t, err)
	s.clients[node] = client
}

func (s *fencedStorage) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
}

// fenced holds while the storage blocks the dying node or not, and there is a NetworkFence for it or not.
func (s *fencedStorage) fenced(want bool) await.Condition {
	return func(ctx context.Context) error {
		list, err := shared.Dynamic.Resource(csiaddons.Fences).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		exists := slices.ContainsFunc(list.Items, func(f unstructured.Unstructured) bool {
			return f.GetAnnotations()["unmoor.io/node"] == s.dying.Name
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		blocked := s.blocklist[cidrOf(s.dying)] == want && s.blocklist[gatewayOf(s.dying).String()+"/32"] == want
		asWanted := exists == want && blocked && !s.blocklist[cidrOf(s.spare)]
		return expect(asWanted, "a fence exists: %t; the blocklist is %v", exists, s.blocklist)
	}
}

func TestANetworkFenceWaitsForItsConditionsAndLastsUntilAReboot(t *testing.T) {
	s := withNetworkFence(t)
	pod, volume := s.database("db", s.Driver)
	protected := s.Workload("protected", s.Volume(objects.Volume{Name: "protected"}))
	protected.Annotations = map[string]string{types.AllowDeletionAnnotation: "false"}
	vetoed := s.run(protected.Pod())
	s.register(s.spare, cidrOf(s.dying))
	s.fail(errors.New("the monitors do not answer"))

	s.dying.Partition()
	s.Eventually("the shared address to hold it", s.Terminating(pod), because(pod, reason.FenceOverlap, s.spare.Name), s.fenced(false))
	// csi-addons drops a node that it cannot reach.
	must(t, shared.Delete(t.Context(), s.clients[s.dying]))
	s.register(s.spare, cidrOf(s.spare))
	s.Eventually("the vetoed pod to hold it", because(pod, reason.FenceVetoed, vetoed.Name))
	s.Consistently(aWhile, "nothing to be fenced", s.fenced(false), s.untouched(pod, volume))

	s.patchPod(vetoed, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, types.AllowDeletionAnnotation))
	s.Eventually("the failure to be reported", because(pod, reason.FenceStuck, "the monitors do not answer"))
	s.Consistently(aWhile, "the detach to wait for the proof", s.untouched(pod, volume))

	s.fail(nil)
	s.Eventually("the recovery", because(pod, reason.Recovered), s.fenced(true))
	if proofs := s.entry(pod).Proofs; !slices.Equal(proofs, []v1alpha1.Proof{v1alpha1.ProofNetworkFence}) {
		t.Errorf("the proofs are %v", proofs)
	}

	s.dying.Heal()
	s.Eventually("the fence to be reported", s.NodeReady(s.dying, corev1.ConditionTrue), oneEvent("", s.dying.Name, reason.StillFenced))
	s.Consistently(aWhile, "it to outlast the partition", s.fenced(true))
	s.dying.PowerOff()
	s.dying.PowerOn()
	s.Eventually("it to be lifted after a reboot", s.fenced(false), s.tainted(s.dying, types.FailedOverTaint, false))
}

func TestANodeThatHidesAnAddressIsFencedOnlyOnceItIsDeclared(t *testing.T) {
	s := withNetworkFence(t)
	pod, volume := s.database("db", s.Driver)
	s.patchNetwork(s.dying, `{"status":{"conditions":[{"type":"NetworkUnavailable","status":"False","reason":"CiliumIsUp"}]}}`, "status")
	for _, command := range [][]string{{"check"}, {"plan", s.dying.Name}} {
		s.Eventually(command[0]+" to tell of the hold", func(context.Context) error {
			output, _ := unmoor(t, command...)
			return contains(output, string(reason.NoFenceAddress))
		})
	}

	s.dying.Partition()
	s.Eventually("the hold", because(pod, reason.NoFenceAddress, "Cilium"), s.fenced(false), s.untouched(pod, volume))
	declared := fmt.Sprintf("%s,%s", s.dying.Address, gatewayOf(s.dying))
	s.patchNetwork(s.dying, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, types.FenceAddressesAnnotation, declared))
	s.Eventually("the recovery", because(pod, reason.Recovered), s.fenced(true))
}

func TestCleanupLiftsANetworkFenceOnceItIsSafe(t *testing.T) {
	s := withNetworkFence(t)
	pod, _ := s.database("db", s.Driver)
	s.dying.Partition()
	s.Eventually("the recovery", because(pod, reason.Recovered), s.fenced(true))
	if output, ok := unmoor(t, "cleanup", "--node", s.dying.Name); ok || contains(output, "NetworkFence", "Reboot") != nil {
		t.Errorf("cleanup of a node that may be writing printed: %s", output)
	}
	must(t, s.fenced(true)(t.Context()))

	s.dying.Heal()
	s.Eventually("the node to be back and clean", func(ctx context.Context) error {
		node, err := admin.LiveNode(ctx, s.dying.Name)
		return expect(err == nil && node.IsReady() && len(node.VolumesInUse) == 0, "it is %+v (%v)", node, err)
	}, s.prints(false, []string{"status"}, "Back"))
	must(t, s.manager.stop())
	if output, ok := unmoor(t, "cleanup", "--node", s.dying.Name); !ok {
		t.Fatal(output)
	}
	must(t, await.All(s.fenced(false), s.tainted(s.dying, types.FailedOverTaint, false))(t.Context()))
}

func TestCheckReportsACSIAddonsThatWouldRefuseTheFence(t *testing.T) {
	s := withNetworkFence(t)
	crdResource := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	crds := shared.Dynamic.Resource(crdResource)
	haveField := func(name string) {
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema","value":{"type":"object","properties":{
			"spec":{"type":"object","properties":{%q:{"type":"string"},`+
			`"cidrs":{"type":"array","items":{"type":"string"}},"fenceState":{"type":"string"}}},
			"status":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}}]`, name)
		_, err := crds.Patch(t.Context(), csiaddons.Fences.GroupResource().String(), k8stypes.JSONPatchType, patch, metav1.PatchOptions{})
		must(t, err)
	}
	says := func(text string) await.Condition {
		return func(context.Context) error {
			output, _ := unmoor(t, "check")
			return contains(strings.Join(strings.Fields(output), " "), text)
		}
	}
	haveField("driver")
	s.Eventually("the old release to show", says("csi-addons is too old"))
	haveField("networkFenceClassName")
	s.Eventually("the upgrade to show", says("✔ "+s.Driver+": network-fence"))
}
