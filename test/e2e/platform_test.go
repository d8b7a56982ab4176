//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/e2e/hosting"
	"github.com/unmoor-io/unmoor/test/platforms"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// hostedScenario is an outage of a node that is a machine of a platform, and that a FenceDeviceSet has enrolled.
type hostedScenario struct {
	*powerScenario
	platform *hosting.Platform
}

// newHostedScenario returns once db writes on the victim.
func newHostedScenario(t *testing.T, start hosting.StartFunc) *hostedScenario {
	t.Helper()
	skipIfShort(t)
	nodes, outage := nodesWithPower(t), newScenario(t)
	platform, err := start(t.Context(), nodes, cluster.Client)
	if errors.Is(err, binaries.ErrNoMoto) {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, platform.Stop()) })
	installFleet(t, platform.Fleet)
	// A change of their environment replaces the managers.
	outage.settle(t)

	s := &hostedScenario{withoutDevices(t, outage, nodes), platform}
	override(t, settings.NameTrigger, string(settings.HeartbeatLost), string(settings.PodTerminating))
	must(t, platform.Add(t.Context(), s.victim))
	t.Cleanup(func() {
		// The next test needs a running node, and a Node with no providerID.
		ctx := context.Background()
		if nodes.Powered(s.victim) {
			must(t, nodes.PowerOff(ctx, s.victim))
		}
		must(t, errors.Join(nodes.PowerOn(ctx, s.victim), nodes.Unregister(ctx, s.victim), nodes.Register(ctx, s.victim)))
	})
	s.start(t, s.db)
	eventually(t, "the node to be enrolled", enrolled(map[string]string{s.victim: platform.Address(s.victim)}))
	return s
}

// switchedTimes holds while the machine has been switched no more often than the test has switched it.
func (s *hostedScenario) switchedTimes(want int) await.Condition {
	return func(context.Context) error {
		if got := s.platform.Commands(); len(got) != want {
			return fmt.Errorf("the platform has carried out %v, want only the test's %d commands", got, want)
		}
		return nil
	}
}

// awaitMove checks that the pod moves on the platform's word, and not before the last of the test's commands.
func (s *hostedScenario) awaitMove(t *testing.T, commands int) {
	t.Helper()
	eventually(t, "db to write on another node", s.db.moved, s.db.recorded(reason.Recovered, v1alpha1.ProofNodeOff))
	must(t, s.switchedTimes(commands)(t.Context()))
	s.db.checkHandOver(t)
	if detach, off := s.db.history().Calls[1], s.platform.Commands()[commands-1]; detach.Time.Before(off.Time) {
		t.Errorf("the volume was detached at %s, and the machine was off only at %s", detach.Time, off.Time)
	}
}

// powerUnknown holds while the only device says neither that its machine is on nor that it is off.
func powerUnknown(ctx context.Context) error {
	all, err := cluster.Devices(ctx)
	if err == nil && (len(all) != 1 || all[0].Status.Power != v1alpha1.PowerStateUnknown) {
		return fmt.Errorf("the devices are %+v", all)
	}
	return err
}

func TestStoppedMachine(t *testing.T) {
	for name, start := range map[string]hosting.StartFunc{"vSphere": hosting.VCenter, "EC2": hosting.EC2(platforms.Instance{})} {
		t.Run(name, func(t *testing.T) {
			s := newHostedScenario(t, start)
			must(t, s.platform.PowerOff(t.Context(), s.victim))
			s.awaitMove(t, 1)
			must(t, s.platform.PowerOn(t.Context(), s.victim))
			awaitCleanReturn(t, s.db)
			must(t, s.switchedTimes(2)(t.Context()))
		})
	}
}

func TestSuspendedMachine(t *testing.T) {
	for name, c := range map[string]struct {
		start hosting.StartFunc
		// end is a state from which the machine cannot resume.
		end platforms.State
	}{
		"vSphere": {hosting.VCenter, platforms.Stopped},
		"EC2":     {hosting.EC2(platforms.Instance{Hibernation: true}), platforms.Terminated},
	} {
		t.Run(name, func(t *testing.T) {
			s := newHostedScenario(t, c.start)
			must(t, s.platform.Switch(t.Context(), s.victim, platforms.Suspended))
			waits := await.All(s.db.stays, powerUnknown, s.db.recorded(reason.FenceDeviceNotReady), s.switchedTimes(1))
			eventually(t, "the pod to wait for a proof", waits)
			consistently(t, "it to go on waiting", waits)

			// This shows that nothing but the machine's state has kept the pod.
			must(t, s.platform.Switch(t.Context(), s.victim, c.end))
			s.awaitMove(t, 2)
		})
	}
}
