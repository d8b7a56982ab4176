package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NodeWatchdog is where the manager and one node's agent agree on that node's watchdog. It has the node's name. The
// manager creates it and writes its spec, and the agent writes its status. Neither is for an administrator to edit.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=unmoor
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:selectablefield:JSONPath=`.spec.revocation.lease`
// +kubebuilder:printcolumn:name="Needed",type=boolean,JSONPath=`.spec.needed`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name="Voter-1",type=string,priority=1,JSONPath=`.status.lease.voters[0].nodeName`
// +kubebuilder:printcolumn:name="Voter-2",type=string,priority=1,JSONPath=`.status.lease.voters[1].nodeName`
// +kubebuilder:printcolumn:name="Voter-3",type=string,priority=1,JSONPath=`.status.lease.voters[2].nodeName`
// +kubebuilder:printcolumn:name="Voter-4",type=string,priority=1,JSONPath=`.status.lease.voters[3].nodeName`
// +kubebuilder:printcolumn:name="Voter-5",type=string,priority=1,JSONPath=`.status.lease.voters[4].nodeName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodeWatchdog struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the manager asks of the agent.
	Spec NodeWatchdogSpec `json:"spec"`
	// Status is what the agent has done.
	// +optional
	Status NodeWatchdogStatus `json:"status,omitzero"`
}

// NodeWatchdogSpec is what the manager asks of a node's agent.
type NodeWatchdogSpec struct {
	// Needed is true while the watchdog is to be armed.
	Needed bool `json:"needed"`
	// LeaseTerms are those of the lease that the agent is to hold.
	LeaseTerms `json:",inline"`
	// Revocation is set once the manager has set out to fence the node.
	// +optional
	Revocation *Revocation `json:"revocation,omitempty"`
	// Testing is true while the watchdog is to be armed for a test, even if it is untested or has failed.
	// +optional
	Testing bool `json:"testing,omitempty"`
	// Test is the result of this node's last test.
	// +optional
	Test *WatchdogTest `json:"test,omitempty"`
	// HardwareTest is the latest test of a machine like this one. Each has a copy, so it outlasts the node that was tested.
	// The watchdog is armed only once that has succeeded.
	// +optional
	HardwareTest *HardwareTest `json:"hardwareTest,omitempty"`
	// Unprovable is true while too few voters run on other nodes to prove a reset of this one.
	// +optional
	Unprovable bool `json:"unprovable,omitempty"`
	// Withheld is true if a pod needs the watchdog, and Needed is false because it is Unprovable or its HardwareTest has failed.
	// +optional
	Withheld bool `json:"withheld,omitempty"`
	// TopologyKey is the label of the nodes over whose values the voters are spread.
	// +optional
	TopologyKey string `json:"topologyKey,omitempty"`
	// UnheardVoters are those that the agent has reported as silent. They are its last choice until they answer or restart.
	// +optional
	// +listType=atomic
	UnheardVoters []PublicKey `json:"unheardVoters,omitempty"`
	// VotersSerial is the status's serial when Voters last changed. Only a later status can speak of them.
	// +optional
	VotersSerial int64 `json:"votersSerial,omitempty"`
	// RecordedReset is the lease of the last reset that is known to be in a NodeFailover.
	// +optional
	RecordedReset PublicKey `json:"recordedReset,omitempty"`
}

// HasPassed reports whether a watchdog has reset such a machine in its latest test.
func (s *NodeWatchdogSpec) HasPassed(hardware WatchdogHardware) bool {
	return s.HardwareTest != nil && s.HardwareTest.Hardware == hardware && s.HardwareTest.Succeeded
}

// Standing returns the failure, which may be nil, unless the node's test has superseded it.
func (s *NodeWatchdogSpec) Standing(failure *WatchdogFailure) *WatchdogFailure {
	if failure != nil && s.Test != nil && s.Test.Succeeded && s.Test.Supersedes == failure.Lease {
		return nil
	}
	return failure
}

// OutlivedReset reports whether this very machine has outlived a reset that was due, and has passed no test since.
func (w *NodeWatchdog) OutlivedReset() bool { return w.Spec.Standing(w.Status.Failure) != nil }

// Tested reports whether the watchdog has passed a test on the hardware that the agent reports, and not failed since. It is false for nil.
func (w *NodeWatchdog) Tested() bool {
	return w != nil && w.Spec.HasPassed(w.Status.Hardware) && !w.OutlivedReset()
}

// HardwareTest sums up a WatchdogTest for the machines that are like the tested one.
type HardwareTest struct {
	// NodeName is the node that was tested.
	NodeName string `json:"nodeName"`
	// Hardware is what was tested.
	Hardware WatchdogHardware `json:"hardware"`
	// FinishedAt is when the result was known.
	FinishedAt metav1.MicroTime `json:"finishedAt"`
	// Succeeded is true if the watchdog reset the machine.
	Succeeded bool `json:"succeeded"`
}

// WatchdogTest is the result of a test of a watchdog.
type WatchdogTest struct {
	FenceResult `json:",inline"`
	// Hardware is what was tested.
	Hardware WatchdogHardware `json:"hardware"`
	// Supersedes is the lease of the failure that the status had when the test succeeded. That failure no longer counts.
	// +optional
	Supersedes PublicKey `json:"supersedes,omitempty"`
}

// LeaseTerms say who grants a lease, and for how long.
type LeaseTerms struct {
	// Voters are the agents of which a majority must grant the lease.
	// +optional
	// +listType=atomic
	Voters []Voter `json:"voters,omitempty"`
	// SelfFenceTimeout is how long a grant lasts.
	// +optional
	SelfFenceTimeout metav1.Duration `json:"selfFenceTimeout,omitzero"`
}

// FewestVoters is the smallest number of which a majority survives the loss of one.
const FewestVoters = 3

// Majority is how many of the voters must grant the lease.
func (t LeaseTerms) Majority() int { return len(t.Voters)/2 + 1 }

// PublicKey is an X25519 public key, in base64. Its private half exists only in the memory of one agent.
type PublicKey string

// Voter is one run of an agent. One that restarts has forgotten its promises, so it has a new key and is another voter.
type Voter struct {
	// NodeName is where it runs.
	NodeName string `json:"nodeName"`
	// Address is the IP address and UDP port at which it listens.
	Address string `json:"address"`
	// Key identifies it.
	Key PublicKey `json:"key"`
}

// Revocation tells the voters to grant a lease no more, and its agent that it may not disarm.
type Revocation struct {
	// Lease is the lease's key.
	Lease PublicKey `json:"lease"`
	// Heartbeat is the last renewal of the kubelet's Lease before the revocation.
	// +optional
	Heartbeat *metav1.MicroTime `json:"heartbeat,omitempty"`
	// Withdrawn is true once the agent may disarm again, if it is not too late.
	// +optional
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// Revoked reports whether the lease in the status is revoked. It is false for nil.
func (w *NodeWatchdog) Revoked() bool {
	r := w.LeaseRevocation()
	return r != nil && !r.Withdrawn
}

// LeaseRevocation returns the revocation, withdrawn or not, if it is about the lease in the status. It is nil for nil.
func (w *NodeWatchdog) LeaseRevocation() *Revocation {
	if w == nil || w.Spec.Revocation == nil || w.Status.Lease == nil || w.Spec.Revocation.Lease != w.Status.Lease.Key {
		return nil
	}
	return w.Spec.Revocation
}

// NodeWatchdogList is a list of NodeWatchdogs.
//
// +kubebuilder:object:root=true
type NodeWatchdogList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeWatchdog `json:"items"`
}
