package fencedeviceset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file decides which devices a set is to have. It does no I/O.

// The reasons for which an address or a node is unmatched, beside the causes of package bmc.
const (
	NoNode       = "NoNode"
	NoMachine    = "NoMachine"
	Duplicate    = "Duplicate"
	NodeNotReady = "NodeNotReady"
)

// finding is what the last scan of an address has shown.
type finding struct {
	// machines outlasts a failure, or a BMC that went silent would leave its clone looking like the only one.
	machines map[bmc.Address]bmc.Reading
	err      error
}

// view is all that the decision reads.
type view struct {
	set *v1alpha1.FenceDeviceSet
	addresses
	selector labels.Selector
	// findings lacks the addresses that have not been scanned.
	findings map[bmc.Address]finding
	nodes    []*cluster.Node
	// devices holds every FenceDevice, whoever has made it.
	devices []*v1alpha1.FenceDevice
	// inOutage reports whether anything is left on a node that is deleted.
	inOutage func(node string) bool
}

// enrolment is the decision.
type enrolment struct {
	view
	machinesBy map[bmc.Identity][]bmc.Address
	nodesBy    map[bmc.Identity][]*cluster.Node

	create, update, remove []*v1alpha1.FenceDevice
	kept                   int
	// outlivesNode is true if a device is kept only until its outage is over.
	outlivesNode   bool
	unmatchedNodes []v1alpha1.Unmatched
}

func enrol(v view) *enrolment {
	e := &enrolment{view: v}
	e.index()
	own, hasOther := map[string]*v1alpha1.FenceDevice{}, map[string]bool{}
	for _, device := range v.devices {
		switch node := device.Spec.NodeName; {
		case !metav1.IsControlledBy(device, v.set):
			hasOther[node] = true
		case device.Name == deviceName(node):
			own[node] = device
		default:
			// Someone has given it another node.
			e.drop(device)
		}
	}
	for _, node := range v.nodes {
		if e.selects(node) && !hasOther[node.Name] {
			e.enrolNode(node, own[node.Name])
		} else {
			e.drop(own[node.Name])
		}
		delete(own, node.Name)
	}
	for node, device := range own {
		if !hasOther[node] && v.inOutage(node) && e.keep(node, device, addressOf(device)) {
			e.outlivesNode = true
		} else {
			e.drop(device)
		}
	}
	slices.SortFunc(e.unmatchedNodes, func(a, b v1alpha1.Unmatched) int { return strings.Compare(a.Name, b.Name) })
	return e
}

// deviceName is the same in every set, so that two cannot give a node two devices. It leaves the node's own name to one written by hand.
func deviceName(node string) string { return types.HashedName(node, v1alpha1.DeviceSetKind) }

func (v view) selects(node *cluster.Node) bool { return v.selector.Matches(labels.Set(node.Labels)) }

// addressOf is zero for nil, and for an address that cannot be read.
func addressOf(device *v1alpha1.FenceDevice) (address bmc.Address) {
	if device != nil {
		address, _ = bmc.ParseAddress(device.Spec.Address)
	}
	return address
}

func identitiesOf(node *cluster.Node) []bmc.Identity {
	return slices.DeleteFunc([]bmc.Identity{bmc.UUIDIdentity(node.SystemUUID), bmc.ProviderIdentity(node.ProviderID)}, bmc.Identity.IsZero)
}

func (e *enrolment) index() {
	e.machinesBy, e.nodesBy = map[bmc.Identity][]bmc.Address{}, map[bmc.Identity][]*cluster.Node{}
	// Every endpoint of a platform lists the same machines, so only the first that answers counts.
	var listed []bmc.Address
	for _, address := range e.valid {
		found, scanned := e.findings[address]
		if address.OnPlatform() {
			if !scanned || found.err != nil || slices.ContainsFunc(listed, address.HasFallback) {
				continue
			}
			listed = append(listed, address)
		}
		for machine, reading := range found.machines {
			e.machinesBy[reading.Identity()] = append(e.machinesBy[reading.Identity()], machine)
		}
	}
	for _, node := range e.nodes {
		for _, identity := range identitiesOf(node) {
			e.nodesBy[identity] = append(e.nodesBy[identity], node)
		}
	}
}

