package quorum

import (
	"crypto/hmac"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// mostLeases bounds a voter's memory. It allows every node of the largest cluster twenty new leases within forgetAfter.
	mostLeases = 100000
	// forgetAfter is longer than any lease can take to expire.
	forgetAfter   = 20 * time.Minute
	sweepInterval = time.Minute
	// silence is how long a holder must not have been heard before its lease is listed. It asks at least once a second.
	silence = 3 * time.Second
)

// Voter grants leases, and says when a revoked one has expired. Its promises are kept only in memory, and so is its key.
type Voter struct {
	Key v1alpha1.PublicKey
	// Leaving is told to all who ask.
	Leaving bool
	// LastGrant is when it last granted any lease, or 0.
	LastGrant time.Duration

	keys   keyPair
	leases map[v1alpha1.PublicKey]*grant
	swept  time.Duration
	junk   junkLimit
}

// grant is what a voter knows of one lease.
type grant struct {
	secret secret
	// sent is the newest request's, by the holder's clock.
	sent time.Duration
	// heard is when that came, and at when the last grant was given, by the voter's clock. Each may be 0.
	heard, at time.Duration
	// overdue is true once the holder has said that it has outlived its reset.
	overdue bool
	// Whichever of these comes first stands for good, and rules the other out.
	released, revoked bool
}

// NewVoter makes a voter with a new key.
func NewVoter(random io.Reader) (*Voter, error) {
	keys, err := newKeyPair(random)
	if err != nil {
		return nil, err
	}
	return &Voter{Key: keyText(keys.public()), keys: keys, leases: map[v1alpha1.PublicKey]*grant{}}, nil
}

// Answer returns the grant for a request, or nil.
func (v *Voter) Answer(from string, packet []byte, now time.Duration) []byte {
	m, ok := decode(packet)
	if !ok || m.Grant {
		return nil
	}
	g := v.authenticate(from, m, packet, now)
	if g == nil || m.Sent <= g.sent {
		return nil
	}
	// A holder says that it is leaving once it has outlived its reset.
	g.sent, g.heard, g.overdue = m.Sent, now, g.overdue || m.Leaving
	if g.revoked {
		return nil
	}
	g.at, g.released, v.LastGrant = now, g.released || m.Release, now
	m.Grant, m.Release, m.Leaving = true, g.released, v.Leaving
	return g.secret.seal(m)
}

// authenticate returns nil unless the request comes from the lease's holder.
func (v *Voter) authenticate(from string, m message, packet []byte, now time.Duration) *grant {
	key := keyText(m.Lease)
	if g := v.leases[key]; g != nil {
		if !g.secret.sealed(packet) {
			return nil
		}
		return g
	}
	if v.junk.exceeded(from, now) {
		return nil
	}
	shared, err := v.keys.secretWith(m.Lease[:])
	if err != nil || !shared.sealed(packet) {
		v.junk.count(from)
		return nil
	}
	if now-v.swept >= sweepInterval {
		v.swept = now
		maps.DeleteFunc(v.leases, func(_ v1alpha1.PublicKey, g *grant) bool { return !g.released && !g.revoked && now-g.at > forgetAfter })
	}
	if len(v.leases) < mostLeases {
		v.leases[key] = &grant{secret: shared}
	}
	return v.leases[key]
}

// Testimony is what a voter says of the revoked leases. Each list is sorted.
type Testimony struct {
	// Expired has the leases whose last grant from this voter and whose watchdog timeout have both run out, and whose holders are silent.
	Expired []v1alpha1.PublicKey
	// Overdue has those whose holders have outlived their reset.
	Overdue []v1alpha1.PublicKey
}

// Equal reports whether both say the same.
func (t Testimony) Equal(other Testimony) bool {
	return slices.Equal(t.Expired, other.Expired) && slices.Equal(t.Overdue, other.Overdue)
}

// Testify stops granting the leases that are revoked, and says what has become of them.
// It says nothing of its own node's: as long as it can speak, that has not been reset.
func (v *Voter) Testify(ownNode string, watchdogs []*v1alpha1.NodeWatchdog, now time.Duration) (t Testimony) {
	for _, w := range watchdogs {
		g := v.grantOf(w)
		if g == nil {
			continue
		}
		lease := w.Status.Lease
		if w.Revoked() && !g.released {
			g.revoked = true
		}
		ranOut := g.at == 0 || now-g.at >= lease.ResetWithin()
		silent := g.heard == 0 || now-g.heard >= silence
		switch {
		case w.Name == ownNode:
		case g.overdue:
			t.Overdue = append(t.Overdue, lease.Key)
		case g.revoked && ranOut && silent:
			t.Expired = append(t.Expired, lease.Key)
		}
	}
	slices.Sort(t.Expired)
	slices.Sort(t.Overdue)
	return t
}

// grantOf is nil unless the lease has a revocation, names this voter, and is that node's own.
func (v *Voter) grantOf(w *v1alpha1.NodeWatchdog) *grant {
	if w.LeaseRevocation() == nil {
		return nil
	}
	lease := w.Status.Lease
	place := slices.IndexFunc(lease.Voters, func(listed v1alpha1.Voter) bool { return listed.Key == v.Key })
	if place < 0 || place >= len(lease.Seals) {
		return nil
	}
	g := v.leases[lease.Key]
	if g == nil {
		g = &grant{secret: v.keys.secretWithText(lease.Key)}
	}
	if g.secret == nil || !hmac.Equal([]byte(lease.Seals[place]), []byte(g.secret.sealTerms(w.Name, lease))) {
		return nil
	}
	v.leases[lease.Key] = g
	return g
}
