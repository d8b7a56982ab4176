package quorum_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/selffence/quorum"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	holder  = "192.0.2.1:9442"
	timeout = 15 * time.Second
	start   = time.Hour
	// resetWithin is a tenth more than the timeout, a second, and twice the watchdog's 5 s.
	resetWithin = 28600 * time.Millisecond
)

func newVoter(t *testing.T) *quorum.Voter {
	t.Helper()
	voter, err := quorum.NewVoter(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return voter
}

func newLease(t *testing.T, size int) (*quorum.Lease, []*quorum.Voter) {
	t.Helper()
	terms := v1alpha1.LeaseTerms{SelfFenceTimeout: metav1.Duration{Duration: timeout}}
	voters := make([]*quorum.Voter, size)
	for i := range voters {
		voters[i] = newVoter(t)
		terms.Voters = append(terms.Voters, v1alpha1.Voter{NodeName: fmt.Sprint("node-", i), Key: voters[i].Key})
	}
	lease, err := quorum.NewLease(terms, rand.Reader, start)
	if err != nil {
		t.Fatal(err)
	}
	return lease, voters
}

// ask has the first voters answer one round.
func ask(lease *quorum.Lease, voters []*quorum.Voter, release bool, now time.Duration) {
	requests := lease.Ask(release, now)
	for i, voter := range voters {
		lease.Receive(voter.Answer(holder, requests[i].Data, now))
	}
}

func revoked(lease *quorum.Lease, withdrawn bool) []*v1alpha1.NodeWatchdog {
	return []*v1alpha1.NodeWatchdog{{
		ObjectMeta: metav1.ObjectMeta{Name: "holder"},
		Spec:       v1alpha1.NodeWatchdogSpec{Revocation: &v1alpha1.Revocation{Lease: lease.Key, Withdrawn: withdrawn}},
		Status:     v1alpha1.NodeWatchdogStatus{Lease: lease.Sealed("holder", 5*time.Second)},
	}}
}

func TestOnlyAMajorityMovesTheDeadline(t *testing.T) {
	for size, majority := range map[int]int{3: 2, 5: 3} {
		lease, voters := newLease(t, size)
		ask(lease, voters[:majority-1], false, start)
		if lease.Deadline() != 0 || lease.Steady(start) {
			t.Errorf("%d of %d voters gave the deadline %s", majority-1, size, lease.Deadline())
		}
		ask(lease, voters[:majority], false, start+time.Second)
		ask(lease, voters[:majority-1], false, start+time.Minute)
		if want := start + time.Second + timeout; lease.Deadline() != want {
			t.Errorf("with %d voters the deadline is %s, want %s", size, lease.Deadline(), want)
		}
	}
}

func TestAGrantCountsFromWhenItWasAskedFor(t *testing.T) {
	lease, voters := newLease(t, 3)
	for i, request := range lease.Ask(false, start) {
		lease.Receive(voters[i].Answer(holder, request.Data, start+time.Minute))
	}
	if lease.Deadline() != start+timeout {
		t.Errorf("the deadline is %s after the request", lease.Deadline()-start)
	}
}

func TestNoPacketCanBeForgedOrReplayed(t *testing.T) {
	lease, voters := newLease(t, 3)
	request := lease.Ask(false, start)[0].Data
	changed := func(packet []byte) (all [][]byte) {
		for i := range packet {
			flipped := slices.Clone(packet)
			flipped[i] ^= 1
			all = append(all, flipped, packet[:i])
		}
		return append(all, append(slices.Clone(packet), 0))
	}
	for i, packet := range changed(request) {
		if voters[0].Answer(fmt.Sprint("host-", i), packet, start) != nil {
			t.Fatalf("the changed request %x was granted", packet)
		}
	}
	if voters[1].Answer(holder, request, start) != nil || newVoter(t).Answer(holder, request, start) != nil {
		t.Error("another voter, or one that has restarted, granted the request")
	}
	grant := voters[0].Answer(holder, request, start)
	if voters[0].Answer(holder, request, start) != nil || voters[0].Answer(holder, grant, start) != nil {
		t.Error("a replayed packet was granted")
	}
	for _, packet := range append(changed(grant), request) {
		if lease.Receive(packet) {
			t.Fatalf("%x was taken for a grant", packet)
		}
	}
	if !lease.Receive(grant) || lease.Receive(grant) {
		t.Error("the grant did not count exactly once")
	}
}

func TestARevokedLeaseExpiresOnlyOnceTheMachineMustHaveReset(t *testing.T) {
	lease, voters := newLease(t, 3)
	ask(lease, voters, false, start)
	voter := voters[0]
	if got := voter.Testify("voter", revoked(lease, false), start+resetWithin-1).Expired; len(got) > 0 {
		t.Error("it expired early")
	}
	if voter.Answer(holder, lease.Ask(true, start+timeout)[0].Data, start+timeout) != nil {
		t.Error("it was granted or released after the revocation")
	}
	// The machine resets all the same, if the withdrawal comes too late.
	if got := voter.Testify("voter", revoked(lease, true), start+resetWithin).Expired; !slices.Equal(got, []v1alpha1.PublicKey{lease.Key}) {
		t.Errorf("the expired leases are %v", got)
	}
	unpromised := voters[1].Testify("voter", revoked(lease, true), 2*start)
	restarted := newVoter(t).Testify("voter", revoked(lease, false), 2*start)
	if len(unpromised.Expired)+len(restarted.Expired) > 0 {
		t.Error("a voter that made no promise, or one that has restarted, lists the lease")
	}
}

func TestAReleasedLeaseNeverExpires(t *testing.T) {
	lease, voters := newLease(t, 3)
	if ask(lease, voters[:1], true, start); lease.Released() {
		t.Error("one voter of three released the lease")
	}
	if ask(lease, voters[:2], true, start+time.Second); !lease.Released() {
		t.Error("two did not")
	}
	if got := voters[0].Testify("voter", revoked(lease, false), 2*start).Expired; len(got) > 0 {
		t.Error("a voter lists a lease that it has released")
	}
}

func TestAVoterThatLeavesIsNotCountedOn(t *testing.T) {
	lease, voters := newLease(t, 3)
	voters[0].Leaving = true
	if ask(lease, voters, false, start); !lease.Steady(start) || lease.LosingVoters(start) {
		t.Error("the other two are not enough")
	}
	later := start + timeout
	if ask(lease, voters[:2], false, later); lease.Steady(later) || !lease.LosingVoters(later) {
		t.Error("one is enough, with the third silent")
	}
	if lease.LosingVoters(later + timeout) {
		t.Error("a partition long after is taken for voters that leave")
	}
}

func TestALeaseIsNotListedWhileItsHolderIsHeard(t *testing.T) {
	lease, voters := newLease(t, 3)
	ask(lease, voters, false, start)
	voters[0].Testify("voter", revoked(lease, false), start)
	ask(lease, voters, false, start+resetWithin)
	for after, want := range map[time.Duration]int{time.Second: 0, 3 * time.Second: 1} {
		if got := voters[0].Testify("voter", revoked(lease, false), start+resetWithin+after).Expired; len(got) != want {
			t.Errorf("%s after the last request it lists %v", after, got)
		}
	}
}

func TestOnlyTheHoldersOwnLeaseCanBeRevoked(t *testing.T) {
	for name, forge := range map[string]func(*v1alpha1.NodeWatchdog){
		"another node":       func(w *v1alpha1.NodeWatchdog) { w.Name = "thief" },
		"no timeout":         func(w *v1alpha1.NodeWatchdog) { w.Status.Lease.SelfFenceTimeout.Duration = 0 },
		"no device timeout":  func(w *v1alpha1.NodeWatchdog) { w.Status.Lease.WatchdogTimeout.Duration = 0 },
		"no seals":           func(w *v1alpha1.NodeWatchdog) { w.Status.Lease.Seals = nil },
		"a key that is junk": func(w *v1alpha1.NodeWatchdog) { w.Status.Lease.Key, w.Spec.Revocation.Lease = "?", "?" },
	} {
		lease, voters := newLease(t, 3)
		forged := revoked(lease, false)
		forge(forged[0])
		listed := voters[0].Testify("voter", forged, start).Expired
		if len(listed) > 0 || voters[0].Answer(holder, lease.Ask(false, start)[0].Data, start) == nil {
			t.Errorf("with %s, the lease is listed or no longer granted", name)
		}
	}
}

func TestAFloodCostsLittleAndStopsNoGrant(t *testing.T) {
	lease, voters := newLease(t, 3)
	voter, junk := voters[0], make([]byte, quorum.PacketSize)
	junk[0] = 9
	// A key exchange allocates, so this counts the work with no clock.
	cost := func(from string) float64 { return testing.AllocsPerRun(1, func() { voter.Answer(from, junk, start) }) }
	exchange := cost("198.51.100.1:1")
	for port := range 100 {
		voter.Answer(fmt.Sprint("198.51.100.1:", port), junk, start)
	}
	if cost("198.51.100.1:1") > exchange/2 {
		t.Error("one host's packets still cost a key exchange each")
	}
	if voter.Answer(holder, lease.Ask(false, start)[0].Data, start) == nil {
		t.Error("one host's flood keeps a new lease from being granted")
	}
	for host := range 2000 {
		voter.Answer(fmt.Sprintf("host-%d:1", host), junk, start)
	}
	if cost("198.51.100.2:1") > exchange/2 {
		t.Error("packets from ever new addresses still cost a key exchange each")
	}
	if voter.Answer(holder, lease.Ask(false, start+time.Second)[0].Data, start) == nil {
		t.Error("a flood from many keeps a known lease from being granted")
	}
}
