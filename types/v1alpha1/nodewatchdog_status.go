package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WatchdogState sums up a watchdog in one word.
type WatchdogState string

// The states.
const (
	// WatchdogArmed means that the machine resets unless its agent holds a lease.
	WatchdogArmed WatchdogState = "Armed"
	// WatchdogDisarmed means that the agent has found nothing that would keep it from arming.
	WatchdogDisarmed WatchdogState = "Disarmed"
	// WatchdogUnable means that it has.
	WatchdogUnable WatchdogState = "Unable"
	// WatchdogStopped means that the agent has disarmed and ended.
	WatchdogStopped WatchdogState = "Stopped"
)

// NodeWatchdogStatus is what a node's agent has done.
type NodeWatchdogStatus struct {
	// State is Armed, Disarmed, Unable or Stopped. It is empty until an agent has run on the node.
	// +optional
	State WatchdogState `json:"state,omitempty"`
	// Message says why the agent is unable to arm, or which voters of its lease do not answer.
	// +optional
	Message string `json:"message,omitempty"`
	// BootID is that of the boot in which the agent runs.
	// +optional
	BootID string `json:"bootID,omitempty"`
	// Voter is the agent's identity as a voter for other nodes.
	// +optional
	Voter *Voter `json:"voter,omitempty"`
	// Lease is set while the watchdog is armed.
	// +optional
	Lease *WatchdogLease `json:"lease,omitempty"`
	// ExpiredLeases lists the revoked leases for which this voter's last grant, and the watchdog after it, have run out.
	// +optional
	// +listType=atomic
	ExpiredLeases []PublicKey `json:"expiredLeases,omitempty"`
	// OverdueLeases lists the revoked leases whose agents this voter has heard after their reset was due.
	// +optional
	// +listType=atomic
	OverdueLeases []PublicKey `json:"overdueLeases,omitempty"`
	// SilentVoters names the nodes whose voters do not answer, while the agent is armed or tries to arm.
	// +optional
	// +listType=atomic
	SilentVoters []string `json:"silentVoters,omitempty"`
	// UntestedAllowed is true if the agent arms a watchdog that has passed no test.
	// +optional
	UntestedAllowed bool `json:"untestedAllowed,omitempty"`
	// Hardware is what a test must have covered.
	// +optional
	Hardware WatchdogHardware `json:"hardware,omitzero"`
	// Failure is set once the machine has run on after its reset was due. The watchdog is not armed again until it has passed a test.
	// +optional
	Failure *WatchdogFailure `json:"failure,omitempty"`
	// LastReset is the latest boot that ended while the watchdog was armed.
	// +optional
	LastReset *WatchdogReset `json:"lastReset,omitempty"`
	// Serial counts the agent's writes. It makes each one a change, so that an earlier write cannot land after it.
	// +optional
	Serial int64 `json:"serial,omitempty"`
}

// WatchdogLease is the agent's promise to feed the watchdog only while a majority of these voters grant it. It never changes.
type WatchdogLease struct {
	// Key identifies the lease. Each arming has a new one.
	Key PublicKey `json:"key"`
	// LeaseTerms are those that the spec had.
	LeaseTerms `json:",inline"`
	// WatchdogTimeout was read back from the device.
	WatchdogTimeout metav1.Duration `json:"watchdogTimeout"`
	// ForTest is true if it was armed only to be tested. Such a lease gives no proof.
	// +optional
	ForTest bool `json:"forTest,omitempty"`
	// Seals show each voter, in order, that the key's owner is this node and has these timeouts.
	// A copy in another node's status is ignored.
	// +optional
	// +listType=atomic
	Seals []string `json:"seals,omitempty"`
}

// WatchdogHardware is what decides whether a watchdog really resets its machine.
type WatchdogHardware struct {
	// Model is the machine's maker and product.
	// +optional
	Model string `json:"model,omitempty"`
	// Firmware is the version of its BIOS or UEFI.
	// +optional
	Firmware string `json:"firmware,omitempty"`
	// Driver is the identity that the watchdog's driver gives.
	// +optional
	Driver string `json:"driver,omitempty"`
}

// WatchdogFailure is a reset that did not come.
type WatchdogFailure struct {
	// Lease is the key of the lease that had run out.
	Lease PublicKey `json:"lease"`
	// At is when the agent noticed, by the node's clock.
	At metav1.Time `json:"at"`
}

// WatchdogReset is the end of a boot in which the watchdog was armed.
type WatchdogReset struct {
	// Lease is the key of the lease that was armed.
	Lease PublicKey `json:"lease"`
	// BootID is that of the boot that ended.
	BootID string `json:"bootID"`
	// BootedAt is when the next boot began, by the node's clock.
	BootedAt metav1.Time `json:"bootedAt"`
	// Confirmed is true if the device says that it caused the reset. Many cannot tell that from a crash or a loss of power.
	// +optional
	Confirmed bool `json:"confirmed,omitempty"`
}

// lastPing is how long after its deadline the kernel may take to end the feeder. That closes the device, which pings it once more.
const lastPing = time.Second

// FiresWithin is how long after the feeder's deadline the reset is due. A watchdog fires within twice its timeout.
func (l *WatchdogLease) FiresWithin() time.Duration { return lastPing + 2*l.WatchdogTimeout.Duration }

// ResetWithin is how long after a voter's last grant the machine has reset, if no majority grants the lease without it.
// Two clocks' rates differ by less than a tenth.
func (l *WatchdogLease) ResetWithin() time.Duration {
	wait := l.SelfFenceTimeout.Duration + l.FiresWithin()
	return wait + wait/10
}
