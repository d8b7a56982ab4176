package nodehealth_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// This file is about what the tracker tells the waits before a machine is stopped.

func TestALostNodeWithAFenceIsProbedUnderAnyTrigger(t *testing.T) {
	f := newFleet(t, 3, stockLease, func(f *fleet) {
		f.cfg.Trigger = settings.PodTerminating
		f.load = func(name string) nodehealth.DownNodeFacts {
			return nodehealth.DownNodeFacts{HasWatchdog: name != "node-1"}
		}
	})
	fenced, unfenced, healthy := f.machines[0], f.machines[1], f.machines[2]
	mayAnswer := func() bool { return f.Observation(fenced.node.Name, f.now).MayAnswer }
	for _, m := range f.machines[:2] {
		m.renews, m.answer = false, nodehealth.Refused
		f.setReady(m, corev1.ConditionUnknown)
	}
	f.run(time.Hour)
	same(t, "a host that refuses may answer", true, mayAnswer())
	same(t, "it went silent", false, f.Observation(fenced.node.Name, f.now).PortWentSilent)
	same(t, "the probes of a node with no fence", 0, len(unfenced.probed))
	same(t, "a healthy node is probed at most once a minute", true, len(healthy.probed) <= 60)

	fenced.die()
	f.run(time.Second)
	fenced.answer = nodehealth.Refused
	f.run(time.Minute)
	same(t, "it went silent, by a lost packet", false, f.Observation(fenced.node.Name, f.now).PortWentSilent)

	fenced.die()
	f.run(3 * time.Second)
	fenced.answer = nodehealth.Refused
	f.run(time.Minute)
	same(t, "it went silent, if only for a moment", true, f.Observation(fenced.node.Name, f.now).PortWentSilent)

	fenced.die()
	healthy.answer = nodehealth.NoAnswer
	f.run(time.Minute)
	same(t, "it may answer while the others are silent too", true, mayAnswer())
	healthy.revive()
	f.run(stockLease / 2)
	same(t, "it may answer once it alone is silent", false, mayAnswer())

	f.disconnected = true
	f.run(25 * time.Second)
	f.disconnected = false
	f.run(portSilence - slack)
	same(t, "it may answer after a few lost packets, or after the manager was cut off itself", true, mayAnswer())
}

// withWatchdogs also puts the manager on the second node.
func withWatchdogs(f *fleet) {
	f.cfg.Trigger = settings.PodTerminating
	f.load = func(name string) nodehealth.DownNodeFacts {
		return nodehealth.DownNodeFacts{HasWatchdog: true, RunsManager: name == "node-1"}
	}
}

func TestANodeWithAFenceIsReachedWhileItIsHealthy(t *testing.T) {
	t.Run("so its refusal shows that it was not reset", func(t *testing.T) {
		f := newFleet(t, 3, stockLease, withWatchdogs)
		same(t, "it is alive", true, f.SeeOffProbe(f.machines[0].node.Name, nodehealth.Refused, f.now))
	})
	t.Run("so its silence counts in a cluster of two", func(t *testing.T) {
		f := newFleet(t, 2, stockLease, withWatchdogs)
		f.machines[0].die()
		f.setReady(f.machines[0], corev1.ConditionUnknown)
		f.run(time.Minute)
		same(t, "it may answer", false, f.Observation(f.machines[0].node.Name, f.now).MayAnswer)
	})
}

func TestAResetIsSeenEvenIfItIsOverBeforeTheNodeIsMarked(t *testing.T) {
	f := newFleet(t, 3, stockLease, withWatchdogs)
	reset := f.machines[0]
	reset.die()
	f.run(25 * time.Second)
	reset.answer = nodehealth.Connected
	f.setReady(reset, corev1.ConditionUnknown)
	f.run(time.Minute)
	same(t, "it went silent", true, f.Observation(reset.node.Name, f.now).PortWentSilent)
}

func TestTheManagersOwnNodeDoesNotShowThatAFirewalledNodeIsSilent(t *testing.T) {
	f := newFleet(t, 3, stockLease, withWatchdogs)
	lost, other := f.machines[0], f.machines[2]
	lost.answer, other.answer = nodehealth.NoAnswer, nodehealth.NoAnswer
	f.run(2 * time.Minute)
	lost.die()
	f.setReady(lost, corev1.ConditionUnknown)
	f.run(time.Minute)
	same(t, "it may answer behind the firewall", true, f.Observation(lost.node.Name, f.now).MayAnswer)
	other.revive()
	f.run(stockLease / 2)
	same(t, "it may answer once another node does", false, f.Observation(lost.node.Name, f.now).MayAnswer)
}

func TestAnAnnouncedShutdownIsRememberedUntilTheNodeIsReady(t *testing.T) {
	w := newWatch(t)
	w.SeeNode("a", &cluster.Node{Meta: w.meta("a"), Ready: corev1.ConditionFalse, ShuttingDown: true}, w.now)
	w.report("a", corev1.ConditionUnknown)
	same(t, "once Kubernetes has overwritten it", true, w.Observation("a", w.now).ShutdownAnnounced)
	w.report("a", corev1.ConditionTrue)
	w.report("a", corev1.ConditionUnknown)
	same(t, "in the next outage", false, w.Observation("a", w.now).ShutdownAnnounced)
}

func TestStoppedMachinesCountHoweverLongAgoThatWas(t *testing.T) {
	w := newWatch(t)
	w.load = func(name string) nodehealth.DownNodeFacts {
		return nodehealth.DownNodeFacts{Stopped: name != "c", Off: name == "a"}
	}
	for _, name := range []string{"a", "b", "c"} {
		w.report(name, corev1.ConditionUnknown)
		w.pass(3600)
	}
	same(t, "beside a third", 2, w.Observation("c", w.now).StoppedNodes)
	same(t, "beside one of them", 1, w.Observation("a", w.now).StoppedNodes)
	w.report("a", corev1.ConditionTrue)
	same(t, "once one is back", 1, w.Observation("c", w.now).StoppedNodes)
}

func TestLostNodesWithAFenceShareTheBudgetAndCrowdOutNoSuspect(t *testing.T) {
	const most = 5 + 20 + 1
	f := newFleet(t, 300, stockLease, func(f *fleet) {
		f.cfg.MaxDownNodes = limit(t, "100%")
		f.load = func(string) nodehealth.DownNodeFacts {
			return nodehealth.DownNodeFacts{Selected: true, HasWatchdog: true}
		}
	})
	for _, m := range f.machines[100:] {
		m.die()
		f.setReady(m, corev1.ConditionUnknown)
	}
	f.run(30 * time.Second)
	f.machines[0].die()
	f.expectDown(f.machines[0], portSilence, overdue+portSilence)
	for _, m := range f.machines[100:] {
		same(t, "whether "+m.node.Name+" may answer", false, f.Observation(m.node.Name, f.now).MayAnswer)
	}
	if f.peak > most {
		t.Errorf("%d probes in one tick, want at most %d", f.peak, most)
	}
}
