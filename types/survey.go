package types

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The types in this file are read by the commands alone.

// Pulse is enough of a node to tell whether it is down.
type Pulse struct {
	Name string
	// Node and Lease are nil if there is none.
	Node  *Node
	Lease *Lease
	// Occupied is true while a pod that has not finished is bound to the node.
	Occupied bool
	// Marked is true if the node has an open record, or one of unmoor's marks.
	Marked bool
}

// Topology says where volumes can be used.
type Topology struct {
	// Sites are in the order of their names.
	Sites []Site
	// Affinity holds, by name, the PersistentVolumes that only some nodes can use.
	Affinity map[string]*corev1.NodeSelector
}

// Site is a node as a place to run a pod.
type Site struct {
	Name   string
	Labels map[string]string
	// Usable is true if the node is Ready, is not cordoned and lacks our taint.
	Usable bool
}

// Leader is the state of the managers' Lease.
type Leader struct {
	// Identity is empty if nobody holds it.
	Identity string
	// Until is when it runs out unless renewed, by the API server's clock.
	Until time.Time
}

// Acting reports whether a manager holds the Lease.
func (l Leader) Acting(now Now) bool { return l.Identity != "" && now.Server.Before(l.Until) }

// Installation is what there is of unmoor in a cluster, beside its CRDs.
type Installation struct {
	// ServerVersion is that of Kubernetes.
	ServerVersion string
	// Managers is nil if there is no such Deployment, as when the manager runs outside the cluster.
	Managers *Managers
	// Admission is true if the policy that refuses bad Settings is in force.
	Admission bool
	// Unread says what could not be looked at.
	Unread []string
}

// Managers describes the managers' Deployment.
type Managers struct {
	Wanted, Ready int32
	// Denied lists the permissions that its service account lacks.
	Denied []string
}
