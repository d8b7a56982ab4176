package power

import "github.com/unmoor-io/unmoor/types/v1alpha1"

// state is how far a power fence has come. It is worked out from the times in the record, and never stored.
// docs/contributing/architecture.md draws the sequence.
type state int

const (
	// idle: there has been no power fence, or the last is over, because the machine is on again or never went off.
	idle state = iota
	// poweringOff: the intent is on record, and the device has not reported the machine off.
	poweringOff
	// off: the device has reported it off, which is proof for as long as it keeps saying so.
	off
	// poweringOn: the proof has been given up, and the machine has not been seen on.
	poweringOn
)

// stateOf takes nil for no fence.
func stateOf(fence *v1alpha1.PowerFence) state {
	switch {
	case fence == nil || fence.OnAt != nil || fence.DroppedAt != nil:
		return idle
	case fence.OffAt == nil:
		return poweringOff
	case fence.PowerOnRequestedAt == nil:
		return off
	default:
		return poweringOn
	}
}

// current returns the last power fence and its state. The fence may be nil if that is idle.
func (f *fence) current() (*v1alpha1.PowerFence, state) {
	last := f.Status.LastPowerFence()
	return last, stateOf(last)
}

func (f *fence) state() state { return stateOf(f.Status.LastPowerFence()) }

// leftOffForGood halts a fence that is off or poweringOn. It is false after a failure, which is reported while the attempts go on.
func leftOffForGood(fence *v1alpha1.PowerFence) bool {
	return fence.LeftOff != "" && fence.LeftOff != v1alpha1.LeftOffByFailure
}
