package fencedeviceset

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

var errDead = bmc.Fail(bmc.Unreachable, "It does not answer.")

func uuidOf(node string) string { return fmt.Sprintf("00112233-4455-6677-8899-%012x", node) }

// world has the nodes a and b.
type world struct {
	view
	t *testing.T
}

func newWorld(t *testing.T, addresses ...string) *world {
	w := &world{t: t, view: view{
		set:      &v1alpha1.FenceDeviceSet{ObjectMeta: metav1.ObjectMeta{Name: "all", UID: "all"}},
		selector: labels.Everything(), findings: map[bmc.Address]finding{}, inOutage: func(string) bool { return false },
	}}
	w.addresses = parseAddresses(addresses)
	w.join("a")
	w.join("b")
	return w
}

func (w *world) join(name string) *cluster.Node {
	node := &cluster.Node{
		Meta: cluster.Meta{Name: name}, Labels: map[string]string{"name": name}, SystemUUID: uuidOf(name), Ready: corev1.ConditionTrue,
	}
	w.nodes = append(w.nodes, node)
	return node
}

// has says that the machine of a node is at the address.
func (w *world) has(text, node string) { w.reads(text, bmc.Reading{UUID: uuidOf(node), Power: bmc.On}) }

func (w *world) reads(text string, reading bmc.Reading) {
	machine, _ := bmc.ParseAddress(text)
	endpoint := machine.WithMachine("")
	if w.findings[endpoint].machines == nil {
		w.findings[endpoint] = finding{machines: map[bmc.Address]bmc.Reading{}}
	}
	w.findings[endpoint].machines[machine] = reading
}

func (w *world) fails(text string) {
	address, _ := bmc.ParseEndpoint(text)
	w.findings[address] = finding{machines: w.findings[address].machines, err: errDead}
}

// expect carries the writes out, and compares them and the status with the lines. A second pass must write nothing.
func (w *world) expect(want ...string) {
	w.t.Helper()
	e := enrol(w.view)
	var got []string
	for verb, devices := range map[string][]*v1alpha1.FenceDevice{"create": e.create, "update": e.update, "delete": e.remove} {
		for _, d := range devices {
			got = append(got, strings.Join(append([]string{verb, d.Spec.NodeName, d.Spec.Address}, d.Spec.FallbackAddresses...), " "))
			w.devices = slices.DeleteFunc(w.devices, func(old *v1alpha1.FenceDevice) bool { return old.Name == d.Name })
			if verb != "delete" {
				w.devices = append(w.devices, d)
			}
		}
	}
	again := enrol(w.view)
	if more := slices.Concat(again.create, again.update, again.remove); len(more) > 0 {
		w.t.Errorf("a second pass writes %+v", more[0])
	}
	status := again.status()
	for _, u := range slices.Concat(status.UnmatchedAddresses, status.UnmatchedNodes) {
		got = append(got, u.Name+" "+u.Reason)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		w.t.Errorf("-want +got:\n%s", diff)
	}
}

// enrolled has a BMC and a device for each node.
func enrolled(t *testing.T) *world {
	w := newWorld(t, "ipmi://one", "ipmi://two", "ipmi://spare")
	w.has("ipmi://one", "a")
	w.has("ipmi://two", "b")
	w.expect("create a ipmi://one", "create b ipmi://two", "ipmi://spare NotChecked")
	w.has("ipmi://spare", "c")
	return w
}

const spare = "ipmi://spare NoNode"

func TestBadAddressesLeaveTheOthersWorking(t *testing.T) {
	w := newWorld(t, "ipmi://dead", "TWO:623", "redfish://root:marker@bmc", "ipmi://foreign", "redfish://one.", "ipmi://two")
	w.fails("ipmi://dead")
	w.has("ipmi://two", "b")
	w.has("ipmi://foreign", "x")
	w.has("redfish://one", "a")
	w.expect("create a redfish://one", "create b ipmi://two",
		"ipmi://dead Unreachable", "ipmi://foreign NoNode", "addresses[2] InvalidAddress")
	if status := fmt.Sprint(enrol(w.view).status()); strings.Contains(status, "marker") || !strings.Contains(status, AllNodesMatched) {
		t.Errorf("the status is %s", status)
	}
}

