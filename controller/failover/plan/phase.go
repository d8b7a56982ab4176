package plan

import (
	"slices"

	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// phase is how far one pod's failover has come. It is worked out from the record in every decision, and never stored.
type phase int

const (
	// A pod that is still on the node is in one of these. gate.judge says what each allows.

	// phaseWaiting: nothing has been done that cannot be undone, so everything is decided afresh.
	phaseWaiting phase = iota
	// phaseProven: every volume has proof, and none was cut off for it. A veto still stops it, and a pause does not.
	phaseProven
	// phaseFencing: a volume is being cut off. Stopping now would leave a pod running without it, so no veto does.
	phaseFencing
	// phaseStopping: a volume was cut off, and then the node came back. Its own kubelet stops the pod.
	phaseStopping

	// A pod that is gone is in one of these. freer.followGonePods says what follows.

	// phaseGoneUnaided: its failover had not started.
	phaseGoneUnaided
	// phaseFreeing: its volumes are made available to other nodes.
	phaseFreeing
	// phaseReplacing: all that is left is to see the replacement run.
	phaseReplacing
)

// committed reports whether the failover must be finished, whatever vetoes it now.
func (p phase) committed() bool { return p == phaseFencing || p == phaseStopping }

func phaseOnNode(s *v1alpha1.NodeFailoverStatus, m selection.Member, g selection.Group) phase {
	// On a node that is back, a pod that only shares some volume with one that was cut off can stay.
	drags := func(other selection.Member) bool {
		return s.CutOff(other.RecordKey()) && (s.NodeLost() || m.LinkedTo(other))
	}
	dragged := func() bool { return s.InProgress(s.FindPod(m.RecordKey())) && slices.ContainsFunc(g, drags) }
	committed := s.CutOff(m.RecordKey()) || dragged()
	switch {
	case committed && s.NodeLost():
		return phaseFencing
	case committed:
		return phaseStopping
	case s.PastPausing(m.RecordKey()):
		return phaseProven
	default:
		return phaseWaiting
	}
}

func phaseOfGone(s *v1alpha1.NodeFailoverStatus, entry *v1alpha1.PodRecord) phase {
	switch {
	case entry.StartedAt == nil:
		return phaseGoneUnaided
	case s.Finished(entry):
		return phaseReplacing
	default:
		return phaseFreeing
	}
}
