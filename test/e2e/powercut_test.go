//go:build e2e && linux

package e2e

import (
	"testing"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

func TestPowerCutOfTheLeadersNode(t *testing.T) {
	s := newScenario(t)
	s.victim = s.leader.Spec.NodeName
	moving := []*writer{
		{name: "statefulset"},
		{name: "deployment", owner: "Deployment"},
		{name: "operator", owner: "Database"},
	}
	staying := map[reason.Reason]*writer{
		reason.ControllerBlacklisted: {name: "pet", owner: "Pet"},
		reason.NamespaceBlacklisted:  {name: "protected", namespaceSuffix: "-protected"},
		reason.OptedOut:              {name: "opted-out", annotations: map[string]string{types.AllowDeletionAnnotation: "false"}},
	}
	all, vetoed := moving, []await.Condition{}
	for why, w := range staying {
		all, vetoed = append(all, w), append(vetoed, w.stays, w.recorded(why))
	}
	s.start(t, all...)
	s.strike(t, cluster.Provider.PowerOff, cluster.Provider.PowerOn)

	stage(t, "selected pods write on another node", func(t *testing.T) {
		for _, w := range moving {
			w.awaitHandOver(t)
		}
	})
	stage(t, "the standby has done the work", func(t *testing.T) {
		leader, err := cluster.Leader(t.Context())
		must(t, err)
		if leader.UID != s.standby.UID {
			t.Fatalf("%s leads, want %s", leader.Name, s.standby.Name)
		}
	})
	stage(t, "blacklisted and opted-out pods stay", func(t *testing.T) {
		eventually(t, "the vetoes to be recorded", vetoed...)
		consistently(t, "vetoed pods to stay", vetoed...)
	})
	stage(t, "the node comes back clean", func(t *testing.T) {
		s.requireTaint(t)
		s.restore(t)
		awaitCleanReturn(t, moving...)
	})
}