func TestWhatBecomesOfADevice(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*world)
		want   []string
	}{
		"a node joins":                  {func(w *world) { w.join("c") }, []string{"create c ipmi://spare"}},
		"a node joins with no machine":  {func(w *world) { w.join("d") }, []string{"d NoMachine", spare}},
		"a node joins and is not Ready": {func(w *world) { w.join("c").Ready = "" }, []string{"c NodeNotReady"}},
		"its node and its BMC die": {func(w *world) {
			w.nodes[0].Ready = corev1.ConditionUnknown
			w.fails("ipmi://one")
		}, []string{spare}},
		"a new leader knows nothing": {func(w *world) { clear(w.findings) }, []string{"ipmi://spare NotChecked"}},
		"two BMCs swap addresses": {func(w *world) {
			w.has("ipmi://one", "b")
			w.has("ipmi://two", "a")
		}, []string{"update a ipmi://two", "update b ipmi://one", spare}},
		"a clone appears": {
			func(w *world) { w.has("ipmi://spare", "a") }, []string{"delete a ipmi://one", "a Duplicate"},
		},
		"a clone's rival goes silent": {func(w *world) {
			w.has("ipmi://spare", "a")
			w.fails("ipmi://one")
		}, []string{"delete a ipmi://one", "a Duplicate", "ipmi://one Unreachable"}},
		"another Node claims its machine": {
			func(w *world) { w.join("c").SystemUUID = uuidOf("a") }, []string{"delete a ipmi://one", "a Duplicate", "c Duplicate", spare},
		},
		"one is written by hand": {func(w *world) {
			w.devices = append(w.devices, &v1alpha1.FenceDevice{Spec: v1alpha1.FenceDeviceSpec{NodeName: "a", Address: "redfish://own"}})
		}, []string{"delete a ipmi://one", spare}},
		"its node is no longer selected": {
			func(w *world) { w.selector = labels.SelectorFromSet(labels.Set{"name": "b"}) },
			[]string{"delete a ipmi://one", "ipmi://one NoNode", spare},
		},
		"its address is taken out": {
			func(w *world) { w.addresses = parseAddresses([]string{"ipmi://two"}) }, []string{"delete a ipmi://one", "a NoMachine"},
		},
		"the set only reads from now on": {
			func(w *world) { w.set.Spec.PowerOff = new(false) }, []string{"update a ipmi://one", "update b ipmi://two", spare},
		},
		"its Node is deleted in an outage": {func(w *world) {
			w.nodes, w.inOutage = w.nodes[1:], func(string) bool { return true }
		}, []string{spare}},
		"its machine joins again under another name": {func(w *world) {
			w.join("c").SystemUUID = uuidOf("a")
			w.nodes, w.inOutage = w.nodes[1:], func(string) bool { return true }
		}, []string{"delete a ipmi://one", "create c ipmi://one", spare}},
		"its Node is deleted, and nothing is left": {
			func(w *world) { w.nodes = w.nodes[1:] }, []string{"delete a ipmi://one", "ipmi://one NoNode", spare},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := enrolled(t)
			test.change(w)
			w.expect(test.want...)
		})
	}
}

func TestADeviceGetsEveryEndpointOfItsPlatform(t *testing.T) {
	w := newWorld(t, "proxmox://pve1:8006", "proxmox://pve2")
	for _, host := range []string{"proxmox://pve1", "proxmox://pve2"} {
		w.has(host+"/101", "a")
		w.has(host+"/900", "x")
	}
	w.expect("create a proxmox://pve1/101 proxmox://pve2", "b NoMachine")
	w.reads("proxmox://pve1/101", bmc.Reading{UUID: uuidOf("a"), Power: bmc.Unknown})
	w.expect("b NoMachine")
	w.fails("proxmox://pve1")
	w.has("proxmox://pve2/102", "b")
	w.expect("create b proxmox://pve2/102", "proxmox://pve1 Unreachable")

	// A new address would cost the device its proof.
	w.nodes[0].Ready = corev1.ConditionUnknown
	w.addresses = parseAddresses([]string{"proxmox://pve2"})
	w.expect()
	w.nodes[0].Ready = corev1.ConditionTrue
	w.expect("update a proxmox://pve2/101")
}

func TestAnEndpointThatHoldsAStoppedCopyIsNoFallback(t *testing.T) {
	w := newWorld(t, "proxmox://standby", "proxmox://main")
	w.has("proxmox://main/101", "a")
	w.reads("proxmox://standby/101", bmc.Reading{UUID: uuidOf("a"), Power: bmc.Unknown})
	w.expect("create a proxmox://main/101", "b NoMachine")
	w.fails("proxmox://main")
	w.expect("proxmox://main Unreachable", "b NoMachine")
}

func TestAnInstanceIsMatchedByProviderIDAndOnlyRead(t *testing.T) {
	w := newWorld(t, "aws://eu-west-1", "aws://us-east-1")
	w.nodes[0].ProviderID, w.nodes[1].ProviderID = "aws:///us-east-1a/i-0a", "aws:///eu-west-1a/i-0b"
	w.reads("aws://us-east-1/i-0a", bmc.Reading{InstanceID: "i-0a", Power: bmc.On})
	w.reads("aws://eu-west-1/i-0c", bmc.Reading{InstanceID: "i-0c"})
	w.expect("create a aws://us-east-1/i-0a", "b NoMachine", "aws://eu-west-1 NoNode")
	if w.devices[0].Spec.MaySwitch() {
		t.Error("the device may stop the instance")
	}
}

func TestThePausesBetweenScans(t *testing.T) {
	began := time.Now()
	for name, test := range map[string]struct {
		err         error
		nodeMissing bool
		missedAfter time.Duration
		want        time.Duration
	}{
		"all is well":            {nil, false, time.Second, 3 * time.Minute},
		"a node has just joined": {nil, true, time.Second, 10 * time.Second},
		"it joined a while ago":  {errDead, true, -40 * time.Second, 40 * time.Second},
		"it joined long ago":     {nil, true, -time.Hour, 3 * time.Minute},
		"the password is wrong":  {bmc.Fail(bmc.Unauthorized, "No."), true, time.Second, bmc.RefusalPause},
	} {
		s := scan{finding: &finding{err: test.err}, began: began}
		if got := s.due(test.nodeMissing, began.Add(test.missedAfter)).Sub(began); got != test.want {
			t.Errorf("%s: the pause is %s, want %s", name, got, test.want)
		}
	}
}
