package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WatchdogSource is the source of the evidence that a watchdog has reset the machine.
const WatchdogSource = "Watchdog"

// WatchdogFence is one attempt to have the machine reset by its watchdog.
type WatchdogFence struct {
	// Lease is the key of the lease in the node's NodeWatchdog.
	Lease PublicKey `json:"lease"`
	// RevokedAt is when unmoor set out to revoke it.
	RevokedAt metav1.MicroTime `json:"revokedAt"`
	// ExpiredAt is when enough voters had said that it has run out, and the watchdog after it.
	// +optional
	ExpiredAt *metav1.MicroTime `json:"expiredAt,omitempty"`
	// WithdrawnAt is when unmoor set out to withdraw the revocation, before that.
	// +optional
	WithdrawnAt *metav1.MicroTime `json:"withdrawnAt,omitempty"`
	// Hardware is what a test is of.
	// +optional
	Hardware WatchdogHardware `json:"hardware,omitzero"`
}

// ResetByWatchdog reports whether evidence stands that the machine's watchdog has reset it.
func (s *NodeFailoverStatus) ResetByWatchdog() bool {
	return slices.ContainsFunc(s.OffEvidence, func(e OffEvidence) bool { return e.Source == WatchdogSource && !e.Void })
}
