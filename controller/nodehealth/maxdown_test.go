package nodehealth_test

import (
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestTheBrakeCountsOnlyUnexplainedLosses(t *testing.T) {
	lost := func(ago time.Duration, node cluster.Node, load nodehealth.DownNodeFacts) nodehealth.Loss {
		return nodehealth.Loss{Since: epoch.Add(-ago), Node: &node, DownNodeFacts: load}
	}
	busy, idle := nodehealth.DownNodeFacts{Selected: true}, nodehealth.DownNodeFacts{}
	now, empty := lost(0, cluster.Node{}, busy), lost(0, cluster.Node{}, idle)
	old, oldAndEmpty := lost(24*time.Hour, cluster.Node{}, busy), lost(24*time.Hour, cluster.Node{}, idle)
	inMaintenance := lost(0, cluster.Node{Maintenance: types.MaintenanceAnnotation}, busy)
	off := lost(0, cluster.Node{}, nodehealth.DownNodeFacts{Selected: true, Off: true})
	for name, c := range map[string]struct {
		losses    []nodehealth.Loss
		down, all int
	}{
		"empty nodes that fail with it":    {[]nodehealth.Loss{now, empty, empty}, 3, 5},
		"maintenance":                      {[]nodehealth.Loss{now, inMaintenance}, 1, 4},
		"known to be off":                  {[]nodehealth.Loss{now, off}, 1, 4},
		"drained":                          {[]nodehealth.Loss{now, lost(0, cluster.Node{Unschedulable: true}, idle)}, 1, 4},
		"cordoned, with its pods":          {[]nodehealth.Loss{now, lost(0, cluster.Node{Unschedulable: true}, busy)}, 2, 5},
		"parked long ago, with a held pod": {[]nodehealth.Loss{now, old}, 1, 4},
		"many parked long ago":             {[]nodehealth.Loss{now, oldAndEmpty, oldAndEmpty, oldAndEmpty}, 1, 2},
		"one that simply stays down":       {[]nodehealth.Loss{old}, 1, 5},
		"a mass outage does not wear off":  {[]nodehealth.Loss{old, oldAndEmpty, oldAndEmpty}, 3, 5},
		"nor does a later failure end it":  {[]nodehealth.Loss{now, old, oldAndEmpty, oldAndEmpty}, 4, 5},
		"nodes that fail one after the other": {
			[]nodehealth.Loss{now, lost(8*time.Minute, cluster.Node{}, idle), lost(16*time.Minute, cluster.Node{}, idle)}, 3, 5,
		},
	} {
		nodeCount := nodehealth.Count(c.losses, 5, settings.Defaults(), epoch)
		same(t, name, []int{c.down, c.all}, []int{nodeCount.Down, nodeCount.All})
	}
}
