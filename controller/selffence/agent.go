// Package selffence is the part of the agent that arms its node's watchdog, and votes on the other nodes' leases.
// This file has what must go on when the API server is away, and reconcile.go what needs it.
package selffence

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/selffence/quorum"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// TickInterval is how often Tick is to be called.
	TickInterval = 100 * time.Millisecond
	// linger is how long a voter that is stopped goes on, so that the nodes which depend on it can disarm.
	linger = 4 * time.Second
	// silentVotersInterval keeps a voter that comes and goes from causing a write each time.
	silentVotersInterval = 10 * time.Second
)

// Cluster is what an Agent needs of the datastore.
type Cluster interface {
	// LiveWatchdog returns nil only if the API server says that there is none.
	LiveWatchdog(ctx context.Context, node string) (*v1alpha1.NodeWatchdog, error)
	SaveWatchdogStatus(ctx context.Context, w *v1alpha1.NodeWatchdog) (*v1alpha1.NodeWatchdog, error)
	// CachedRevocations returns the NodeWatchdogs that have a revocation.
	CachedRevocations() []*v1alpha1.NodeWatchdog
}

// ErrUnstoppable is in the error of a Device or a Feeder whose watchdog would not stop. The Device feeds it from then on.
var ErrUnstoppable = errors.New("the watchdog cannot be stopped")

// Device is the node's watchdog. To open it is to start it, which only Check, Arm and Stop do.
type Device interface {
	Hardware() v1alpha1.WatchdogHardware
	// CausedBoot reports whether it says that it ended the last boot.
	CausedBoot() bool
	// LeftRunning reports whether an agent has started it in this boot, and has not stopped it.
	LeftRunning() bool
	// Inspect says why it must not be armed, as far as that shows from outside.
	Inspect() error
	// Check runs it for a moment, and says why it must not be armed.
	Check() error
	// Stop stops what an earlier agent has left running.
	Stop() error
	// Arm starts it, and has it fed until the deadline.
	Arm(deadline time.Duration) (Feeder, error)
}

// Feeder feeds an armed watchdog. Once its deadline has passed it is dead, and can only be disarmed.
type Feeder interface {
	Timeout() time.Duration
	Extend(deadline time.Duration)
	Alive() bool
	Disarm() error
}

// Config is an Agent's surroundings.
type Config struct {
	Node, BootID string
	// Address is where the other agents reach this one.
	Address string
	Cluster Cluster
	Device  Device
	Machine Machine
	// AllowUntested arms a watchdog that has passed no test.
	AllowUntested bool
	// Send does not wait.
	Send func(quorum.Packet)
	// Uptime is the clock of the Device's deadlines.
	Uptime func() time.Duration
	// Now only dates what is reported.
	Now    func() time.Time
	Random io.Reader
	// Wake asks for a call of Reconcile.
	Wake func()
	Log  logrus.FieldLogger
}

// Agent is one run of the agent. Its methods may be called at the same time, but no two calls of Reconcile.
type Agent struct {
	Config
	started  time.Duration
	bootedAt metav1.Time
	// Only Reconcile uses these. forTest is true if the lease was made for a test.
	device  deviceState
	forTest bool
	// unservedSince is when reads began to give a 404 that does not name the object, or 0.
	unservedSince time.Duration

	// mu is never held while anything is waited for. Only Reconcile sets lease and feeder, so it reads them without.
	mu    sync.Mutex
	voter *quorum.Voter
	// lease is nil unless the watchdog is needed or armed, and feeder unless it is armed.
	lease     *quorum.Lease
	feeder    Feeder
	testimony quorum.Testimony
	// countdown is nil unless the device runs for a lease, and may not be stopped yet.
	countdown *countdown
	failure   *v1alpha1.WatchdogFailure
	// restartAt is when the machine is to be restarted, or 0.
	restartAt time.Duration
	// silent names the nodes of the lease's voters that do not answer, as of silentAt.
	silent   []string
	silentAt time.Duration
	// refused is true if the agent may no longer read its NodeWatchdog, as when watchdogs have been turned off.
	refused bool
	// stopped is when Stop was called, or 0. wound is true once a Reconcile that began after that has ended.
	stopped time.Duration
	wound   bool
}

