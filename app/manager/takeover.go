package manager

import (
	"bytes"
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// missedRenewal is how long the leader may go without renewing before a standby polls the Lease, once every closeWatch.
	missedRenewal = 2 * retryPeriod
	closeWatch    = 250 * time.Millisecond
	// abandonedAfter is the silence after which a leader on a dead node loses the Lease. That is five renewals, and
	// as long as a live read justifies a write.
	abandonedAfter = 5 * time.Second
)

// takeoverLock shows client-go's elector the Lease as given up the moment that it has run out, or its holder's node
// is down. A shorter Lease would do as much, but a slow API server would then make the lead flap. That cannot make
// a node count as down early, which takes a silent kubelet port and a heartbeat from another node.
//
// Taking the Lease is still a write to the version that was read, so it fails if the holder has renewed meanwhile.
type takeoverLock struct {
	resourcelock.Interface
	// holderIsDown takes the holder's identity.
	holderIsDown func(string) bool

	// seen is the record as it was last read, and since is when it was first read so.
	seen  []byte
	since time.Time
	// holder is whom that record names.
	holder string
}

// Update refuses to give up a Lease that another has taken, which the elector would do for a deposed leader.
func (l *takeoverLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if record.HolderIdentity == "" && l.holder != l.Identity() {
		return errors.New("another manager has taken the Lease")
	}
	return l.Interface.Update(ctx, record)
}

// Get waits while the holder is silent, since the elector would ask again only up to 2.2 s later.
func (l *takeoverLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	for {
		asked := time.Now()
		record, raw, err := l.Interface.Get(ctx)
		if err != nil {
			return nil, nil, err
		}
		if l.holder = record.HolderIdentity; !bytes.Equal(raw, l.seen) {
			l.seen, l.since = raw, time.Now()
		}
		silence := asked.Sub(l.since)
		expired := silence >= time.Duration(record.LeaseDurationSeconds)*time.Second
		switch {
		case silence < missedRenewal || record.HolderIdentity == "" || record.HolderIdentity == l.Identity():
			return record, raw, nil
		case expired, silence >= abandonedAfter && l.holderIsDown(record.HolderIdentity):
			record.HolderIdentity = ""
			return record, raw, nil
		}
		select {
		case <-time.After(closeWatch):
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}
