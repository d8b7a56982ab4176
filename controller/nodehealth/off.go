package nodehealth

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// ConfirmOffSource is the source of the evidence that an administrator gives with `unmoor confirm-off`.
const ConfirmOffSource = "confirm-off"

// ConfirmOff is the remedy that is suggested whenever a proof is missing.
func ConfirmOff(node string) types.Remedy {
	return types.Remedy{Text: "make sure that the machine is off and run:", Command: types.NewCommand("unmoor", "confirm-off", node)}
}

// offJudge weighs the evidence that a machine is off. Evidence counts only if it is newer than the
// node's last heartbeat, and is void for good after any sign of life: a power fence may be a reboot,
// and its taint can outlast it.
type offJudge struct {
	*cluster.Snapshot
	// record is the open one, or nil.
	record   *v1alpha1.NodeFailover
	replaced bool
	now      types.Now
}

func (j offJudge) evidence() (all []v1alpha1.OffEvidence) {
	if e, found := j.taintEvidence(); found {
		all = append(all, j.checked(e))
	}
	if e, found := j.confirmationEvidence(); found {
		all = append(all, j.checked(e))
	}
	return all
}

func (j offJudge) storedEvidence(source string) (v1alpha1.OffEvidence, bool) {
	if j.record != nil {
		if e := j.record.Status.EvidenceFrom(source); e != nil {
			return *e.DeepCopy(), true
		}
	}
	return v1alpha1.OffEvidence{}, false
}

// taintEvidence returns what the out-of-service taint shows. Once that is recorded it outlasts the
// taint, which medik8s removes as soon as its own work is done.
func (j offJudge) taintEvidence() (e v1alpha1.OffEvidence, found bool) {
	known, recorded := j.storedEvidence(types.OutOfServiceTaint)
	dated := recorded && known.Since != nil
	since, isNew := j.taintNotBefore(recorded)
	switch {
	case dated && (!isNew || !j.voided(known) || !since.After(known.Since.Time)):
		return known, true
	case isNew:
		return v1alpha1.OffEvidence{
			Source:         types.OutOfServiceTaint,
			Since:          &metav1.MicroTime{Time: since},
			LeaseRenewTime: j.lastLease().Heartbeat(),
		}, true
	default:
		return v1alpha1.OffEvidence{Source: types.OutOfServiceTaint, Void: true}, !j.replaced && j.Node.HasTaint(types.OutOfServiceTaint)
	}
}

// taintNotBefore returns the earliest time at which the taint can have been added, if that is after the last heartbeat.
func (j offJudge) taintNotBefore(recorded bool) (since time.Time, isNew bool) {
	lease, taint, seen := j.lastLease(), offTaint(j.Node), j.Seen.OutOfService
	if j.replaced || lease == nil {
		// A taint would speak of the new Node, or have no heartbeat to be compared with.
		return time.Time{}, false
	}
	after := func(at time.Time) bool { return !lease.Written.IsZero() && at.After(lease.Written) }
	// These times are whole seconds. Within one, the order in which the manager saw the two decides.
	seenAfterHeartbeat := !seen.NotBefore.Before(lease.Written) && seen.Heartbeat.Equal(lease.Renewed)
	if at := seen.NotBefore; !at.IsZero() && (after(at) || seenAfterHeartbeat) {
		return at, true
	}
	if taint == nil {
		return time.Time{}, false
	}
	// TimeAdded comes from the clock of whoever set the taint, so it is not trusted if it is later than the write of the taints.
	notAheadOfWrite := func(at time.Time) bool {
		return j.Node.TaintsWritten.IsZero() || !at.After(j.Node.TaintsWritten.Add(time.Second))
	}
	if at := taint.TimeAdded; at != nil && after(at.Time) && notAheadOfWrite(at.Time) {
		return at.Time, true
	}
	if stored := j.record; stored != nil && !recorded && stored.Status.DownAt != nil && stored.Status.LeaseRenewTime.Equal(lease.Heartbeat()) {
		// The record would list a taint that was there when the node was judged down.
		return stored.Status.DownAt.Time, true
	}
	return time.Time{}, false
}

// lastLease is the node's Lease, or what the manager remembers of one that is deleted. It may be nil.
func (j offJudge) lastLease() *cluster.Lease { return cmp.Or(j.Lease, j.Seen.LastLease) }

// checked returns the evidence, marked void if the machine has shown life since.
func (j offJudge) checked(e v1alpha1.OffEvidence) v1alpha1.OffEvidence {
	if e.Void = j.voided(e); !e.Void && j.Lease == nil {
		// The Lease went with no renewal since. A later manager could not tell that for itself.
		e.LeaseRenewTime = nil
	}
	return e
}

// voided takes a new Node for a sign of life too, since it may be the same machine, booted.
func (j offJudge) voided(e v1alpha1.OffEvidence) bool {
	answers := j.Seen.KubeletAnswered && !j.mayAnswerAgain(e)
	if e.Void || j.replaced || answers {
		return true
	}
	if j.Lease.RenewedSince(e.LeaseRenewTime) {
		return true
	}
	return j.Lease == nil && j.mayHaveRenewedBeforeLeaseWent(e)
}

// mayAnswerAgain is true of a machine that was reset. It is soon on the network again, but can start no pod until it has reached
// the API server. One that has answered throughout has plainly not been reset, whatever its model did in a test.
func (j offJudge) mayAnswerAgain(e v1alpha1.OffEvidence) bool {
	recordedSilent := j.record != nil && j.record.Status.PortWentSilent
	wentSilent := j.Seen.PortWentSilent || recordedSilent
	return e.Source == v1alpha1.WatchdogSource && j.Watchdog.Tested() && wentSilent
}

// mayHaveRenewedBeforeLeaseWent goes by the manager's memory, which is all that is left of the Lease.
func (j offJudge) mayHaveRenewedBeforeLeaseWent(e v1alpha1.OffEvidence) bool {
	final := j.Seen.LastLease
	if e.LeaseRenewTime != nil && !final.Heartbeat().Equal(e.LeaseRenewTime) {
		return true
	}
	if final != nil && e.LeaseRenewTime == nil && final.Written.After(e.Since.Time) {
		// The evidence has no heartbeat to compare.
		return true
	}
	// A taint's time is cut to the second, and would seem older than the renewal just before it.
	last := j.Seen.LastRenewal
	return e.Source == ConfirmOffSource && !last.IsZero() && j.now.Local.Sub(last) < j.now.Server.Sub(e.Since.Time)
}
