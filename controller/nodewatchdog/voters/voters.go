// Package voters chooses the agents that grant a node's lease. No choice can bring a false proof, since each lease names its own
// voters. It depends only on the cluster, so two managers agree.
package voters

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// most is the largest number of voters. With five, a lease outlasts the loss of two.
const most = 5

// Candidate is an agent that could vote.
type Candidate struct {
	v1alpha1.Voter
	// Domain is its node's value of the topology key, if any.
	Domain string

	gone, controlPlane bool
	// lot is a hash of the node's name. It gives an order unrelated to the nodes' names or ages, which often follow the racks.
	lot [sha256.Size]byte
}

// Candidates are in the order of their lots.
type Candidates []Candidate

// Among finds the agents that have ever reported in, on nodes that still exist.
func Among(watchdogs []*v1alpha1.NodeWatchdog, nodeOf func(name string) *cluster.Node, topologyKey string) (all Candidates) {
	for _, w := range watchdogs {
		node := nodeOf(w.Name)
		if node == nil || w.Status.Voter == nil {
			continue
		}
		c := Candidate{
			Voter: *w.Status.Voter, Domain: node.Labels[topologyKey], controlPlane: node.IsControlPlane(),
			lot:  sha256.Sum256([]byte(w.Name)),
			gone: !node.IsReady() || w.Status.BootID != node.BootID || w.Status.State == v1alpha1.WatchdogStopped,
		}
		c.NodeName = w.Name
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b Candidate) int { return bytes.Compare(a.lot[:], b.lot[:]) })
	return all
}

// Choose picks three or five, or none if there are fewer.
//
// The voters matter most when the control plane is lost, so its nodes come late. The domains take turns.
// An agent that is gone, or that the lease's holder has not heard, only makes up the number.
func (all Candidates) Choose(unheard []v1alpha1.PublicKey) (chosen Candidates) {
	running := all.running()
	size := v1alpha1.FewestVoters
	// Five voters of which four answer tolerate one more loss, as three do, and the silent one gets a chance to be heard again.
	if len(running) >= most && len(running.without(unheard)) >= most-1 {
		size = most
	}
	if len(all) < size {
		return nil
	}
	left, inDomain := slices.Clone(all), map[string]int{}
	for range size {
		best := slices.MinFunc(left, func(a, b Candidate) int {
			return cmp.Or(falseFirst(a.gone, b.gone), falseFirst(slices.Contains(unheard, a.Key), slices.Contains(unheard, b.Key)),
				falseFirst(a.controlPlane, b.controlPlane), cmp.Compare(inDomain[a.Domain], inDomain[b.Domain]))
		})
		inDomain[best.Domain]++
		chosen, left = append(chosen, best), slices.DeleteFunc(left, func(c Candidate) bool { return c.NodeName == best.NodeName })
	}
	return chosen
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

func (all Candidates) running() Candidates {
	return slices.DeleteFunc(slices.Clone(all), func(c Candidate) bool { return c.gone })
}

func (all Candidates) without(keys []v1alpha1.PublicKey) Candidates {
	return slices.DeleteFunc(slices.Clone(all), func(c Candidate) bool { return slices.Contains(keys, c.Key) })
}

// Voters returns them as a lease names them.
func (all Candidates) Voters() (voters []v1alpha1.Voter) {
	for _, c := range all {
		voters = append(voters, c.Voter)
	}
	slices.SortFunc(voters, func(a, b v1alpha1.Voter) int { return cmp.Compare(a.NodeName, b.NodeName) })
	return voters
}

// CanProve reports whether so many of these voters would outlive a reset of the node that the rest are no majority.
func (all Candidates) CanProve(node string) bool {
	others := slices.DeleteFunc(all.running(), func(c Candidate) bool { return c.NodeName == node })
	return 2*len(others) > len(all)
}

// Dominant returns the domain that has a majority of these voters, or "".
func (all Candidates) Dominant() string {
	inDomain := map[string]int{}
	for _, c := range all {
		if inDomain[c.Domain]++; 2*inDomain[c.Domain] > len(all) {
			return c.Domain
		}
	}
	return ""
}
