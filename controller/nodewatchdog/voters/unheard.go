package voters

import (
	"slices"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// mostUnheard limits how many silent voters are replaced for a node that few agents can reach.
const mostUnheard = 4 * most

// Unheard returns the voters that a node's agent has found silent, for its spec to remember. Without that memory they would be
// chosen again as soon as the agent stopped asking them. An agent's report changes only its own voters, so a false one harms no
// other node.
func (all Candidates) Unheard(w *v1alpha1.NodeWatchdog) []v1alpha1.PublicKey {
	heard, silent := answers(w)
	if len(silent) == 0 && len(w.Spec.UnheardVoters) == 0 {
		return nil
	}
	running := all.running()
	// An agent that has restarted, or whose node has been away, gets a new chance.
	stale := func(key v1alpha1.PublicKey) bool {
		return !slices.ContainsFunc(running, func(c Candidate) bool { return c.Key == key })
	}
	known := slices.DeleteFunc(slices.Clone(w.Spec.UnheardVoters), func(key v1alpha1.PublicKey) bool {
		return stale(key) || slices.Contains(heard, key)
	})
	// An agent that hears no voter but itself is most likely the one at fault. Its voters are replaced only
	// once, and only if enough others run to make a full set.
	deaf := !slices.ContainsFunc(heard, func(key v1alpha1.PublicKey) bool { return w.Status.Voter == nil || key != w.Status.Voter.Key })
	if deaf && (len(known) > 0 || len(running.without(silent)) < v1alpha1.FewestVoters) {
		return known
	}
	for _, key := range silent {
		if !stale(key) && !slices.Contains(known, key) && len(known) < mostUnheard {
			known = append(known, key)
		}
	}
	return known
}

// answers sorts the voters that the agent asks. The status names only their nodes, which may have a newer agent by now.
func answers(w *v1alpha1.NodeWatchdog) (heard, silent []v1alpha1.PublicKey) {
	var asked []v1alpha1.Voter
	switch status := w.Status; {
	case w.LeaseRevocation() != nil:
		// Voters grant no revoked lease, so their silence is no fault.
	case status.Lease != nil:
		asked = status.Lease.Voters
	case w.Spec.Needed && status.State == v1alpha1.WatchdogUnable && len(status.SilentVoters) > 0 && status.Serial > w.Spec.VotersSerial:
		asked = w.Spec.Voters
	}
	for _, voter := range asked {
		if slices.Contains(w.Status.SilentVoters, voter.NodeName) {
			silent = append(silent, voter.Key)
		} else {
			heard = append(heard, voter.Key)
		}
	}
	return heard, silent
}
