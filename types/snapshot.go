package types

import (
	"time"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Snapshot is everything that the decision about one node reads.
type Snapshot struct {
	NodeName string
	// Node and Lease are nil only if the API server said that they do not exist.
	Node  *Node
	Lease *Lease
	Seen  Observation
	// Pods are bound to the node, in the order of their namespaces and names.
	Pods []Workload
	// Elsewhere holds other pods that may wait for a volume on the node, or replace a pod of it.
	Elsewhere   []Workload
	Attachments []*Attachment
	// Fences holds the network fences that unmoor has made for the node.
	Fences       []*NetworkFence
	FenceClasses []*FenceClass
	FenceClients []FenceClient
	// Records holds the node's NodeFailovers, oldest first.
	Records []*v1alpha1.NodeFailover
}

// OpenRecord returns the record that is being worked on, or nil. Should two leaders
// ever open one each, the older is finished first.
func (s *Snapshot) OpenRecord() *v1alpha1.NodeFailover {
	for _, record := range s.Records {
		if record.Open() {
			return record
		}
	}
	return nil
}

// Workload is a pod with its references followed.
type Workload struct {
	*Pod
	Mounts []Mount
	// Unresolved says which claim could not be followed to a volume, if any.
	Unresolved string
	// Parent is the controller of the pod's ReplicaSet or Job.
	Parent *v1alpha1.Owner
	// ParentUnknown is true if that ReplicaSet or Job could not be read.
	ParentUnknown bool
}

// Observation is what the manager has seen of a node over time. Its times are on the
// manager's monotonic clock, and start again whenever its view may have been wrong.
type Observation struct {
	// SilentSince is the last renewal of the Lease, or when watching began.
	SilentSince time.Time
	// LastRenewal is the last that was seen, or zero. It never starts again.
	LastRenewal time.Time
	// LastLease is the newest version that was seen, also after it has been deleted. It may be nil.
	LastLease *Lease
	// LeaseGoneSince is when the Lease was found to be deleted, or zero.
	LeaseGoneSince time.Time
	// NotReadySince is zero while the node is Ready.
	NotReadySince time.Time
	// RenewedWhileNotReady is true if the kubelet has renewed since NotReadySince.
	RenewedWhileNotReady bool
	// OutlivedTaints holds the keys of off-taints that were present at a renewal.
	OutlivedTaints []string
	Port           PortObservation
	// DownNodes of AllNodes are down, or on their way there.
	DownNodes, AllNodes int
}

// PortObservation is an unbroken run of failed probes of a kubelet's port. It is zero
// unless the port fails now, and has answered before.
type PortObservation struct {
	FailingSince, LastFailure time.Time
	// Witnessed is true if another node has both renewed and answered since FailingSince.
	Witnessed bool
}

// Now is one instant on the two clocks that decisions use.
type Now struct {
	// Local is the manager's monotonic clock, for silences and delays.
	Local time.Time
	// Server is the API server's wall clock, for pods' deadlines and for the record.
	Server time.Time
}
