package selffence_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestAWatchdogIsArmedOnlyWhileItIsNeeded(t *testing.T) {
	w, n := armedWorld(t)
	w.nodes[1].expect(v1alpha1.WatchdogDisarmed)
	n.object.Spec.Needed, n.woken = false, true
	w.run(time.Minute)
	n.expect(v1alpha1.WatchdogDisarmed)
}

func TestAnAgentSaysWhyItIsUnable(t *testing.T) {
	for cause, spoil := range map[string]func(*node){
		"is busy":      func(n *node) { n.fault = errors.New("the device is busy"); n.startAgent() },
		"Fewer than 3": func(n *node) { n.object.Spec.Voters = nil },
		"and on b, c":  func(n *node) { n.deaf = true },
	} {
		w, n := newWorld(t)
		spoil(n)
		w.run(time.Minute)
		if n.expect(v1alpha1.WatchdogUnable); !strings.Contains(n.object.Status.Message, cause) {
			t.Errorf("the message lacks %q: %s", cause, n.object.Status.Message)
		}
		n.fault, n.deaf = nil, false
		w.run(time.Minute)
		w.appointVoters()
		w.run(2 * time.Second)
		n.expect(v1alpha1.WatchdogArmed)
	}
}

func TestANodeThatIsRevokedResetsBeforeThereIsProof(t *testing.T) {
	for name, fault := range map[string]func(*node){
		"it is cut off":               func(n *node) { n.apiDown, n.deaf, n.mute = true, true, true },
		"it is heard, but hears none": func(n *node) { n.apiDown, n.deaf = true, true; n.run(selfFenceTimeout + time.Second) },
		"it has lost only the API":    func(n *node) { n.apiDown = true },
		"only its kubelet is down":    func(*node) {},
		"its agent is stopped then":   func(n *node) { n.revoke(); n.agent.Stop() },
		"its agent restarts then":     func(n *node) { n.revoke(); n.run(time.Second); n.startAgent() },
	} {
		t.Run(name, func(t *testing.T) {
			_, n := armedWorld(t)
			fault(n)
			n.revoke()
			n.expectFenced()
		})
	}
}

// A voter counts from when it answered, so an answer that was slow must not buy the node more time.
func TestAGrantCountsFromWhenItsRequestWasSent(t *testing.T) {
	_, n := armedWorld(t)
	n.apiDown, n.slow = true, true
	n.run(3 * time.Second)
	n.mute = true
	lastRequest, before := n.now, n.deadline
	n.run(2 * time.Second)
	for _, deliver := range n.delayed {
		deliver()
	}
	if latest := lastRequest + selfFenceTimeout; n.deadline <= before || n.deadline > latest {
		t.Errorf("the deadline is %s, want one after %s and no later than %s", n.deadline, before, latest)
	}
}

func TestNoneOfTheseResetsANode(t *testing.T) {
	everywhere := func(n *node, fn func(*node)) {
		for _, each := range n.nodes {
			fn(each)
		}
	}
	for name, event := range map[string]func(*node){
		"an outage of the API server": func(n *node) { everywhere(n, func(n *node) { n.apiDown = true }) },
		"the loss of its voters":      func(n *node) { n.deaf, n.mute = true, true },
		"a stop":                      func(n *node) { n.agent.Stop() },
		"a stop that meets errors":    func(n *node) { n.apiDown = true; n.agent.Stop() },
		"a crash and a restart":       func(n *node) { n.startAgent() },
		"the object's deletion":       func(n *node) { n.object, n.woken = nil, true },
		"an uninstall": func(n *node) {
			everywhere(n, func(n *node) { n.apiDown = true; n.agent.Stop() })
		},
		"an uninstall that stops the voters first": func(n *node) {
			everywhere(n, func(n *node) { n.apiDown = true })
			n.nodes[1].agent.Stop()
			n.run(time.Minute)
			n.nodes[2].agent.Stop()
		},
		"a cut that heals after the feeder has stopped": func(n *node) {
			n.apiDown, n.mute = true, true
			n.run(selfFenceTimeout + time.Second)
			n.mute = false
		},
		"a revocation that is withdrawn": func(n *node) {
			n.revoke()
			n.run(selfFenceTimeout)
			n.object.Spec.Revocation.Withdrawn, n.woken = true, true
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, n := armedWorld(t)
			event(n)
			if w.run(10 * time.Minute); n.reset {
				t.Error("it was reset")
			}
		})
	}
}

func TestANodeThatDisarmedThroughItsVotersGivesNoProof(t *testing.T) {
	w, n := armedWorld(t)
	n.apiDown = true
	n.agent.Stop()
	w.run(10 * time.Second)
	n.revoke()
	if w.run(time.Minute); n.agent != nil || n.reset || n.proven() {
		t.Errorf("the agent runs: %t. The machine has reset: %t. There is proof: %t", n.agent != nil, n.reset, n.proven())
	}
}

