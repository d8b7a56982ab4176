package failover_test

import (
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/failover"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
)

func TestFenceThatRemainsIsReportedEveryHalfHour(t *testing.T) {
	for name, c := range map[string]struct {
		fence types.NetworkFence
		first time.Duration
	}{
		"one that stands":       {types.NetworkFence{Done: true}, 0},
		"an unfence that hangs": {types.NetworkFence{Lifting: true}, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t)
			cluster.cached = types.Snapshot{NodeName: "a", Node: cluster.report("a", corev1.ConditionTrue), Fences: []*types.NetworkFence{&c.fence}}
			began, told := cluster.now, map[string][]time.Duration{}
			log, _ := test.NewNullLogger()
			r := &failover.Reconciler{Cluster: cluster, Tracker: cluster.Tracker, Log: log, CachedSettings: settings.Defaults, Emit: func(e datastore.Event) {
				key := e.About.Kind + " " + e.Reason
				told[key] = append(told[key], cluster.now.Sub(began))
			}}
			// Each renewal of its Lease wakes a fenced node.
			for ; cluster.now.Sub(began) < 70*time.Minute; cluster.now = cluster.now.Add(10 * time.Second) {
				if _, err := r.Reconcile(t.Context(), "a"); err != nil {
					t.Fatal(err)
				}
			}
			times := []time.Duration{c.first, c.first + 30*time.Minute, c.first + time.Hour}
			same(t, "events", map[string][]time.Duration{"Node StillFenced": times, "NetworkFence StillFenced": times}, told)
			same(t, "requests", nil, cluster.log)
		})
	}
}
