package power

import (
	"time"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

// bootTime is how long a machine that has just come on is left to bring its node back. A large server needs most of it.
const bootTime = 10 * time.Minute

// withheld blocks while the machine must not be powered off.
func (f *fence) withheld() types.Verdict {
	const refusal = "unmoor does not power the machine off"
	switch v := f.MayStopMachine(f.Kind(), reason.PowerOffWithheld, refusal); {
	case v.Blocks():
		return v
	case f.Seen.RunsManager:
		return f.Unproven(reason.PowerOffWithheld,
			"%s, because the acting manager runs on it. Wait for a standby to take over, or", refusal)
	case f.state() == poweringOn || f.booting():
		return f.Unproven(reason.PowerOffWithheld,
			"%s, because it has just been started, and has %s to bring its node back. Wait, or", refusal, bootTime)
	default:
		return types.Verdict{}
	}
}

func (f *fence) booting() bool {
	report := f.Status.Device
	return report != nil && report.BootingSince != nil && !f.Clock.ServerElapsed(report.BootingSince, bootTime)
}