// enrolNode takes nil if the node has no device yet. One that it has is kept while its machine is merely not found:
// that is just when it may be needed, and the device checks its own identity.
func (e *enrolment) enrolNode(node *cluster.Node, device *v1alpha1.FenceDevice) {
	machine, why := e.machineOf(node)
	if why.Reason != "" && why.Reason != Duplicate {
		machine = addressOf(device)
	}
	if !e.keep(node.Name, device, machine) {
		e.drop(device)
		e.unmatchedNodes = append(e.unmatchedNodes, why)
	}
}

// machineOf returns the node's machine, or says why there is none.
func (e *enrolment) machineOf(node *cluster.Node) (machine bmc.Address, why v1alpha1.Unmatched) {
	var machines []bmc.Address
	var others []*cluster.Node
	for _, identity := range identitiesOf(node) {
		if found := e.machinesBy[identity]; len(found) > 0 {
			machines, others = append(machines, found...), append(others, e.nodesBy[identity]...)
		}
	}
	others = slices.DeleteFunc(others, func(other *cluster.Node) bool { return other == node })
	because := func(reason, format string, args ...any) (bmc.Address, v1alpha1.Unmatched) {
		return bmc.Address{}, v1alpha1.Unmatched{Name: node.Name, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	switch {
	case len(machines) == 0:
		return because(NoMachine, "No address leads to a machine with its systemUUID, %.40q, or to the instance of its providerID.", node.SystemUUID)
	case len(machines) > 1:
		slices.SortFunc(machines, func(a, b bmc.Address) int { return cmp.Compare(a.String(), b.String()) })
		return because(Duplicate, "Both %s and %s have its UUID. List each machine once, and give a clone a UUID of its own.", machines[0], machines[1])
	case len(others) > 0:
		first := slices.MinFunc(others, func(a, b *cluster.Node) int { return cmp.Compare(a.Name, b.Name) })
		return because(Duplicate, "Node %s names the same machine. Delete the Node that is left over, or give a clone a UUID of its own.", first.Name)
	case !node.IsReady():
		// Its own machine may have dropped out of sight, and left a clone.
		return because(NodeNotReady, "A machine is matched to a node only while that is Ready.")
	default:
		return machines[0], why
	}
}

// keep gives the node a device for the machine, in place of the one that it has, if any. It is false if no address leads to that machine.
func (e *enrolment) keep(node string, device *v1alpha1.FenceDevice, machine bmc.Address) bool {
	endpoints := e.endpointsOf(machine)
	if len(endpoints) == 0 {
		return false
	}
	spec := v1alpha1.FenceDeviceSpec{
		NodeName: node, Address: endpoints[0].WithMachine(machine.Machine()).String(),
		VerifyIdentity: new(true), DeviceOptions: e.set.Spec.DeviceOptions,
	}
	for _, fallback := range endpoints[1:min(len(endpoints), 1+v1alpha1.MaxFallbackAddresses)] {
		spec.FallbackAddresses = append(spec.FallbackAddresses, fallback.String())
	}
	switch e.kept++; {
	case device == nil:
		owner := metav1.OwnerReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.DeviceSetKind, Name: e.set.Name, UID: e.set.UID, Controller: new(true),
		}
		meta := metav1.ObjectMeta{Name: deviceName(node), OwnerReferences: []metav1.OwnerReference{owner}}
		e.create = append(e.create, &v1alpha1.FenceDevice{ObjectMeta: meta, Spec: spec})
	case !equality.Semantic.DeepEqual(device.Spec, spec):
		e.update = append(e.update, &v1alpha1.FenceDevice{ObjectMeta: device.ObjectMeta, Spec: spec})
	}
	return true
}

// drop takes nil for no device.
func (e *enrolment) drop(device *v1alpha1.FenceDevice) {
	if device != nil && device.DeletionTimestamp == nil {
		e.remove = append(e.remove, device)
	}
}