// New makes an agent that has not touched the device.
func New(config Config) (*Agent, error) {
	voter, err := quorum.NewVoter(config.Random)
	started := config.Uptime()
	bootedAt := metav1.NewTime(config.Now().Add(-started)).Rfc3339Copy()
	return &Agent{Config: config, started: started, bootedAt: bootedAt, voter: voter, failure: config.Machine.KeptFailure()}, err
}

// Tick sends the requests that are due, and notes the revocations.
func (a *Agent) Tick() {
	revocations := a.Cluster.CachedRevocations()
	a.watchCountdown()
	a.mu.Lock()
	now := a.Uptime()
	testimony := a.voter.Testify(a.Node, revocations, now)
	wake := !testimony.Equal(a.testimony)
	a.testimony = testimony
	var requests []quorum.Packet
	if a.lease != nil {
		revoked := slices.ContainsFunc(revocations, func(w *v1alpha1.NodeWatchdog) bool {
			return w.Name == a.Node && w.Revoked() && w.Status.Lease.Key == a.lease.Key
		})
		requests = a.lease.Ask(!revoked && a.wantsRelease(now), now)
		losingLease := len(requests) > 0 && a.feeder != nil && !a.holding(now)
		wake = a.noteSilentVoters(now) || losingLease || wake
	}
	a.mu.Unlock()
	for _, request := range requests {
		a.Send(request)
	}
	if wake {
		a.Wake()
	}
}

// noteSilentVoters reports whether the list has changed.
func (a *Agent) noteSilentVoters(now time.Duration) bool {
	changedLately := len(a.silent) > 0 && now-a.silentAt < silentVotersInterval
	tooSoon := a.lease.Young(now) || changedLately
	silent := a.lease.Silent(now)
	if tooSoon || slices.Equal(silent, a.silent) {
		return false
	}
	a.silent, a.silentAt = silent, now
	return true
}

// wantsRelease reports whether to ask the voters to release the lease, so that the watchdog can be disarmed. It is never true
// for a node that merely hears no voters: they may still hear it and release the lease, which could then give no proof.
func (a *Agent) wantsRelease(now time.Duration) bool {
	feederDeadDespiteGrants := func() bool { return !a.feeder.Alive() && a.lease.Steady(now) }
	return a.feeder != nil && (a.stopped != 0 || a.refused || a.lease.LosingVoters(now) || feederDeadDespiteGrants())
}

// holding reports that the agent itself has no reason to disarm its armed watchdog.
func (a *Agent) holding(now time.Duration) bool {
	return a.stopped == 0 && a.feeder.Alive() && a.lease.Steady(now) && !a.lease.Released()
}

// Receive takes a packet in.
func (a *Agent) Receive(from string, packet []byte) {
	a.mu.Lock()
	now, wake := a.Uptime(), false
	grant := a.voter.Answer(from, packet, now)
	if lease := a.lease; lease != nil {
		steady := lease.Steady(now)
		if lease.Receive(packet) && a.feeder != nil {
			a.extend(lease.Deadline(), now)
		}
		mayArm := a.feeder == nil && !steady && lease.Steady(now)
		mayDisarm := a.feeder != nil && lease.Released()
		wake = mayArm || mayDisarm
	}
	a.mu.Unlock()
	if grant != nil {
		a.Send(quorum.Packet{Address: from, Data: grant})
	}
	if wake {
		a.Wake()
	}
}

// Stop has the agent disarm, if it may. It must be kept running until it is Done.
func (a *Agent) Stop() {
	a.mu.Lock()
	a.stopped, a.voter.Leaving = cmp.Or(a.stopped, a.Uptime()), true
	a.mu.Unlock()
	a.Wake()
}

// Done reports whether the agent can end without a reset of its own node, or of another.
func (a *Agent) Done() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.Uptime()
	unasked := a.voter.LastGrant == 0 || now-a.voter.LastGrant >= linger
	return a.wound && a.feeder == nil && a.restartAt == 0 && (unasked || now-a.stopped >= linger)
}

func (a *Agent) locked(fn func(now time.Duration)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	fn(a.Uptime())
}
