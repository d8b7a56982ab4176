//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/unmoor-io/unmoor/controller/fencedeviceset"
	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/devices"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
)

func TestDeviceSet(t *testing.T) {
	nodes := nodesWithPower(t)
	s := withoutDevices(t, newScenario(t), nodes)
	override(t, settings.NameTrigger, string(settings.HeartbeatLost), string(settings.PodTerminating))
	fleet := rig.Fleet{Password: namespaces.NewPassword()}
	bmcOf := map[string]string{}
	for _, node := range nodes.Workers() {
		started := s.startBMC(t, node, fleet.Password)
		bmcOf[node], fleet.Username, fleet.Addresses = started.Address, started.Username, append(fleet.Addresses, started.Address)
	}
	anyPort := netip.AddrPortFrom(nodes.Address(), 0)
	dead, foreign := silentAddress(t, anyPort), foreignBMC(t, anyPort, fleet)
	fleet.Addresses = append(fleet.Addresses, dead, foreign)
	rand.Shuffle(len(fleet.Addresses), func(i, j int) { fleet.Addresses[i], fleet.Addresses[j] = fleet.Addresses[j], fleet.Addresses[i] })
	t.Logf("the set has the addresses %v, of which %s is dead and %s is foreign", fleet.Addresses, dead, foreign)

	s.strike(t, nodes.Unregister, nodes.Register)
	installFleet(t, fleet)

	stage(t, "each node gets its own BMC", func(t *testing.T) {
		joined := maps.Clone(bmcOf)
		delete(joined, s.victim)
		eventually(t, "the nodes that have joined to be enrolled", enrolled(joined), unmatched(bmcOf[s.victim], fencedeviceset.NoNode))
	})
	stage(t, "so does a node that joins later", func(t *testing.T) {
		s.restore(t)
		eventually(t, "every node to be enrolled", enrolled(bmcOf), cluster.CSI.Ready)
	})
	s.start(t, s.db)
	s.strike(t, nodes.Partition, nodes.Heal)
	struck := time.Now()
	stage(t, "only the machine that is cut off loses its power", func(t *testing.T) {
		s.awaitPowerFence(t, struck)
		s.restore(t)
		awaitCleanReturn(t, s.db)
		eventually(t, "the devices to be as before", enrolled(bmcOf), s.cycledOnce)
	})
	stage(t, "the status names the dead and the foreign address", func(t *testing.T) {
		eventually(t, "both to be named", unmatched(dead, string(bmc.Unreachable)), unmatched(foreign, fencedeviceset.NoNode))
		set, err := cluster.DeviceSet(t.Context())
		must(t, err)
		allMatched := set.Readiness().Reason == fencedeviceset.AllNodesMatched
		if !allMatched || set.Status.Devices != len(bmcOf) || len(set.Status.UnmatchedAddresses) != 2 {
			t.Errorf("the status is %+v, want every node matched, and no third address", set.Status)
		}
	})
}

// installFleet lasts until the test ends. Kubernetes must then take the set's devices away with the chart's value.
func installFleet(t *testing.T, fleet rig.Fleet) {
	t.Helper()
	t.Cleanup(func() {
		must(t, cluster.RemoveFleet(context.Background(), values))
		must(t, await.Eventually(context.Background(), patience, "the devices to go", enrolled(nil)))
	})
	must(t, cluster.InstallFleet(t.Context(), values, fleet))
}

// silentAddress takes packets and answers none, which costs a caller more time than a closed port does.
func silentAddress(t *testing.T, listen netip.AddrPort) string {
	t.Helper()
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(listen))
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return "ipmi://" + conn.LocalAddr().String()
}

// foreignBMC accepts the fleet's password, and its machine is no node. The test fails if it gets a command.
func foreignBMC(t *testing.T, listen netip.AddrPort, fleet rig.Fleet) string {
	t.Helper()
	device, err := devices.StartIPMI(t.Context(), devices.IPMIOptions{
		Listen: listen, UUID: uuid.NewString(), Username: fleet.Username, Password: fleet.Password,
		IsOn: func() bool { return true },
		SetPower: func(on bool) error {
			t.Errorf("the foreign machine was switched to on=%t", on)
			return nil
		},
	})
	must(t, err)
	t.Cleanup(device.Stop)
	return device.Address
}

// enrolled holds while just these nodes have a FenceDevice, each Ready and with that address.
func enrolled(want map[string]string) await.Condition {
	return func(ctx context.Context) error {
		all, err := cluster.Devices(ctx)
		if err != nil {
			return err
		}
		for _, device := range all {
			if node := device.Spec.NodeName; !device.Ready() || device.Spec.Address != want[node] {
				return fmt.Errorf("the device of %s is %s at %s, want it Ready at %q",
					node, device.Readiness().Reason, device.Spec.Address, want[node])
			}
		}
		if len(all) != len(want) {
			return fmt.Errorf("there are %d devices, want %d", len(all), len(want))
		}
		return nil
	}
}

// unmatched holds while the set's status gives that reason for an address with no node.
func unmatched(address, why string) await.Condition {
	return func(ctx context.Context) error {
		set, err := cluster.DeviceSet(ctx)
		if err != nil {
			return err
		}
		for _, entry := range set.Status.UnmatchedAddresses {
			if entry.Name == address && entry.Reason == why {
				return nil
			}
		}
		return fmt.Errorf("the unmatched addresses are %+v, want %s as %s", set.Status.UnmatchedAddresses, address, why)
	}
}
