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

import "time"

// WantedTimeout is what a device is asked for. Not every device grants it.
const WantedTimeout = 5 * time.Second

// Device is a watchdog, and the way to start its feeder.
type Device struct {
	// Path is any file that speaks Linux's watchdog API.
	Path string
	// AllowUnreliable accepts softdog, and the watchdog of a virtual machine.
	AllowUnreliable bool
	// Feeder is the command line of a program that passes its further arguments to Feed.
	Feeder []string
}
