package fencedeviceset

import (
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
	matcher
	create, update, remove []*v1alpha1.FenceDevice
	// kept holds the first address of each device that the set is to have.
	kept []bmc.Address
	// outlivesNode is true if a device is kept only until its outage is over.
	outlivesNode   bool
	unmatchedNodes []v1alpha1.Unmatched
}

func enrol(v view) *enrolment {
	e := &enrolment{matcher: newMatcher(v)}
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
		left := e.remaining(routeOf(device))
		// If the machine has joined again under another name, two devices for it would both be refused.
		rejoined := len(left) > 0 && slices.ContainsFunc(e.kept, func(other bmc.Address) bool { return sameMachine(left[0], other) })
		if len(left) > 0 && !rejoined && !hasOther[node] && v.inOutage(node) {
			e.keep(node, device, left)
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

// enrolNode takes nil if the node has no device yet. One that it has is kept while its machine is merely not found:
// that is just when it may be needed, and the device checks its own identity.
func (e *enrolment) enrolNode(node *cluster.Node, device *v1alpha1.FenceDevice) {
	found, why := e.match(node)
	switch left := e.remaining(routeOf(device)); {
	case len(found) > 0:
		e.keep(node.Name, device, e.merge(routeOf(device), found))
	case len(left) > 0 && why.Reason != Duplicate:
		e.keep(node.Name, device, left)
	default:
		e.drop(device)
		e.unmatchedNodes = append(e.unmatchedNodes, why)
	}
}

// keep gives the node a device with that route, in place of the one that it has, if any.
func (e *enrolment) keep(node string, device *v1alpha1.FenceDevice, r route) {
	spec := v1alpha1.FenceDeviceSpec{
		NodeName: node, Address: r[0].String(), VerifyIdentity: new(true), DeviceOptions: e.set.Spec.DeviceOptions,
	}
	for _, fallback := range r[1:min(len(r), 1+v1alpha1.MaxFallbackAddresses)] {
		spec.FallbackAddresses = append(spec.FallbackAddresses, fallback.WithMachine("").String())
	}
	e.kept = append(e.kept, r[0])
	switch {
	case device == nil:
		owner := metav1.OwnerReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.DeviceSetKind, Name: e.set.Name, UID: e.set.UID, Controller: new(true),
		}
		meta := metav1.ObjectMeta{Name: deviceName(node), OwnerReferences: []metav1.OwnerReference{owner}}
		e.create = append(e.create, &v1alpha1.FenceDevice{ObjectMeta: meta, Spec: spec})
	case !equality.Semantic.DeepEqual(device.Spec, spec):
		e.update = append(e.update, &v1alpha1.FenceDevice{ObjectMeta: device.ObjectMeta, Spec: spec})
	}
}

// drop takes nil for no device.
func (e *enrolment) drop(device *v1alpha1.FenceDevice) {
	if device != nil && device.DeletionTimestamp == nil {
		e.remove = append(e.remove, device)
	}
}
