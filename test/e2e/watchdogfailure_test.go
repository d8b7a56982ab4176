//go:build e2e && linux

package e2e

import (
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Nobody hears the node, so only its agent's restart keeps the proof true, and only its disk can tell of the failure.
func TestWatchdogThatDoesNotFire(t *testing.T) {
	skipIfShort(t)
	s := newWatchdogScenario(t, 15*time.Second)
	mend := s.nodes.BreakWatchdog(s.victim)
	t.Cleanup(func() { must(t, mend()) })
	s.nodes.BootAfterReset(time.Second)
	s.arm(t)
	s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)
	eventually(t, "the restart, and db to write on another node", s.reset(s.victim), s.db.moved)
	s.db.checkHandOver(t)

	s.restore(t)
	awaitCleanReturn(t, s.db)
	eventually(t, "the next boot's agent", cluster.WatchdogsAre(v1alpha1.WatchdogDisarmed, s.victim))
	watchdog, err := cluster.Watchdog(t.Context(), s.victim)
	must(t, err)
	if status := watchdog.Status; status.Failure == nil || status.LastReset == nil || status.Failure.Lease != status.LastReset.Lease {
		t.Errorf("the failure is %+v, and the last reset %+v", status.Failure, status.LastReset)
	}
}
