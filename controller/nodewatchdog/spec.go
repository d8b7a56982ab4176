package nodewatchdog

import (
	"cmp"
	"slices"

	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/controller/nodewatchdog/voters"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// fleet is what is worked out from all the nodes together.
type fleet struct {
	topologyKey string
	candidates  voters.Candidates
	// usual are the voters of a node that has found none silent.
	usual voters.Candidates
	tests tests
}

func fleetOf(watchdogs []*v1alpha1.NodeWatchdog, nodeOf func(name string) *cluster.Node, topologyKey string) *fleet {
	candidates := voters.Among(watchdogs, nodeOf, topologyKey)
	return &fleet{topologyKey: topologyKey, candidates: candidates, usual: candidates.Choose(nil), tests: testsIn(watchdogs...)}
}

// subject is the node whose spec is to be decided.
type subject struct {
	node *cluster.Node
	pods []cluster.Workload
	// stored has only a name if there is none yet.
	stored *v1alpha1.NodeWatchdog
	// record is the open one, or nil.
	record *v1alpha1.NodeFailover
}

// specFor keeps what others write: the revocation, the node's own test, and which reset is on record.
func (f *fleet) specFor(s subject, cfg settings.Settings) v1alpha1.NodeWatchdogSpec {
	before := s.stored.Spec
	spec := v1alpha1.NodeWatchdogSpec{
		Revocation: s.stored.LeaseRevocation(), Test: before.Test, RecordedReset: before.RecordedReset,
		TopologyKey: f.topologyKey, UnheardVoters: f.candidates.Unheard(s.stored), VotersSerial: before.VotersSerial,
	}
	spec.HardwareTest = f.tests.of(s.stored)

	chosen := f.usual
	if len(spec.UnheardVoters) > 0 {
		chosen = f.candidates.Choose(spec.UnheardVoters)
	}
	// With no voters at all, the agent says so itself.
	spec.Voters, spec.Unprovable = chosen.Voters(), len(chosen) > 0 && !chosen.CanProve(s.node.Name)

	spec.SelfFenceTimeout.Duration = cmp.Or(cfg.SelfFenceTimeout, watchdog.LeastAutoTimeout)
	request, failed := s.record.PendingRequest(), spec.HardwareTest != nil && !spec.HardwareTest.Succeeded
	switch {
	case request != nil && request.Fence == v1alpha1.ByWatchdog && watchdog.Allowed(s.node, cfg):
		spec.Needed, spec.Testing = true, request.Test
		spec.SelfFenceTimeout.Duration = min(spec.SelfFenceTimeout.Duration, watchdog.RequestTimeout)
	case !s.podsNeedIt(cfg):
	case (spec.Unprovable || failed) && !s.leaseAtStake():
		spec.Withheld = true
	default:
		spec.Needed, spec.SelfFenceTimeout.Duration = true, watchdog.Timeout(s.stored, s.pods, cfg)
	}

	if !spec.Needed && !before.Needed && len(spec.Voters) == len(before.Voters) {
		// An agent whose watchdog is not needed only checks the number of its voters, so other changes are not worth a write.
		spec.Voters = before.Voters
	}
	if !slices.Equal(spec.Voters, before.Voters) {
		spec.VotersSerial = s.stored.Status.Serial
	}
	return spec
}

func (s subject) podsNeedIt(cfg settings.Settings) bool {
	if s.stored.Spec.Needed || s.stored.Spec.Withheld {
		return watchdog.StillNeeded(s.node, s.pods, cfg)
	}
	return watchdog.Needed(s.node, s.pods, cfg)
}

// leaseAtStake reports whether the node is lost with its watchdog on. That lease may still bring a proof, when a voter returns.
func (s subject) leaseAtStake() bool {
	lostOnRecord := s.record != nil && s.record.Status.NodeLost()
	lost := !s.node.IsReady() || s.stored.Revoked() || lostOnRecord
	return lost && s.stored.Spec.Needed
}
