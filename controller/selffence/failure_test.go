package selffence_test

import (
	"slices"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/controller/selffence"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func (n *node) expectFailure(lease v1alpha1.PublicKey) {
	n.t.Helper()
	if failure := n.object.Status.Failure; failure == nil || failure.Lease != lease {
		n.t.Fatalf("the failure is %+v, want one of %s", failure, lease)
	}
}

func TestAMachineThatOutlivesItsResetIsRestartedBeforeThereIsProof(t *testing.T) {
	for name, fault := range map[string]func(*node){
		"only its kubelet is down": func(*node) {},
		"it has lost only the API": func(n *node) { n.apiDown = true },
		"it is cut off":            func(n *node) { n.apiDown, n.deaf, n.mute = true, true, true },
		"its agent restarts then":  func(n *node) { n.revoke(); n.run(time.Second); n.startAgent() },
	} {
		t.Run(name, func(t *testing.T) {
			w, n := armedWorld(t)
			lease := n.object.Status.Lease.Key
			n.dud = true
			fault(n)
			n.revoke()
			for end := w.now + time.Minute; !n.restarted; w.run(selffence.TickInterval) {
				if n.proven() || w.now > end {
					t.Fatalf("the machine runs on. There is proof: %t", n.proven())
				}
			}
			n.apiDown, n.deaf, n.mute, n.allowUntested = false, false, false, true
			n.boot()
			n.expectFailure(lease)
			n.expectMessage(v1alpha1.WatchdogUnable, "unmoor fence a --test")
		})
	}
}

func TestAMachineThatMayDisarmAfterAllIsNotRestarted(t *testing.T) {
	w, n := armedWorld(t)
	n.dud, n.apiDown, n.deaf, n.mute = true, true, true, true
	for end := w.now + time.Minute; n.kept == nil && w.now < end; {
		w.run(selffence.TickInterval)
	}
	n.apiDown, n.deaf, n.mute = false, false, false
	w.run(time.Minute)
	if n.expectMessage(v1alpha1.WatchdogUnable, "has failed"); n.restarted {
		t.Error("it has restarted the machine, though no proof could come of that")
	}
}

func TestVotersThatHearAnOverdueAgentNeverListItsLease(t *testing.T) {
	w, n := armedWorld(t)
	n.dud, n.noRestart, n.apiDown = true, true, true
	n.revoke()
	w.run(time.Minute)
	n.mute = true
	w.run(time.Minute)
	for _, voter := range w.nodes[1:] {
		status := voter.object.Status
		if len(status.ExpiredLeases) > 0 || !slices.Equal(status.OverdueLeases, []v1alpha1.PublicKey{n.object.Status.Lease.Key}) {
			t.Errorf("%s lists %v as expired, and %v as overdue", voter.name, status.ExpiredLeases, status.OverdueLeases)
		}
	}
}

func TestAnAgentDoesNotVoteForItsOwnReset(t *testing.T) {
	w, n := armedWorld(t)
	n.dud, n.noRestart = true, true
	n.revoke()
	w.run(time.Minute)
	if n.expectFailure(n.object.Status.Lease.Key); len(n.object.Status.ExpiredLeases) > 0 {
		t.Error("it lists its own lease")
	}
}

func TestAnAgentThatFollowsAReleaseRestartsNothing(t *testing.T) {
	w, n := armedWorld(t)
	n.apiDown = true
	n.agent.Stop()
	w.run(10 * time.Second)
	n.revoke()
	n.apiDown = false
	n.startAgent()
	if w.run(time.Minute); n.restarted || n.kept != nil {
		t.Error("a watchdog that was stopped is taken for one that has failed")
	}
}

// test revokes a test's lease, and returns it a minute later.
func (n *node) test() v1alpha1.PublicKey {
	n.t.Helper()
	n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Testing = true })
	n.expect(v1alpha1.WatchdogArmed)
	lease := n.object.Status.Lease.Key
	n.revoke()
	n.run(time.Minute)
	return lease
}

func TestAFailureStandsUntilATestSupersedesIt(t *testing.T) {
	_, n := armedWorld(t)
	n.dud = true
	failed := n.test()
	n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Testing = false })
	n.expectMessage(v1alpha1.WatchdogUnable, "has failed")
	if n.expectFailure(failed); n.restarted || n.object.Status.LastReset != nil {
		t.Fatal("a test has restarted the machine")
	}

	n.dud = false
	passed := n.test()
	n.boot()
	if reset := n.object.Status.LastReset; reset == nil || reset.Lease != passed {
		t.Fatalf("the last reset is %+v", reset)
	}
	for _, test := range []v1alpha1.WatchdogTest{{Supersedes: failed}, {FenceResult: v1alpha1.FenceResult{Succeeded: true}}} {
		n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Testing, s.Test = false, &test })
		n.expectFailure(failed)
	}
	n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Test.Supersedes = failed })
	if n.expect(v1alpha1.WatchdogArmed); n.object.Status.Failure != nil || n.kept != nil {
		t.Error("the failure is still there")
	}
}

func TestAFailureOutlastsTheLossOfEitherCopy(t *testing.T) {
	for _, lose := range []func(*node){func(n *node) { n.kept = nil }, func(n *node) { n.object.Status.Failure = nil }} {
		_, n := armedWorld(t)
		n.dud = true
		failed := n.test()
		lose(n)
		n.boot()
		n.expectFailure(failed)
	}
}

func TestTheNextBootReportsAResetAndKeepsIt(t *testing.T) {
	w, n := armedWorld(t)
	n.startAgent()
	if w.run(time.Second); n.object.Status.LastReset != nil {
		t.Fatal("a restart of the agent is taken for a reset")
	}
	w.appointVoters()
	w.run(time.Second)
	lease := n.object.Status.Lease.Key
	n.apiDown, n.mute = true, true
	w.run(time.Minute)
	n.apiDown, n.mute = false, false
	n.boot()
	n.startAgent()
	w.run(time.Minute)
	reset := n.object.Status.LastReset
	if reset == nil || reset.Lease != lease || reset.BootID != "boot-0" || !reset.Confirmed || n.object.Status.Failure != nil {
		t.Errorf("the last reset is %+v, and the failure %+v", reset, n.object.Status.Failure)
	}
}
