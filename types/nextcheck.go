package types

import "time"

// NextCheck is how long until time alone could change a decision. 0 is never.
type NextCheck time.Duration

// Passed reports whether a wait is over, and otherwise brings the check forward to its end.
func (n *NextCheck) Passed(remaining time.Duration) bool {
	if remaining <= 0 {
		return true
	}
	if *n == 0 || remaining < time.Duration(*n) {
		*n = NextCheck(remaining)
	}
	return false
}
