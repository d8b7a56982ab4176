// Package watchdog keeps a machine's hardware watchdog from firing until a deadline, and no longer.
//
// A child process, the feeder, is the only holder of the device. The kernel kills it at the
// deadline, so a feeder that stalls between reading the clock and pinging cannot ping late. The
// kernel pings once more when it closes the dead feeder's file, and that ping is the last.
//
// The close needs the dying feeder to be scheduled. If it is frozen, or stuck in the kernel, the
// close can come as late as the moment when the watchdog would have fired. So the reset follows
// the deadline by the device's time to fire, and at worst by twice that time.
package watchdog

import (
	"errors"
	"time"
)

const (
	// WantedTimeout is what a device is asked for by default. Not every device grants it.
	WantedTimeout = 5 * time.Second
	// LongestTimeout is the most that it may be asked for.
	LongestTimeout = 3 * time.Minute
)

// ErrUnstoppable is in the error about a watchdog that ran on after a magic close. This process then feeds it for as long as it lives.
var ErrUnstoppable = errors.New("still runs after a magic close")

// Hardware is what decides whether a watchdog resets its machine. What cannot be read is empty.
type Hardware struct{ Model, Firmware, Driver string }

// Device is a watchdog, and the way to start its feeder.
type Device struct {
	// Path is any file that speaks Linux's watchdog API.
	Path string
	// AllowUnreliable accepts softdog, and the watchdog of a virtual machine.
	AllowUnreliable bool
	// Timeout is what it is asked for, in whole seconds. 0 stands for WantedTimeout.
	Timeout time.Duration
	// Marker, if set, is a file that names the boot for as long as the watchdog may be running.
	Marker string
	// Feeder is the command line of a program that passes its further arguments to Feed.
	Feeder []string
}
