package quorum

import (
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Lease allows an agent to feed its watchdog, for as long as a majority of the voters keep granting it.
type Lease struct {
	Key   v1alpha1.PublicKey
	Terms v1alpha1.LeaseTerms
	// Overdue tells the voters that the machine has outlived its reset.
	Overdue bool

	key        [keySize]byte
	voters     []voterState
	made, sent time.Duration
}

// voterState is what the holder knows of one voter.
type voterState struct {
	// secret is nil if its key is malformed. Such a voter is one that never answers.
	secret secret
	// granted is when the newest request that it has granted was sent, or 0. The grant itself may have been long on its way.
	granted           time.Duration
	released, leaving bool
}

// NewLease makes a lease that nobody has granted yet.
func NewLease(terms v1alpha1.LeaseTerms, random io.Reader, now time.Duration) (*Lease, error) {
	keys, err := newKeyPair(random)
	if err != nil {
		return nil, err
	}
	l := &Lease{Key: keyText(keys.public()), Terms: terms, key: keys.public(), voters: make([]voterState, len(terms.Voters)), made: now}
	for i, voter := range terms.Voters {
		l.voters[i].secret = keys.secretWithText(voter.Key)
	}
	return l, nil
}

// Sealed returns the lease as that node's status is to show it.
func (l *Lease) Sealed(node string, watchdogTimeout time.Duration) *v1alpha1.WatchdogLease {
	sealed := &v1alpha1.WatchdogLease{Key: l.Key, LeaseTerms: l.Terms, WatchdogTimeout: metav1.Duration{Duration: watchdogTimeout}}
	for _, voter := range l.voters {
		sealed.Seals = append(sealed.Seals, voter.secret.sealTerms(node, sealed))
	}
	return sealed
}

func (l *Lease) timeout() time.Duration { return l.Terms.SelfFenceTimeout.Duration }

// Patience is how long a voter may be silent before it is no longer counted on. It leaves the holder most of the timeout to disarm in.
func (l *Lease) Patience() time.Duration { return l.timeout() / 3 }

// Ask returns the requests that are due.
func (l *Lease) Ask(release bool, now time.Duration) (requests []Packet) {
	interval := min(l.timeout()/10, time.Second)
	if l.Overdue {
		// The agent may be about to restart the machine, so it tells the voters more often.
		interval /= 5
	}
	if l.sent != 0 && now-l.sent < interval {
		return nil
	}
	l.sent = now
	for i, voter := range l.voters {
		if voter.secret != nil {
			request := message{Lease: l.key, Voter: uint8(i), Sent: now, Release: release, Leaving: l.Overdue}
			requests = append(requests, Packet{l.Terms.Voters[i].Address, voter.secret.seal(request)})
		}
	}
	return requests
}

// Receive takes a packet in, and reports whether it was a new grant of this lease.
func (l *Lease) Receive(packet []byte) bool {
	m, ok := decode(packet)
	if !ok || !m.Grant || m.Lease != l.key || int(m.Voter) >= len(l.voters) {
		return false
	}
	voter := &l.voters[m.Voter]
	if voter.secret == nil || m.Sent <= voter.granted || !voter.secret.sealed(packet) {
		return false
	}
	voter.granted, voter.released, voter.leaving = m.Sent, m.Release, m.Leaving
	return true
}

// Deadline is when the grants of a majority will have run out. It is 0 until a majority has granted the lease.
func (l *Lease) Deadline() time.Duration {
	granted := make([]time.Duration, len(l.voters))
	for i, voter := range l.voters {
		granted[i] = voter.granted
	}
	slices.Sort(granted)
	if since := granted[len(granted)-l.Terms.Majority()]; since > 0 {
		return since + l.timeout()
	}
	return 0
}

// Silent names the nodes whose voters have not granted the lease lately, or are leaving.
func (l *Lease) Silent(now time.Duration) (nodes []string) {
	for i, voter := range l.voters {
		if voter.granted == 0 || now-voter.granted > l.Patience() || voter.leaving {
			nodes = append(nodes, l.Terms.Voters[i].NodeName)
		}
	}
	return nodes
}

// Steady reports whether a majority can be counted on to go on granting the lease.
func (l *Lease) Steady(now time.Duration) bool {
	return len(l.voters)-len(l.Silent(now)) >= l.Terms.Majority()
}

// Young reports whether the voters may not have had the time to answer yet.
func (l *Lease) Young(now time.Duration) bool { return now-l.made < l.Patience() }

// LosingVoters reports that the majority is being lost to voters that stop, as in an uninstall, and not to a partition.
func (l *Lease) LosingVoters(now time.Duration) bool {
	return !l.Steady(now) && slices.ContainsFunc(l.voters, func(v voterState) bool { return v.leaving && now-v.granted <= l.Patience() })
}

// Released reports that a majority will never list the lease as expired, so that it can give no proof.
func (l *Lease) Released() bool {
	released := 0
	for _, voter := range l.voters {
		if voter.released {
			released++
		}
	}
	return released >= l.Terms.Majority()
}