func TestAWatchdogStaysArmedUntilTheAPIServerConfirmsTheDisarming(t *testing.T) {
	w, n := armedWorld(t)
	n.object.Spec.Needed, n.woken, n.losesAnswers = false, true, true
	if w.run(time.Minute); n.deadline == 0 || n.reset {
		t.Fatal("the watchdog is no longer fed")
	}
	n.losesAnswers = false
	w.run(time.Second)
	n.expect(v1alpha1.WatchdogDisarmed)
}

func TestAChangeOfVotersBringsANewLease(t *testing.T) {
	w, n := armedWorld(t)
	first := n.object.Status.Lease.Key
	w.nodes[1].startAgent()
	w.run(time.Second)
	w.appointVoters()
	w.run(time.Second)
	if n.expect(v1alpha1.WatchdogArmed); n.object.Status.Lease.Key == first {
		t.Error("the lease is the same")
	}
	n.revoke()
	n.expectFenced()
}

func TestAnAgentThatHasLostItsPermissionsDisarms(t *testing.T) {
	w, n := armedWorld(t)
	n.refusal, n.woken = apierrors.NewForbidden(schema.GroupResource{}, n.name, errors.New("no role")), true
	if w.run(3 * time.Second); n.deadline != 0 {
		t.Error("the watchdog runs")
	}
}

func TestALeaseThatWasOnceRevokedIsReplaced(t *testing.T) {
	w, n := armedWorld(t)
	n.revoke()
	n.object.Spec.Revocation.Withdrawn = true
	w.run(time.Second)
	if n.expect(v1alpha1.WatchdogArmed); n.object.LeaseRevocation() != nil {
		t.Error("the lease is the same")
	}
}

func TestALeaseThatARestoreBringsBackGivesNoProof(t *testing.T) {
	w, n := armedWorld(t)
	backup := n.object.DeepCopy()
	n.object.Spec.SelfFenceTimeout.Duration, n.woken = time.Minute, true
	w.run(time.Second)
	n.object = backup
	n.revoke()
	if w.run(time.Minute); n.proven() {
		t.Error("there is proof against a machine that runs")
	}
}

func TestAnArmedAgentNamesTheVotersThatDoNotAnswer(t *testing.T) {
	w, n := armedWorld(t)
	w.nodes[2].agent = nil
	w.run(time.Minute)
	if n.expect(v1alpha1.WatchdogArmed); !strings.Contains(n.object.Status.Message, "voters on c do not") {
		t.Errorf("the message is %q", n.object.Status.Message)
	}
}

func (n *node) expectMessage(state v1alpha1.WatchdogState, part string) {
	n.t.Helper()
	if n.expect(state); !strings.Contains(n.object.Status.Message, part) || part == "" && n.object.Status.Message != "" {
		n.t.Fatalf("the message is %q, want %q", n.object.Status.Message, part)
	}
}

func TestADeviceThatIsNotToBeArmedIsNotOpened(t *testing.T) {
	w, _ := armedWorld(t)
	idle := w.nodes[1]
	idle.startAgent()
	w.run(5 * time.Minute)
	if idle.expectMessage(v1alpha1.WatchdogDisarmed, ""); idle.opened > 0 || idle.object.Status.Hardware != hardware {
		t.Errorf("it was opened %d times, and the hardware is %v", idle.opened, idle.object.Status.Hardware)
	}
}

func TestAnUntestedWatchdogIsNotArmed(t *testing.T) {
	updated := hardware
	updated.Firmware = "1.1"
	for _, tested := range []*v1alpha1.HardwareTest{nil, {Hardware: updated, Succeeded: true}, {Hardware: hardware}} {
		w, n := newWorld(t)
		n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.HardwareTest = tested })
		if n.expectMessage(v1alpha1.WatchdogUnable, "unmoor fence a --test"); n.opened > 0 {
			t.Error("the device was opened")
		}
		n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Needed = false })
		n.expectMessage(v1alpha1.WatchdogDisarmed, "")

		n.allowUntested = true
		n.startAgent()
		w.run(time.Second)
		w.appointVoters()
		n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Needed = true })
		if n.expect(v1alpha1.WatchdogArmed); !n.object.Status.UntestedAllowed {
			t.Error("the status does not say that it needs no test")
		}
	}
}

