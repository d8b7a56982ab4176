package power

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file says when to ask a node's device, and what its answer proves.

const (
	// Source is that of a device's evidence.
	Source = "FenceDevice"

	// An answer is fresh for this long, and for as long again as it took to come. A slow device
	// cannot be asked more often.
	freshFor = 5 * time.Second

	quickPoll = 500 * time.Millisecond
	slowPoll  = 3 * time.Second
	// quickFor is how long after a node went down its device is asked quickly, even if no pod is moving.
	quickFor = 2 * time.Minute
	// deletedFor is how long the device of a deleted Node with no record is asked. Kubernetes has freed its volumes by then.
	deletedFor = 10 * time.Minute
)

// PollInterval is how often the node's device is to be asked, or 0 if its routine check will do.
func PollInterval(s *cluster.Snapshot, now types.Now) time.Duration {
	if len(s.Devices) == 0 {
		return 0
	}
	record := s.OpenRecord()
	switch {
	case record == nil && s.Node == nil && holdsVolumes(s) && now.Local.Sub(s.Seen.NotReadySince) < deletedFor:
		return slowPoll
	case record == nil && s.Node == nil:
		return 0
	case record == nil && !seemsDown(s):
		return 0
	case record == nil && s.Node.IsReady():
		return quickPoll
	case record == nil && now.Server.Sub(s.Node.ReadyChanged) < quickFor:
		return slowPoll
	case record == nil:
		return 0
	}
	atWork := record.PendingRequest() != nil || record.Status.Phase == v1alpha1.PhaseMoving
	recent := record.Status.DownAt == nil || now.Server.Sub(record.Status.DownAt.Time) < quickFor
	if justWentDown := seemsDown(s) && recent; atWork || justWentDown {
		return quickPoll
	}
	return slowPoll
}

// holdsVolumes is false of a node that was drained before it was deleted, as an autoscaler does.
func holdsVolumes(s *cluster.Snapshot) bool {
	return len(s.Attachments) > 0 || slices.ContainsFunc(s.Pods, func(pod cluster.Workload) bool { return len(pod.Mounts) > 0 })
}

// seemsDown reports whether anything other than its device suggests that the node is not running.
func seemsDown(s *cluster.Snapshot) bool {
	record := s.OpenRecord()
	lost := record != nil && record.Status.NodeLost()
	return lost || !s.Node.IsReady() || !s.Seen.Port.FailingSince.IsZero()
}

// offOnRequest stands in for seemsDown after `unmoor fence`, when Kubernetes has yet to notice.
func offOnRequest(s *cluster.Snapshot) bool {
	record := s.OpenRecord()
	return record != nil && record.Spec.Request != nil && record.Status.PoweredOff()
}

// deviceOf returns nil unless the node has exactly one device.
func deviceOf(s *cluster.Snapshot) *v1alpha1.FenceDevice {
	if len(s.Devices) != 1 || mayBeAboutAnotherNode(s) {
		return nil
	}
	return s.Devices[0]
}

// mayBeAboutAnotherNode is true if the Node is deleted, and has been back since its record began. A device speaks of the
// last Node that had the name, and nothing is left to show that this was the record's.
func mayBeAboutAnotherNode(s *cluster.Snapshot) bool {
	record := s.OpenRecord()
	return s.Node == nil && record != nil && (record.Status.ReturnedAt != nil || len(record.Status.EarlierOutages) > 0)
}

// freshReading returns the device's last answer, if that is about its present spec and is not too old to act on.
func freshReading(s *cluster.Snapshot, clock *types.Clock) (_ cluster.DeviceReading, fresh bool) {
	device, r := deviceOf(s), s.Seen.Device
	return r, device != nil && r.Device == cluster.VersionOf(device) && !clock.LocalElapsed(r.Answered, freshFor+r.Answered.Sub(r.Asked))
}

// Report implements fencing.Method. The evidence is never carried over from the record, so it ends as soon
// as the device says anything else, or nothing.
func Report(s *cluster.Snapshot, clock *types.Clock) *v1alpha1.OffEvidence {
	r, fresh := freshReading(s, clock)
	saysOff := fresh && r.Power == v1alpha1.PowerStateOff && r.Asked.After(s.Seen.LastRenewal)
	if !saysOff || deviceOf(s).SwitchesAnother() {
		return nil
	}
	if expected := seemsDown(s) || offOnRequest(s); !expected {
		return nil
	}
	evidence := &v1alpha1.OffEvidence{Source: Source, LeaseRenewTime: s.Lease.Heartbeat()}
	if record := s.OpenRecord(); record != nil {
		if stateOf(record.Status.LastPowerFence()) == poweringOn {
			// Our own command to power on may take effect at any moment.
			return nil
		}
		if report := record.Status.Device; report != nil && report.Power == v1alpha1.PowerStateOff {
			evidence.Since = new(report.Since)
		}
	}
	clock.Stamp(&evidence.Since)
	return evidence
}

// longSilence is less than any device takes to start after it has lost power.
const longSilence = 30 * time.Second

// trackReport notes what the device says, and when the machine may have begun to boot.
func (f *fence) trackReport(r cluster.DeviceReading) {
	report := f.Status.Device
	if report == nil || report.Name != r.Device.Name {
		report = &v1alpha1.DeviceReport{Name: r.Device.Name}
		f.Status.Device = report
	}
	longUnknown := report.Power == v1alpha1.PowerStateUnknown && f.Clock.ServerElapsed(&report.Since, longSilence)
	if longUnknown || r.Power == v1alpha1.PowerStateOff {
		report.MayHaveStopped = true
	}
	if report.Power != r.Power {
		report.Power, report.Since = r.Power, f.Clock.MicroTime()
	}
	startsNow := r.Power == v1alpha1.PowerStatePoweringOn && report.BootingSince == nil
	if running(r.Power) && (report.MayHaveStopped || startsNow) {
		report.MayHaveStopped, report.BootingSince = false, new(f.Clock.MicroTime())
	}
}

// outdated reports that another leader has stored a different answer, which came later.
func (f *fence) outdated(r cluster.DeviceReading) bool {
	report := f.Status.Device
	return report != nil && report.Power != r.Power && f.Clock.OnServer(r.Asked).Before(report.Since.Time)
}

// trackBoot forgets that the machine may be booting, once its node has been heard.
func (f *fence) trackBoot() {
	report := f.Status.Device
	if report == nil || !f.heardSince(report.Since) || f.Status.NodeLost() {
		return
	}
	if f.Health.PostedStatus() || running(report.Power) {
		report.MayHaveStopped, report.BootingSince = false, nil
	}
}

// heardSince reports whether the node has renewed its Lease since t. That tells a node that is up from one
// that came back just before our command took effect.
func (f *fence) heardSince(t metav1.MicroTime) bool {
	renewed := f.Seen.LastRenewal
	return !renewed.IsZero() && !f.Clock.OnServer(renewed).Before(t.Time)
}

func running(state v1alpha1.PowerState) bool {
	return state == v1alpha1.PowerStateOn || state == v1alpha1.PowerStatePoweringOn
}
