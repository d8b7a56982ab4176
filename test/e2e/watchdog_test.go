//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestWatchdog(t *testing.T) {
	s := newWatchdogScenario(t, shortestTimeout)
	s.nodes.BootAfterReset(time.Second)
	s.arm(t)
	s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)
	struck := time.Now()

	stage(t, "one reset, one hand-over and no overlap", func(t *testing.T) { s.awaitProof(t, struck) })
	stage(t, "the node comes back clean", func(t *testing.T) {
		s.requireTaint(t)
		s.restore(t)
		awaitCleanReturn(t, s.db)
	})
	stage(t, "only the node with the pod is armed", func(t *testing.T) {
		successor := s.db.history().Writes.HandOvers()[0].First.Node
		eventually(t, "the arming to follow the pod", cluster.Armed(successor, s.timeout), s.counting(successor),
			cluster.WatchdogsAre(v1alpha1.WatchdogDisarmed, s.victim), s.reset(s.victim))
		for _, node := range s.nodes.Workers() {
			if fed := s.nodes.Watchdog(node).FedAt; node != successor && node != s.victim && fed.After(struck) {
				t.Errorf("%s has never had the pod, and its watchdog was fed at %s", node, fed)
			}
		}
	})
}

// The kubelet starts the old pod again while the manager still waits for its proof.
func TestWatchdogWithAQuickBoot(t *testing.T) {
	skipIfShort(t)
	s := newWatchdogScenario(t, shortestTimeout)
	s.nodes.BootAfterReset(0)
	s.arm(t)
	s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)
	eventually(t, "the revocation and the reset", s.revoked, s.reset(s.victim))
	s.restore(t)
	s.awaitOneWriter(t)
	must(t, s.reset(s.victim)(t.Context()))
}

// The agent reaches its voters and the API server throughout, so only the revocation can end the node.
func TestWatchdogOfAStoppedKubelet(t *testing.T) {
	skipIfShort(t)
	for name, stopAgent := range map[string]bool{"agent-runs": false, "agent-stopped": true} {
		t.Run(name, func(t *testing.T) {
			s := newWatchdogScenario(t, shortTimeout, "--set", "agent.runtimeSocket=/run/no-runtime.sock")
			override(t, settings.NameLiveNodeDelay, "0", "5m")
			s.arm(t)
			s.strike(t, func(_ context.Context, node string) error { return s.nodes.StopKubelet(node) }, s.revive)
			struck := time.Now()
			eventually(t, "the revocation", s.revoked)
			if stopAgent {
				s.terminateAgent(t)
			}
			s.awaitProof(t, struck)
			s.restore(t)
			awaitCleanReturn(t, s.db)
		})
	}
}

// revive undoes StopKubelet, whether or not the node has been reset since.
func (s *watchdogScenario) revive(ctx context.Context, node string) error {
	if s.reset(node)(ctx) == nil {
		return s.nodes.PowerOn(ctx, node)
	}
	return s.nodes.StartKubelet(node)
}

// terminateAgent asks the victim's agent to end, as its kubelet would.
func (s *watchdogScenario) terminateAgent(t *testing.T) {
	t.Helper()
	pods, err := cluster.Agents(t.Context())
	must(t, err)
	statuses := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == s.victim })].Status.ContainerStatuses
	id := statuses[slices.IndexFunc(statuses, func(c corev1.ContainerStatus) bool { return c.Name == "watchdog" })].ContainerID
	cmd, err := s.nodes.Command(t.Context(), s.victim,
		"ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "SIGTERM", strings.TrimPrefix(id, "containerd://"))
	must(t, err)
	must(t, cmd.Run())
}

func TestWatchdogOfTwoNodesCutOffTogether(t *testing.T) {
	skipIfShort(t)
	s := newWatchdogScenario(t, shortestTimeout)
	override(t, settings.NameMaxDownNodes, "2", "49%")
	s.arm(t)
	s.strike(t,
		func(ctx context.Context, node string) error {
			return s.nodes.Cut(ctx, namespaces.BothWays, node, s.standby.Spec.NodeName)
		},
		func(ctx context.Context, _ string) error { return s.nodes.Mend(ctx) })

	eventually(t, "the one voter that is left to give its word", s.revoked, func(ctx context.Context) error {
		all, err := cluster.Watchdogs(ctx)
		if err == nil && !slices.Contains(all[s.leader.Spec.NodeName].Status.ExpiredLeases, all[s.victim].Status.Lease.Key) {
			return errors.New("it does not list the lease as expired")
		}
		return err
	})
	consistently(t, "no reset and no proof", s.reset(), func(ctx context.Context) error {
		record, _, err := cluster.RecordOf(ctx, s.db.pod)
		if err == nil && len(record.Status.OffEvidence) > 0 {
			return fmt.Errorf("the record has %v", record.Status.OffEvidence)
		}
		return err
	})
	eventually(t, "db to go on writing", s.db.writesSince(time.Now()))
	// The two may learn of the revocation before it is withdrawn.
	s.nodes.BootAfterReset(0)
	s.restore(t)
	s.awaitOneWriter(t)
}

func TestWatchdogThatIsBusy(t *testing.T) {
	skipIfShort(t)
	s := newWatchdogScenario(t, shortestTimeout)
	s.holdDevice(t)
	s.start(t, s.db)

	stage(t, "check shows the cause", func(t *testing.T) {
		eventually(t, "the agent to give up", cluster.WatchdogsAre(v1alpha1.WatchdogUnable, s.victim))
		says(t, []string{"check"}, "unable to arm on 1 node: "+s.victim+" another program holds "+namespaces.WatchdogDevice)
	})
	s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)
	stage(t, "a node that is not armed gives no proof", func(t *testing.T) {
		eventually(t, "the pod to wait", s.db.recorded(reason.WatchdogNotArmed), s.db.stays)
		must(t, await.Consistently(t.Context(), longerThanAProof, "no reset and no proof",
			await.All(s.reset(), s.db.recorded(reason.WatchdogNotArmed), s.db.stays)))
	})
	// The driver gets its method none back when the test ends, and that would move the pod.
	s.restore(t)
	eventually(t, "the outage to end", cluster.WorkersHealthy, cluster.RecordsClosed)
}

// longerThanAProof outlasts the voters' wait at the shortest timeout.
const longerThanAProof = 20 * time.Second

// holdDevice feeds the victim's watchdog until the test ends, as systemd would.
func (s *watchdogScenario) holdDevice(t *testing.T) {
	t.Helper()
	const hold = `exec 3<>"$0"; until read -rt 1; do printf . >&3; done; printf V >&3`
	cmd, err := s.nodes.Command(context.Background(), s.victim, "bash", "-ec", hold, namespaces.WatchdogDevice)
	must(t, err)
	release, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_, err := fmt.Fprintln(release)
		must(t, errors.Join(err, cmd.Wait()))
	})
	eventually(t, "the device to be held", s.counting(s.victim))
}

func TestWatchdogUninstall(t *testing.T) {
	skipIfShort(t)
	for name, cleanup := range map[string]bool{"cleanup": true, "no-cleanup": false} {
		t.Run(name, func(t *testing.T) {
			s := newWatchdogScenario(t, shortestTimeout, "--set", fmt.Sprint("cleanup.enabled=", cleanup))
			s.arm(t)
			must(t, cluster.Uninstall(t.Context()))
			eventually(t, "the agents and their watchdogs to stop", cluster.NoAgents, s.counting())
			eventually(t, "db to go on writing", s.db.writesSince(time.Now()))
			must(t, s.reset()(t.Context()))
		})
	}
}
