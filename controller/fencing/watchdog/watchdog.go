// Package watchdog is the fence that has a machine reset by its own watchdog. It revokes the lease on which the node's
// agent feeds it, and takes the voters' word that the lease has run out. controller/selffence is the agents' side.
package watchdog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

type fence struct {
	*fencing.Outage
	// requested is true once a pod of this decision waits for the reset.
	requested bool
}

// New returns the fence for one decision.
func New(o *fencing.Outage) fencing.Fence { return &fence{Outage: o} }

var _ fencing.OffFence = (*fence)(nil)

// SaveSpec is the write that sets a revocation, withdraws it, or records a test. It lands only on the version of the
// NodeWatchdog that was read, and so does an agent's write that disarms.
type SaveSpec struct{ *v1alpha1.NodeWatchdog }

// Apply implements fencing.Write.
func (w SaveSpec) Apply(ctx context.Context, c fencing.Client) error {
	return c.SaveWatchdogSpec(ctx, w.NodeWatchdog)
}

func (f *fence) write(revocation v1alpha1.Revocation) SaveSpec {
	changed := f.Watchdog.DeepCopy()
	changed.Spec.Revocation = &revocation
	return SaveSpec{changed}
}

func (f *fence) Track() {
	for _, evidence := range f.Status.OffEvidence {
		if evidence.Source == v1alpha1.WatchdogSource && f.Status.Watchdog.ExpiredAt == nil {
			f.Status.Watchdog.ExpiredAt = evidence.Since
		}
	}
}

// attempt returns the record's attempt, if it is about the lease that the node has now.
func (f *fence) attempt() *v1alpha1.WatchdogFence {
	if f.Status == nil || f.Status.Watchdog == nil {
		return nil
	}
	if lease := f.Watchdog.Status.Lease; lease == nil || f.Status.Watchdog.Lease != lease.Key {
		return nil
	}
	return f.Status.Watchdog
}

func (f *fence) Assess(*v1alpha1.VolumeRecord) fencing.Assessment {
	if f.Watchdog == nil || !f.Health.Down || !f.Status.NodeLost() {
		return fencing.Assessment{}
	}
	if v := f.unusable(); v.Blocks() {
		return fencing.Assessment{Verdict: v}
	}
	const refusal = "unmoor does not have the watchdog reset the machine"
	if v := f.MayStopMachine(f.Kind(), reason.ResetWithheld, refusal); v.Blocks() {
		return fencing.Assessment{Verdict: v}
	}
	a := fencing.Assessment{
		Request: f.request,
		Verdict: types.NewVerdict(reason.AwaitingReset, "Waiting for the node's watchdog to reset the machine."),
	}
	attempt := f.attempt()
	overdue := attempt != nil && f.Clock.ServerElapsed(&attempt.RevokedAt, f.Watchdog.Status.Lease.ResetWithin()+fencing.StuckAfter)
	if overdue {
		a.Verdict = f.Unproven(reason.ResetUnconfirmed, "The voters on %s have not said that the node's lease has run out. "+
			"They may be keeping it alive, and one that has restarted can never say so. Wait for the node, or",
			strings.Join(awaitedVoters(&f.Snapshot), ", "))
	}
	return a
}

// unusable blocks unless revoking the node's lease could bring a proof.
func (f *fence) unusable() types.Verdict {
	w, boot := f.Watchdog, bootOf(&f.Snapshot, f.Status)
	attempt, earlier := f.attempt(), w.LeaseRevocation()
	switch {
	case f.Config.DryRun && f.wouldBeArmed(boot):
		return types.Verdict{}
	case !Armed(w, boot) || w.Status.Lease.ForTest:
		return f.Unproven(reason.WatchdogNotArmed, "The node's watchdog is not armed, so it proves nothing. %s Wait for the node, or",
			cmp.Or(Obstacle(w, boot), "It was not needed when the node was last heard."))
	case attempt == nil && distrust(w) != "":
		// An agent of an older version arms an untested watchdog, and an agent that is cut off cannot learn that a
		// machine of the same type has failed a test.
		return f.Unproven(reason.WatchdogNotArmed, "The node's watchdog proves nothing. %s Wait for the node, or", distrust(w))
	case attempt != nil && attempt.ExpiredAt != nil, earlier != nil && !earlier.Heartbeat.Equal(f.Status.LeaseRenewTime):
		// That may have been the next boot, in which the kubelet has started the pods again, and no watchdog is armed.
		return f.Unproven(reason.ResetUnconfirmed,
			"The node has shown life since its watchdog's lease was revoked, so a reset proves nothing any more. Wait for the node, or")
	case attempt == nil && len(f.votersLost()) >= w.Status.Lease.Majority():
		return f.Unproven(reason.ResetWithheld, "unmoor does not have the watchdog reset the machine, because no proof could come of it: "+
			"the voters on %s are down, have restarted or would go down with it. Bring those back, or", strings.Join(f.votersLost(), ", "))
	default:
		return types.Verdict{}
	}
}

