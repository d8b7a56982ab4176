package report

import (
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Reset is the end of a boot in which the watchdog was armed.
type Reset struct {
	// Booted is when the next boot began, by the node's clock.
	Booted time.Time `json:"booted"`
	// Confirmed is true if the watchdog says that it was the cause.
	Confirmed bool `json:"confirmed"`
}

// addReset takes nil for none.
func (o *Outage) addReset(reset *v1alpha1.WatchdogReset) {
	if reset != nil {
		o.Watchdog = &WatchdogFence{Reset: &Reset{reset.BootedAt.UTC(), reset.Confirmed}}
	}
}

func (r Reset) String() string {
	if r.Confirmed {
		return fmt.Sprintf("The watchdog reset the machine, which booted again at %s.", Timestamp(r.Booted))
	}
	return fmt.Sprintf("The machine stopped while its watchdog was last known to be armed, and booted again at %s. "+
		"That was a reset, a crash, a loss of power, or a shutdown while the API server was away.",
		Timestamp(r.Booted))
}
