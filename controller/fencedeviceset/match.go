package fencedeviceset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file says which machine is a node's, and how it is reached. It does no I/O.

// The reasons for which an address or a node is unmatched, beside the causes of package bmc.
const (
	NoNode       = "NoNode"
	NoMachine    = "NoMachine"
	Duplicate    = "Duplicate"
	NodeNotReady = "NodeNotReady"
)

// route holds a machine's address at each endpoint that leads to it, in the order to try them. A BMC has only one.
type route []bmc.Address

// routeOf takes nil for no device. The route is empty if the address cannot be read.
func routeOf(device *v1alpha1.FenceDevice) route {
	if device == nil {
		return nil
	}
	first, err := bmc.ParseAddress(device.Spec.Address)
	if err != nil {
		return nil
	}
	r := route{first}
	for _, text := range device.Spec.FallbackAddresses {
		if fallback, err := bmc.ParseEndpoint(text); err == nil {
			r = append(r, fallback.WithMachine(first.Machine()))
		}
	}
	return r
}

func sameMachine(a, b bmc.Address) bool {
	return a == b || (a.HasFallback(b) && a.Machine() == b.Machine())
}

// matcher looks machines and nodes up by their identities.
type matcher struct {
	view
	machinesBy map[bmc.Identity][]bmc.Address
	nodesBy    map[bmc.Identity][]*cluster.Node
}

func newMatcher(v view) matcher {
	m := matcher{v, map[bmc.Identity][]bmc.Address{}, map[bmc.Identity][]*cluster.Node{}}
	for _, address := range v.valid {
		// A platform's IDs change hands, so a list that could not be renewed says nothing.
		if found := v.findings[address]; found.err == nil || !address.OnPlatform() {
			for machine, reading := range found.machines {
				m.machinesBy[reading.Identity()] = append(m.machinesBy[reading.Identity()], machine)
			}
		}
	}
	for _, node := range v.nodes {
		for _, identity := range identitiesOf(node) {
			m.nodesBy[identity] = append(m.nodesBy[identity], node)
		}
	}
	return m
}

func identitiesOf(node *cluster.Node) []bmc.Identity {
	return slices.DeleteFunc([]bmc.Identity{bmc.UUIDIdentity(node.SystemUUID), bmc.ProviderIdentity(node.ProviderID)}, bmc.Identity.IsZero)
}

// match returns the route to the node's machine, or says why there is none.
func (m matcher) match(node *cluster.Node) (_ route, why v1alpha1.Unmatched) {
	var found route
	var rivals []string
	for _, identity := range identitiesOf(node) {
		found = append(found, m.machinesBy[identity]...)
		for _, other := range m.nodesBy[identity] {
			if other != node && len(m.machinesBy[identity]) > 0 {
				rivals = append(rivals, other.Name)
			}
		}
	}
	because := func(reason, format string, args ...any) (route, v1alpha1.Unmatched) {
		return nil, v1alpha1.Unmatched{Name: node.Name, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	// Two addresses may be two platforms, one of which holds a stopped copy. That one's Off must never pass for the node's.
	running := slices.DeleteFunc(slices.Clone(found), func(machine bmc.Address) bool {
		return machine.OnPlatform() && m.findings[machine.WithMachine("")].machines[machine].Power != bmc.On
	})
	switch {
	case slices.ContainsFunc(found, func(other bmc.Address) bool { return !sameMachine(found[0], other) }):
		slices.SortFunc(found, func(a, b bmc.Address) int { return cmp.Compare(a.String(), b.String()) })
		return because(Duplicate, "Several machines have its UUID: %.300s. List each once, and give a clone a UUID of its own.",
			fmt.Sprint(found))
	case len(rivals) > 0:
		return because(Duplicate, "Node %s names the same machine. Delete the Node that is left over, or give a clone a UUID of its own.",
			slices.Min(rivals))
	case !node.IsReady():
		// Its own machine may have dropped out of sight, and left a clone.
		return because(NodeNotReady, "A machine is matched to a node only while that is Ready.")
	case len(running) == 0:
		return because(NoMachine, "No address leads to a running machine with its systemUUID, %.40q, or its providerID.", node.SystemUUID)
	default:
		return running, why
	}
}

// merge keeps the endpoints of a device's route that still list its machine, or that have not answered. One that lists it as
// stopped may only be the first to have noticed. They stay in front, since a device with a new address gives no proof until it has
// seen its machine on.
func (m matcher) merge(had, found route) route {
	merged := slices.DeleteFunc(had, func(machine bmc.Address) bool {
		endpoint := machine.WithMachine("")
		last, scanned := m.findings[endpoint]
		_, listed := last.machines[machine]
		silent := !scanned || last.err != nil
		mayStay := m.isValid[endpoint] && sameMachine(machine, found[0]) && (silent || listed)
		return !mayStay
	})
	for _, machine := range found {
		merged = types.AppendNew(merged, machine)
	}
	return merged
}

// remaining returns what is left of a device's route while its machine cannot be matched, as in an outage. The first
// address stays as long as any other does, for the same cause as in merge.
func (m matcher) remaining(had route) route {
	left := slices.DeleteFunc(slices.Clone(had), func(machine bmc.Address) bool { return !m.isValid[machine.WithMachine("")] })
	if len(left) > 0 && left[0] != had[0] {
		return slices.Insert(left, 0, had[0])
	}
	return left
}
