package fencing

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// This file keeps a stop from taking the control plane, without which the machine could not even be powered on again.

// controlPlane counts the cluster's servers as they would be without one node.
type controlPlane struct {
	// isServer and isMember say whether that node runs an API server, and whether it may run etcd.
	isServer, isMember bool
	healthyServers     int
	// members counts the members of etcd. healthyMembers are not known to be broken, and seenHealthy have an etcd pod that is Ready.
	members, healthyMembers, seenHealthy int
}

func controlPlaneWithout(s *cluster.Snapshot) (c controlPlane) {
	var servers []*cluster.Node
	for _, nodes := range [][]*cluster.Node{s.OtherNodes, {s.Node}} {
		for _, node := range nodes {
			if node != nil && node.IsServer() {
				servers = append(servers, node)
			}
		}
	}
	// A k3s cluster in which no node has the label keeps its data elsewhere. Otherwise any server may be a member.
	labelled := slices.ContainsFunc(servers, func(n *cluster.Node) bool { return n.IsLabelledEtcd() || n.LabelsEtcd })
	around := cmp.Or[cluster.Surroundings](s.Around, cluster.NoSurroundings{})
	for _, node := range servers {
		member := node.IsLabelledEtcd() || !labelled
		if member {
			c.members++
		}
		if node == s.Node {
			c.isServer, c.isMember = node.IsControlPlane(), member
			continue
		}
		if !node.IsReady() || slices.Contains(s.Seen.Suspects, node.Name) {
			continue
		}
		if node.IsControlPlane() {
			c.healthyServers++
		}
		switch etcd := etcdPod(around.PodsOn(node.Name)); {
		case member && etcd == nil:
			c.healthyMembers++
		case member && etcd.Ready:
			c.healthyMembers++
			c.seenHealthy++
		}
	}
	return c
}

// etcdPod finds the static pod of kubeadm and RKE2. Other installers run etcd where the API does not show it.
func etcdPod(pods []*cluster.Pod) *cluster.Pod {
	for _, pod := range pods {
		if pod.Mirror && pod.Namespace == metav1.NamespaceSystem && pod.Labels.Get("component") == "etcd" {
			return pod
		}
	}
	return nil
}

// ControlPlaneRisk says why the control plane might not outlast a stop of the node's machine, or is empty.
func ControlPlaneRisk(s *cluster.Snapshot) string { return controlPlaneWithout(s).risk() }

// QuorumUnseen reports that the node may run etcd, and that the API does not show the other members to have a quorum without it.
func QuorumUnseen(s *cluster.Snapshot) bool { return controlPlaneWithout(s).quorumUnseen() }

func (c controlPlane) quorumUnseen() bool { return c.isMember && 2*c.seenHealthy <= c.members }

func (c controlPlane) risk() string {
	switch {
	case c.members > 0 && 2*c.healthyMembers <= c.members:
		return fmt.Sprintf("only %d of the %d nodes that may run etcd are healthy without it", c.healthyMembers, c.members)
	case c.isServer && c.healthyServers == 0:
		return "no other control-plane node is healthy"
	default:
		return ""
	}
}

// quorumAtRisk says why stopping the machine could break the control plane, or is empty. If the machine may still be running,
// the other members must be seen to have a quorum, since a Ready node's etcd can be dead. If it is silent, that is not
// checked: the API server has just accepted our write without it.
func (o *Outage) quorumAtRisk() string {
	c := controlPlaneWithout(&o.Snapshot)
	if risk := c.risk(); risk != "" {
		return risk
	}
	if o.mayBeRunning() && c.quorumUnseen() {
		return "its etcd may still be running, and nothing shows that the other members have a quorum without it"
	}
	return ""
}
