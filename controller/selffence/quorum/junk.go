package quorum

import (
	"net"
	"time"
)

// How many key exchanges may fail in a second. One takes about 0.1 ms.
const (
	mostJunkPerHost = 20
	mostJunk        = 1000
)

// junkLimit bounds the work that packets of unknown leases can cause, since any pod can send them. Known leases are not subject to it.
type junkLimit struct {
	since  time.Duration
	total  int
	byHost map[string]int
}

func (j *junkLimit) exceeded(from string, now time.Duration) bool {
	if j.byHost == nil || now-j.since >= time.Second {
		*j = junkLimit{since: now, byHost: map[string]int{}}
	}
	return j.total >= mostJunk || j.byHost[hostOf(from)] >= mostJunkPerHost
}

func (j *junkLimit) count(from string) {
	j.total++
	j.byHost[hostOf(from)]++
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
