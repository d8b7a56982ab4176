//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// These are values of self-fence-timeout.
const (
	shortTimeout    = 15 * time.Second
	shortestTimeout = 5 * time.Second
)

// watchdogScenario is an outage in a cluster whose agents feed watchdogs.
type watchdogScenario struct {
	*scenario
	nodes   *namespaces.Cluster
	timeout time.Duration
	// pastResets counts those of earlier tests.
	pastResets int
	// db has the volume on which TestPartition finds two writers, so only a reset can stop its old pod.
	db *writer
}

// newWatchdogScenario adds flags to Helm's. A node that is reset stays off, unless the test says otherwise.
func newWatchdogScenario(t *testing.T, timeout time.Duration, flags ...string) *watchdogScenario {
	t.Helper()
	nodes, ok := cluster.Provider.(*namespaces.Cluster)
	if !ok {
		t.Skip("only nodes in namespaces have a watchdog")
	}
	// This runs last, when the victim is back and can end its agent.
	t.Cleanup(func() {
		ctx := context.Background()
		nodes.StayOffAfterReset()
		must(t, cluster.Install(ctx, values))
		must(t, await.Eventually(ctx, patience, "the agents to end", cluster.NoAgents))
	})
	s := &watchdogScenario{
		scenario: newScenario(t), nodes: nodes, timeout: timeout, pastResets: len(nodes.Resets()),
		db: &writer{name: "db", driver: rig.SecondDriver, detach: csidriver.DoesNotRevoke},
	}
	must(t, cluster.Install(t.Context(), values, append(rig.WatchdogFlags(namespaces.WatchdogDevice), flags...)...))
	s.settle(t)
	override(t, settings.NameDriverFencing, rig.SecondDriver+"=node-off", values[settings.NameDriverFencing])
	override(t, settings.NameTrigger, string(settings.HeartbeatLost), string(settings.PodTerminating))
	override(t, settings.NameSelfFenceTimeout, timeout.String(), "auto")
	eventually(t, "an agent on every node", cluster.AgentsRolledOut, cluster.WatchdogsAre(v1alpha1.WatchdogDisarmed, nodes.Workers()...))
	return s
}

// arm returns once db writes on the victim, and that is armed.
func (s *watchdogScenario) arm(t *testing.T) {
	t.Helper()
	s.start(t, s.db)
	eventually(t, s.victim+" to be armed", cluster.Armed(s.victim, s.timeout), s.counting(s.victim))
}

// counting holds while the watchdogs of just those nodes run.
func (s *watchdogScenario) counting(want ...string) await.Condition {
	return func(context.Context) error {
		got := slices.DeleteFunc(s.nodes.Workers(), func(node string) bool { return !s.nodes.Watchdog(node).Counting })
		if !slices.Equal(got, want) {
			return fmt.Errorf("the watchdogs of %v count, want those of %v", got, want)
		}
		return nil
	}
}

// reset holds while just those nodes have been reset, each once.
func (s *watchdogScenario) reset(want ...string) await.Condition {
	return func(context.Context) error {
		var got []string
		for _, reset := range s.nodes.Resets()[s.pastResets:] {
			got = append(got, reset.Node)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%v were reset, want %v", got, want)
		}
		return nil
	}
}

func (s *watchdogScenario) revoked(ctx context.Context) error {
	watchdog, err := cluster.Watchdog(ctx, s.victim)
	if err == nil && !watchdog.Revoked() {
		return errors.New("its lease stands")
	}
	return err
}

// awaitProof waits until db has moved, and checks that its old pod wrote after the fault, and that the reset came before its proof.
func (s *watchdogScenario) awaitProof(t *testing.T, struck time.Time) {
	t.Helper()
	eventually(t, "db to write on another node", s.db.moved, s.db.recorded(reason.Recovered, v1alpha1.ProofWatchdog), s.reset(s.victim))
	t.Logf("db paused for %s", s.db.checkHandOver(t).Round(100*time.Millisecond))
	if writes := s.db.history().Writes; writes.Since(struck)[0].Node != s.victim {
		t.Fatalf("the old pod had stopped by the time of the fault: %s", writes)
	}
	record, _, err := cluster.RecordOf(t.Context(), s.db.pod)
	must(t, err)
	if reset, proved := s.nodes.Resets()[s.pastResets], record.Status.Watchdog.ExpiredAt; !reset.Time.Before(proved.Time) {
		t.Fatalf("the proof is from %s, and the reset was of %s", proved, reset)
	}
}

// awaitOneWriter waits until the outage is over, wherever that leaves db.
func (s *watchdogScenario) awaitOneWriter(t *testing.T) {
	t.Helper()
	eventually(t, "the node to be back and clean", cluster.WorkersHealthy, cluster.NoMarks, cluster.RecordsClosed)
	eventually(t, "db to go on writing", s.db.writesSince(time.Now()))
	consistently(t, "one writer", func(context.Context) error {
		if overlaps := s.db.history().Writes.Overlaps(); len(overlaps) > 0 {
			return overlaps[0]
		}
		return nil
	})
	t.Log(s.db.history().Writes)
}
