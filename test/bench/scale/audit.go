package main

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types"
)

// auditPolicy has the API server log each of the manager's requests, and no other.
const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived", "ResponseStarted"],
"rules": [{"level": "Metadata", "users": ["system:serviceaccount:` + types.DefaultNamespace + `:` + types.ManagerDeployment + `"]}]}`

// traffic sums up the manager's requests over a span of time.
type traffic struct {
	requests, busiestSecond int
	// writes counts by verb and resource, and leaves out the leader Lease's renewals.
	writes          map[string]int
	longestRenewGap time.Duration
}

func readTraffic(path string, from, to time.Time) (traffic, error) {
	file, err := os.Open(path)
	if err != nil {
		return traffic{}, err
	}
	defer file.Close()
	t, perSecond, renewed := traffic{writes: map[string]int{}}, map[int64]int{0: 0}, from
	for decoder := json.NewDecoder(file); ; {
		var event struct {
			Verb           string
			ObjectRef      struct{ Resource, Name string }
			ResponseStatus struct{ Code int }
			StageTimestamp time.Time
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return traffic{}, err
		}
		at := event.StageTimestamp
		if at.Before(from) || at.After(to) {
			continue
		}
		t.requests++
		perSecond[at.Unix()]++
		switch {
		case slices.Contains([]string{"get", "list", "watch"}, event.Verb):
		case event.ObjectRef.Resource != "leases" || event.ObjectRef.Name != types.LeaderLease:
			t.writes[event.Verb+" "+event.ObjectRef.Resource]++
		case event.ResponseStatus.Code == 200:
			t.longestRenewGap, renewed = max(t.longestRenewGap, at.Sub(renewed)), at
		}
	}
	t.longestRenewGap, t.busiestSecond = max(t.longestRenewGap, to.Sub(renewed)), slices.Max(slices.Collect(maps.Values(perSecond)))
	return t, nil
}
