package watchdog

import (
	"slices"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Report implements fencing.Method. A reset is a fact about the past, so the evidence is carried over from the
// record, until the machine shows life. It needs no timer of the manager's: the voters have done the waiting.
func Report(s *cluster.Snapshot, clock *types.Clock) *v1alpha1.OffEvidence {
	record := s.OpenRecord()
	if record == nil || record.Status.Watchdog == nil {
		return nil
	}
	attempt, w := record.Status.Watchdog, s.Watchdog
	isOurs := func(e v1alpha1.OffEvidence) bool { return e.Source == v1alpha1.WatchdogSource }
	if i := slices.IndexFunc(record.Status.OffEvidence, isOurs); i >= 0 && attempt.ExpiredAt != nil {
		evidence := record.Status.OffEvidence[i].DeepCopy()
		// Only an agent that runs takes a lease out of the status.
		agentRan := w != nil && w.Status.State != "" && (w.Status.Lease == nil || w.Status.Lease.Key != attempt.Lease)
		rebooted := s.Node != nil && s.Node.BootID != record.Status.BootID
		evidence.Void = evidence.Void || agentRan || outlived(s, attempt.Lease) || rebooted
		return evidence
	}
	revocation := w.LeaseRevocation()
	if revocation == nil || revocation.Lease != attempt.Lease || !Armed(w, bootOf(s, &record.Status)) || w.Status.Lease.ForTest {
		return nil
	}
	// Evidence that is void is recorded too, so that the sign of life outlasts the agent that has reported it.
	void := outlived(s, attempt.Lease)
	if !void && len(awaitedVoters(s)) >= w.Status.Lease.Majority() {
		return nil
	}
	evidence := &v1alpha1.OffEvidence{Source: v1alpha1.WatchdogSource, LeaseRenewTime: revocation.Heartbeat, Void: void}
	clock.Stamp(&evidence.Since)
	return evidence
}

// outlived reports whether the lease's agent has shown life after its reset was due: by its own word, by its own vote, or to any voter.
func outlived(s *cluster.Snapshot, lease v1alpha1.PublicKey) bool {
	if s.Watchdog == nil {
		return false
	}
	own := s.Watchdog.Status
	failed := own.Failure != nil && own.Failure.Lease == lease
	heard := func(voter *v1alpha1.NodeWatchdog) bool { return slices.Contains(voter.Status.OverdueLeases, lease) }
	return failed || slices.Contains(own.ExpiredLeases, lease) || slices.ContainsFunc(s.Voters, heard)
}

// bootOf goes by the record once the Node is deleted.
func bootOf(s *cluster.Snapshot, status *v1alpha1.NodeFailoverStatus) string {
	if s.Node != nil {
		return s.Node.BootID
	}
	return status.BootID
}

// awaitedVoters names the nodes of the voters that do not list the lease as expired. While they are a
// majority, they may be keeping the machine alive.
func awaitedVoters(s *cluster.Snapshot) (nodes []string) {
	lease := s.Watchdog.Status.Lease
	for _, voter := range lease.Voters {
		lists := func(w *v1alpha1.NodeWatchdog) bool {
			isVoter := w.Name == voter.NodeName && w.Status.Voter != nil && w.Status.Voter.Key == voter.Key
			return isVoter && slices.Contains(w.Status.ExpiredLeases, lease.Key)
		}
		if !slices.ContainsFunc(s.Voters, lists) {
			nodes = append(nodes, voter.NodeName)
		}
	}
	return nodes
}
