package datastore

import (
	"sync"
	"time"
)

// serverClock follows the API server's wall clock through the Date header of its
// responses. A pod's deadline is by that clock, and the manager's own may be far off.
type serverClock struct {
	mu     sync.Mutex
	offset time.Duration
}

func (c *serverClock) at(local time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return local.Round(0).Add(c.offset)
}

// adjust moves the offset no further than a response forces it to. The header is cut to
// the second, so clocks that agree are left alone.
func (c *serverClock) adjust(sent, received, date time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset = min(max(c.offset, date.Sub(received)), date.Add(time.Second).Sub(sent))
}
