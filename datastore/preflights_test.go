package datastore

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestAPreflightCountsOnlyWhileItIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, pod := &Store{preflights: newPreflights()}, cluster.Workload{Pod: &cluster.Pod{Meta: cluster.Meta{UID: "db"}}}
		good, failed := &cluster.Preflight{}, &cluster.Preflight{Failure: "timeout"}
		expect := func(when string, want *cluster.Preflight, due bool) {
			t.Helper()
			if got := s.CachedPreflight(pod.Pod); got != want {
				t.Errorf("%s it is %+v, want %+v", when, got, want)
			}
			if got := len(s.preflights.claimDue([]cluster.Workload{pod})) > 0; got != due {
				t.Errorf("%s a read is due: %t", when, got)
			}
		}
		expect("at first", pendingPreflight, true)
		expect("during the read", pendingPreflight, false)
		s.preflights.put(pod.UID, good)
		expect("after it", good, false)
		time.Sleep(preflightRefresh)
		expect("later", good, true)
		s.preflights.put(pod.UID, failed)
		time.Sleep(preflightRetry)
		expect("after a failure", good, true)
		time.Sleep(preflightLasts)
		expect("once it is too old", pendingPreflight, false)
		s.preflights.put(pod.UID, failed)
		expect("after another failure", failed, false)
	})
}