func TestATestHasALeaseOfItsOwn(t *testing.T) {
	_, n := armedWorld(t)
	for _, testing := range []bool{true, false} {
		before := n.object.Status.Lease.Key
		n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Testing = testing })
		if n.expect(v1alpha1.WatchdogArmed); n.object.Status.Lease.ForTest != testing || n.object.Status.Lease.Key == before {
			t.Errorf("with testing %t the lease is %+v", testing, n.object.Status.Lease)
		}
	}
}

func TestADeviceThatBecomesUnfitIsDisarmed(t *testing.T) {
	w, n := armedWorld(t)
	n.unfit = errors.New("systemd is set to take it")
	w.run(time.Minute + time.Second)
	n.expectMessage(v1alpha1.WatchdogUnable, "systemd")
	n.unfit = nil
	w.run(time.Minute + time.Second)
	n.expect(v1alpha1.WatchdogArmed)
}

func TestADeviceThatWillNotStopIsNotArmedAgain(t *testing.T) {
	w, n := armedWorld(t)
	n.unstoppable = true
	n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Needed = false })
	opened := n.opened
	n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.Needed = true })
	w.run(5 * time.Minute)
	if n.expectMessage(v1alpha1.WatchdogUnable, "cannot be stopped"); n.opened != opened {
		t.Error("it was opened again")
	}
}

func TestOneNotFoundDisarmsNothing(t *testing.T) {
	w, n := armedWorld(t)
	lease := n.object.Status.Lease.Key
	n.notFound, n.woken = 1, true
	w.run(time.Second)
	n.refusal, n.woken = apierrors.NewNotFound(schema.GroupResource{}, ""), true
	w.run(time.Second)
	n.refusal = nil
	w.run(time.Second)
	if n.expect(v1alpha1.WatchdogArmed); n.object.Status.Lease.Key != lease {
		t.Error("it has disarmed in between")
	}
}

func TestAnAgentWhoseResourceIsRemovedDisarmsThroughItsVoters(t *testing.T) {
	w, n := armedWorld(t)
	n.refusal, n.woken = apierrors.NewNotFound(schema.GroupResource{}, ""), true
	w.run(10 * time.Second)
	n.revoke()
	if w.run(time.Minute); n.deadline != 0 || n.reset || n.proven() {
		t.Errorf("the watchdog runs: %t. It has fired: %t. There is proof: %t", n.deadline != 0, n.reset, n.proven())
	}
}

func TestACopyOfALeaseAffectsNoOtherNode(t *testing.T) {
	w, n := armedWorld(t)
	lease, thief := n.object.Status.Lease.DeepCopy(), &node{world: w, name: "thief", object: &v1alpha1.NodeWatchdog{}}
	thief.object.Name, thief.object.Status.Lease = thief.name, lease
	lease.SelfFenceTimeout.Duration, lease.WatchdogTimeout.Duration = 0, 0
	thief.revoke()
	w.nodes = append(w.nodes, thief)
	w.run(time.Minute)
	if n.expect(v1alpha1.WatchdogArmed); n.proven() || n.object.Status.Lease.Key != lease.Key {
		t.Errorf("there is proof: %t. The node has lost its lease: %t", n.proven(), n.object.Status.Lease.Key != lease.Key)
	}
}

func TestAVoterWithAMalformedKeyIsOneThatIsSilent(t *testing.T) {
	for _, key := range []v1alpha1.PublicKey{"", "not base64", "c2hvcnQ=", v1alpha1.PublicKey(strings.Repeat("A", 43) + "=")} {
		w, n := newWorld(t)
		n.object.Spec.Voters[2].Key = key
		w.run(time.Minute)
		if n.expect(v1alpha1.WatchdogArmed); !slices.Equal(n.object.Status.SilentVoters, []string{"c"}) {
			t.Errorf("with the key %q the silent voters are %v", key, n.object.Status.SilentVoters)
		}
	}
}

func TestAnAgentThatCannotArmNamesItsSilentVoters(t *testing.T) {
	w, n := newWorld(t)
	n.deaf = true
	w.run(time.Minute)
	if n.expect(v1alpha1.WatchdogUnable); !slices.Equal(n.object.Status.SilentVoters, []string{"b", "c"}) {
		t.Errorf("they are %v", n.object.Status.SilentVoters)
	}
}

func TestAVoterThatComesAndGoesCausesFewWrites(t *testing.T) {
	w, n := armedWorld(t)
	n.change(func(s *v1alpha1.NodeWatchdogSpec) { s.SelfFenceTimeout.Duration = 5 * time.Second })
	n.writes = 0
	for range 20 {
		w.nodes[2].deaf = true
		w.run(2500 * time.Millisecond)
		w.nodes[2].deaf = false
		w.run(500 * time.Millisecond)
	}
	if n.writes == 0 || n.writes > 12 {
		t.Errorf("it wrote %d times in a minute", n.writes)
	}
}
