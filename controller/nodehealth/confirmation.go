package nodehealth

import (
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// confirmationEvidence returns what an administrator's confirmation shows.
func (j offJudge) confirmationEvidence() (e v1alpha1.OffEvidence, found bool) {
	if j.record == nil || j.record.Spec.ConfirmedOff == nil {
		return e, false
	}
	confirmed := j.record.Spec.ConfirmedOff.DeepCopy()
	e, stored := j.storedEvidence(ConfirmOffSource)
	if stored = stored && e.Since.Equal(&confirmed.At); !stored {
		e = v1alpha1.OffEvidence{Source: ConfirmOffSource, Since: &confirmed.At, LeaseRenewTime: confirmed.LeaseRenewTime}
	}
	if !confirmed.UnlessReportedOn || j.Node == nil || len(j.Devices) != 1 || j.Devices[0].SwitchesAnother() {
		return e, true
	}
	if reading := j.Seen.Device; reading.Device == cluster.VersionOf(j.Devices[0]) {
		// The command confirmed only after the device had stopped reporting the machine on. So a reading that says
		// it has power voids the confirmation, however old the reading is.
		e.Void = e.Void || reading.Power.HasPower()
		return e, true
	}
	// This manager has no reading yet, and the device's status that the command checked may be stale. So a new confirmation does
	// not count until the device's first answer, which wakes the node again.
	return e, stored
}
