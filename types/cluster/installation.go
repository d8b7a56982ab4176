package cluster

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The types in this file are read by the commands alone.

// NodeSummary is enough of a node to tell whether it is down.
type NodeSummary struct {
	Name string
	// Node and Lease are nil if there is none.
	Node  *Node
	Lease *Lease
	// Occupied is true if the Node is deleted, and a pod that has not finished is still bound to it.
	Occupied bool
	// Marked is true if the node has an open record, or one of unmoor's marks.
	Marked bool
}

// Leader is the state of the managers' Lease.
type Leader struct {
	// Identity is empty if nobody holds it.
	Identity string
	// Until is when it runs out unless renewed, by the API server's clock.
	Until time.Time
	Notices
}

// Notices are what only the leader knows, and tells the commands.
type Notices struct {
	// Problems are its own.
	Problems []types.Problem
	// ForbiddenOwners lists the resources of pods' owners that it has been refused.
	ForbiddenOwners []string
}

// Equal takes an empty list for a missing one.
func (n Notices) Equal(other Notices) bool {
	return slices.Equal(n.Problems, other.Problems) && slices.Equal(n.ForbiddenOwners, other.ForbiddenOwners)
}

// Acting reports whether a manager holds the Lease.
func (l Leader) Acting(now types.Now) bool { return l.Identity != "" && now.Server.Before(l.Until) }

// Installation is what there is of unmoor in a cluster, beside its CRDs.
type Installation struct {
	// ServerVersion is that of Kubernetes.
	ServerVersion string
	// Managers is nil if there is no such Deployment, as when the manager runs outside the cluster.
	Managers *Managers
	// Admission is true if the policy that refuses bad Settings is in force.
	Admission bool
	// OldCSIAddons is true if csi-addons is installed, in a release before OldestCSIAddons.
	OldCSIAddons bool
	// LeaderLeases holds those of the namespaces that have a pod with a Role.
	LeaderLeases []LeaderLease
	DeviceSets   []*v1alpha1.FenceDeviceSet
	// Unread says what could not be looked at.
	Unread []string
}

// Managers describes the managers' Deployment.
type Managers struct {
	Wanted, Ready int32
	// Denied lists the permissions that its service account lacks.
	Denied []string
	// Account is the name of that service account.
	Account string
}

// HiddenAnnotation is one of unmoor's annotations, on a pod's owner that the manager may not read.
type HiddenAnnotation struct {
	// Resource is the owner's, and Owner its kind and name.
	Resource, Owner string
	Vetoes          bool
}
