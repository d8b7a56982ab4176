package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// outage is what the steps of one decision share.
type outage struct {
	*fencing.Outage
	prover  *fencing.Prover
	entries entries
	actions Actions
	// podGroups holds the pods that move together, as groupPods found them.
	podGroups []selection.Group
	// unneeded holds the volumes whose attachments need our finalizer no longer.
	unneeded   sets.Set[cluster.VolumeName]
	preflights []cluster.Workload
}

func newOutage(snapshot cluster.Snapshot, cfg settings.Settings, now types.Now) *outage {
	facts := &fencing.Outage{Index: cluster.NewIndex(snapshot), Config: cfg, Clock: &types.Clock{Now: now}}
	var reports []v1alpha1.OffEvidence
	for _, method := range methods {
		if method.Report == nil {
			continue
		}
		if report := method.Report(&facts.Snapshot, facts.Clock); report != nil {
			reports = append(reports, *report)
		}
	}
	record := snapshot.OpenRecord()
	requested := record != nil && record.Spec.Request != nil
	silent := func() bool {
		return facts.Clock.LocalElapsed(snapshot.Seen.SilentSince, nodehealth.HeartbeatTimeout(snapshot.Lease, cfg))
	}
	if requested && !record.Status.NodeLost() && len(reports) > 0 && !silent() {
		// The node may have been renewing its Lease. Only a missed renewal shows that it is the machine that has stopped.
		reports = nil
	}
	stoppedOnRequest := requested && len(reports) > 0
	if stoppedOnRequest || selection.WantsEarlyDetection(snapshot.Pods, cfg) || selection.WantsEarlyDetection(snapshot.Elsewhere, cfg) {
		// The node is judged for its fastest pod, and the others wait until they are due.
		cfg.Trigger = settings.HeartbeatLost
	}
	facts.Health = nodehealth.Judge(&facts.Snapshot, cfg, facts.Clock, reports...)
	return &outage{
		Outage: facts, prover: fencing.NewProver(facts, methods),
		entries: entries{facts}, unneeded: sets.New[cluster.VolumeName](),
	}
}

// track takes up a record, and notes in it what has become of the node and of earlier writes.
func (o *outage) track(record *v1alpha1.NodeFailover) {
	o.Status, o.NodeUID, o.Request = &record.Status, record.Spec.NodeUID, record.Spec.Request
	o.Health.Track(o.Status)
	o.TrackVolumes()
	o.resumeRevived()
	o.resumeLateDetaches()
	for _, fence := range o.prover.Fences {
		fence.Track()
	}
}

func (o *outage) groups() []selection.Group {
	return selection.Groups(selection.Members(o.Index, o.Status, o.Config), o.prover.NeedsNoDetach)
}

// runs reports whether the entry's own pod is live on the node.
func (o *outage) runs(entry *v1alpha1.PodRecord) bool {
	isEntry := func(pod cluster.Workload) bool { return pod.UID == entry.UID && pod.Live() }
	return !entry.WaitsElsewhere && slices.ContainsFunc(o.Pods, isEntry)
}

// take adds a move to the decision, and the taint that must first keep replacements off the node.
func (o *outage) take(move Move) {
	if len(move.Fence)+len(move.Detach)+len(move.Release) > 0 {
		o.actions.Moves = append(o.actions.Moves, move)
		o.taint()
	}
}

func (o *outage) taint() {
	taint := o.Node.Taint(types.FailedOverTaint)
	o.actions.Taint = o.Node != nil && (taint == nil || taint.Effect == corev1.TaintEffectPreferNoSchedule)
}
