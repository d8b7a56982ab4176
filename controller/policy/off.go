package policy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const confirmOffSource = "confirm-off"

// weighOffEvidence works out whether the machine is known to be off. A sign is tied to
// the heartbeat at which it was first seen, and is void for good after any other: a power
// fence may be a reboot, and its taint can outlast it.
func (o *outage) weighOffEvidence() {
	taints := o.Node.OffTaints()
	if o.replaced {
		// They speak of the new Node.
		taints = nil
	}
	for _, taint := range taints {
		sign := v1alpha1.OffEvidence{Source: taint.Key, LeaseRenewTime: o.heartbeat()}
		sign.Void = slices.Contains(o.Seen.OutlivedTaints, taint.Key)
		if taint.TimeAdded != nil {
			sign.Since = &metav1.MicroTime{Time: taint.TimeAdded.Time}
			// This catches a renewal that no running manager saw.
			sign.Void = sign.Void || o.Lease != nil && o.Lease.Written.After(taint.TimeAdded.Time)
		}
		o.addEvidence(sign)
	}
	if stored := o.decision.Stored; stored != nil && stored.Spec.ConfirmedOff != nil {
		word := stored.Spec.ConfirmedOff.DeepCopy()
		// A new Node may be the same machine, booted. That must be remembered, or deleting
		// this Node too, and its Lease with it, would bring the word back.
		o.addEvidence(v1alpha1.OffEvidence{Source: confirmOffSource, Since: &word.At, LeaseRenewTime: word.LeaseRenewTime, Void: o.replaced})
	}
}

func (o *outage) addEvidence(sign v1alpha1.OffEvidence) {
	if stored := o.decision.Stored; stored != nil {
		for _, known := range stored.Status.OffEvidence {
			if known.Source == sign.Source && known.Since.Equal(sign.Since) {
				sign.LeaseRenewTime = known.LeaseRenewTime.DeepCopy()
				sign.Void = sign.Void || known.Void
			}
		}
	}
	sign.Void = sign.Void || o.renewedSince(sign.LeaseRenewTime) || o.Lease == nil && o.renewedBeforeLeaseWent(sign)
	o.evidence = append(o.evidence, sign)
	o.off = o.off || !sign.Void
}

// renewedBeforeLeaseWent reports a renewal after a sign, of which only the manager's memory is left.
func (o *outage) renewedBeforeLeaseWent(sign v1alpha1.OffEvidence) bool {
	if final := Heartbeat(o.Seen.LastLease); final != nil && sign.LeaseRenewTime != nil && !final.Equal(sign.LeaseRenewTime) {
		return true
	}
	if final := o.Seen.LastLease; final != nil && sign.LeaseRenewTime == nil && sign.Since != nil && final.Written.After(sign.Since.Time) {
		// The sign came while there was no Lease, so it has no heartbeat to compare.
		return true
	}
	last := o.Seen.LastRenewal
	return sign.Since != nil && !last.IsZero() && o.now.Local.Sub(last) < o.now.Server.Sub(sign.Since.Time)
}

// hasVoidTaint reports an off-taint that the node has outlived. The record stays open
// while it is there, so that it is still known to be void should the node fail again.
func (o *outage) hasVoidTaint() bool {
	return slices.ContainsFunc(o.evidence, func(e v1alpha1.OffEvidence) bool { return e.Void && e.Source != confirmOffSource })
}
