package cli

import (
	"os"
	"runtime/debug"
)

// daemonGCPercent trades processor time for memory. Nearly all of a manager's heap is caches that last, and
// Go's default would let the process grow to twice their size. A command that someone waits for keeps the default.
const daemonGCPercent = 20

// collectEagerly applies daemonGCPercent unless GOGC is set, and returns a function that undoes it.
func collectEagerly() (undo func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(daemonGCPercent)
	return func() { debug.SetGCPercent(before) }
}