// votersLost names the nodes of the voters that could never say that the lease has run out.
func (f *fence) votersLost() (nodes []string) {
	for _, voter := range f.Watchdog.Status.Lease.Voters {
		running := slices.ContainsFunc(f.Voters, func(w *v1alpha1.NodeWatchdog) bool {
			return w.Name == voter.NodeName && w.Status.Voter != nil && w.Status.Voter.Key == voter.Key
		})
		down := slices.ContainsFunc(f.OtherNodes, func(n *cluster.Node) bool { return n.Name == voter.NodeName && !n.IsReady() })
		if !running || down || voter.NodeName == f.NodeName {
			nodes = append(nodes, voter.NodeName)
		}
	}
	return nodes
}

// wouldBeArmed reports whether the watchdog would be armed with dry-run off, so that a dry run can show the reset that would follow.
func (f *fence) wouldBeArmed(boot string) bool {
	live := f.Config
	live.DryRun = false
	return Obstacle(f.Watchdog, boot) == "" && Needed(f.Node, f.Pods, live)
}

// request stores the intent. The revocation follows in the same pass's writes, and so after the record.
func (f *fence) request(step *fencing.Step, _ *v1alpha1.VolumeRecord) {
	if f.requested || f.Config.DryRun {
		return
	}
	f.revoke(step, f.Status.LeaseRenewTime)
}

// revoke takes the last heartbeat of the boot that is to end.
func (f *fence) revoke(step *fencing.Step, heartbeat *metav1.MicroTime) {
	f.requested = true
	key := f.Watchdog.Status.Lease.Key
	if attempt := f.attempt(); attempt == nil || attempt.WithdrawnAt != nil {
		f.Status.Watchdog = &v1alpha1.WatchdogFence{Lease: key, RevokedAt: f.Clock.MicroTime()}
	}
	if !f.Watchdog.Revoked() || !f.Watchdog.Spec.Revocation.Heartbeat.Equal(heartbeat) {
		step.Fence = append(step.Fence, f.write(v1alpha1.Revocation{Lease: key, Heartbeat: heartbeat}))
	}
}

// Restore withdraws a revocation that no pod waits for any more. The agent can then disarm, if it is not too late.
func (f *fence) Restore() ([]fencing.Write, []fencing.Reminder) {
	if writes := f.testWrites(); len(writes) > 0 {
		return writes, nil
	}
	if !f.Watchdog.Revoked() || f.requested || f.awaitedByRequest() {
		return nil, nil
	}
	// A manager that has not judged the node down itself leaves another's work alone, unless it reaches the
	// node. After a partition, a kubelet can take longer to renew its Lease than the watchdog to fire.
	needless := f.Health.Down || f.Seen.PortAnswers
	// An agent that may disarm does not restart its machine, and that restart may be all that brings a dead kubelet back.
	awaitsRestart := outlived(&f.Snapshot, f.Watchdog.Spec.Revocation.Lease)
	mayWithdraw := needless && !awaitsRestart
	calledOff := f.Config.DryRun || f.Config.Paused || mayWithdraw
	if f.Status.NodeLost() && (f.Health.Off || !calledOff) {
		return nil, nil
	}
	if attempt := f.attempt(); attempt != nil && attempt.ExpiredAt == nil {
		f.Clock.Stamp(&attempt.WithdrawnAt)
	}
	withdrawn := *f.Watchdog.Spec.Revocation
	withdrawn.Withdrawn = true
	return []fencing.Write{f.write(withdrawn)}, nil
}

// Busy keeps the record until a test's result is noted. A withdrawal needs none.
func (f *fence) Busy() bool { return len(f.testWrites()) > 0 }
