// Package plan is the one pure function from a snapshot of a node to the next writes. The manager,
// the dry run and the commands all get their answers from Decide, whose steps are listed in steps.go.
//
// Time decides when to try. Only proof decides that it is safe.
package plan

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Decision is what to do next about one node.
type Decision struct {
	// Record is the node's record as it should be, or nil if it needs none. It must be stored
	// before any of the Actions is taken.
	Record *v1alpha1.NodeFailover
	// Stored is the version that Record replaces, or nil if it is new.
	Stored  *v1alpha1.NodeFailover
	Actions Actions
	// Expired holds the finished records that are past their retention.
	Expired   []*v1alpha1.NodeFailover
	Reminders []fencing.Reminder
	// Preflights holds the pods that need a recent preflight.
	Preflights []cluster.Workload
	// NextCheck is how long until time alone could change the decision; 0 is never.
	NextCheck time.Duration

	// Health and Groups are what the decision rests on.
	Health *nodehealth.Health
	Groups []selection.Group
}

// Decide returns the next steps for one node. Progress is always worked out from the
// snapshot, never assumed from an earlier Decision, so any step may be repeated or lost.
func Decide(snapshot cluster.Snapshot, cfg settings.Settings, now types.Now) Decision {
	d := &decider{outage: newOutage(snapshot, cfg, now)}
	for _, run := range steps {
		run(d)
	}
	return Decision{
		Record: d.record, Stored: snapshot.OpenRecord(), Actions: d.actions,
		Expired: d.expired, Reminders: d.reminders, Preflights: d.preflights, NextCheck: time.Duration(d.Clock.NextCheck),
		Health: d.Health, Groups: d.podGroups,
	}
}

// FactsOf reads the facts about a node that is down from its pods and its open record, which may be nil.
func FactsOf(pods []cluster.Workload, record *v1alpha1.NodeFailover, cfg settings.Settings) nodehealth.DownNodeFacts {
	selected := func(pod cluster.Workload) bool {
		// A pod whose owner is yet to be read may turn out to be.
		v := selection.Select(pod, cfg)
		return (pod.Live() || pod.Lingering()) && (!v.Blocks() || v.Awaits == types.OwnerRead)
	}
	facts := nodehealth.DownNodeFacts{Selected: slices.ContainsFunc(pods, selected)}
	if record != nil {
		// A machine that unmoor has powered off explains its own silence, even after the proof was given up.
		facts.Off, facts.Stopped = record.Status.KnownOff() || record.Status.PoweredOff(), record.Status.Stopped()
	}
	return facts
}
