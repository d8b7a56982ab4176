package nodehealth_test

import (
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
)

const (
	// overdue is when a stock kubelet's Lease is: its period of 10 s, with its jitter and a margin.
	overdue     = 10900 * time.Millisecond
	portSilence = 5 * time.Second
	// slack is a pause between two probes, and a tick.
	slack = 600 * time.Millisecond
)

func onlyFirstSelected(f *fleet) {
	for _, m := range f.machines[1:] {
		m.selected = false
	}
}

func TestDeadNodeIsFoundAsSoonAsTheDesignAllows(t *testing.T) {
	for name, c := range map[string]struct {
		lease, diesAfter, earliest, latest time.Duration
	}{
		"the probes overlap the wait for the Lease": {stockLease, 0, overdue, overdue},
		"just before a renewal":                     {stockLease, 9 * time.Second, portSilence, portSilence + slack},
		"a tuned kubelet":                           {tunedLease, 0, portSilence, portSilence + slack},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 5, c.lease, onlyFirstSelected)
			f.run(c.diesAfter)
			f.machines[0].die()
			f.expectDown(f.machines[0], c.earliest, c.latest)
		})
	}
}

func TestLateTicksDoNotDelayTheDecidingProbe(t *testing.T) {
	const lateness = 10 * time.Millisecond
	f := newFleet(t, 3, tunedLease)
	dead := f.machines[0]
	dead.die()
	for range 2 * nodehealth.PortSilence / nodehealth.ProbeTick {
		f.now = f.now.Add(lateness)
		f.tick()
	}
	// The deciding probe's start and its end each wait for a tick.
	limit := nodehealth.PortSilence + 2*(nodehealth.ProbeTick+lateness)
	if took := dead.downAt.Sub(dead.probed[0]); took < nodehealth.PortSilence || took > limit {
		t.Errorf("down %s after the first failed probe, want %s to %s", took, nodehealth.PortSilence, limit)
	}
}

func TestEarlyPathWaitsForAWitness(t *testing.T) {
	for name, spoil := range map[string]func(*machine){
		"whose Lease advances": func(m *machine) { m.renews = false },
		"whose port answers":   func(m *machine) { m.answer = nodehealth.NoAnswer },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 2, stockLease)
			f.cfg.MaxDownNodes = limit(t, "100%")
			f.machines[0].die()
			spoil(f.machines[1])
			f.run(time.Minute)
			f.expectNoneDown()
			f.machines[1].revive()
			f.expectDown(f.machines[0], 0, slack)
		})
	}
}

func limit(t *testing.T, text string) settings.NodeLimit {
	t.Helper()
	cfg := settings.Defaults()
	definition, err := settings.Lookup(string(settings.NameMaxDownNodes))
	if err == nil {
		_, err = definition.Apply(&cfg, settings.Text(text))
	}
	if err != nil {
		t.Fatal(err)
	}
	return cfg.MaxDownNodes
}

func TestNearMissIsNoOutage(t *testing.T) {
	firewall := func(f *fleet, m *machine) {
		m.answer = nodehealth.NoAnswer
		f.run(30 * time.Second)
		m.renews = false
		f.run(30 * time.Second)
	}
	for name, happen := range map[string]func(*fleet, *machine){
		"the kubelet restarts": func(f *fleet, m *machine) { m.renews, m.answer = false, nodehealth.Refused; f.run(30 * time.Second) },
		"the kubelet is busy":  func(f *fleet, m *machine) { m.renews = false; f.run(45 * time.Second) },
		"the manager cannot dial": func(f *fleet, m *machine) {
			m.renews, m.answer = false, nodehealth.Inconclusive
			f.run(30 * time.Second)
		},
		"a firewall goes up, and then the kubelet restarts": firewall,
		"the network blips while the Lease is overdue": func(f *fleet, m *machine) {
			for range 10 {
				m.die()
				f.run(3 * time.Second)
				m.answer = nodehealth.Refused
				f.run(slack)
			}
		},
		"the kubelet moves to an address that was never reached": func(f *fleet, m *machine) {
			m.node.Kubelet = netip.MustParseAddrPort("192.0.2.2:10250")
			f.setReady(m, corev1.ConditionTrue)
			m.die()
			f.run(30 * time.Second)
		},
	} {
		for _, lease := range []time.Duration{stockLease, tunedLease, 4 * time.Second} {
			t.Run(name+" "+lease.String(), func(t *testing.T) {
				f := newFleet(t, 5, lease)
				happen(f, f.machines[0])
				f.machines[0].revive()
				f.run(30 * time.Second)
				f.expectNoneDown()
				// None of this may blunt the early path for good.
				f.machines[0].die()
				f.expectDown(f.machines[0], portSilence-slack, overdue)
			})
		}
	}
}

func TestPortThatWasNeverReachedSaysNothing(t *testing.T) {
	for name, answer := range map[string]nodehealth.Answer{"dropped": nodehealth.NoAnswer, "rejected": nodehealth.Refused} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 5, stockLease, func(f *fleet) { f.machines[0].answer = answer })
			f.machines[0].die()
			f.run(time.Minute)
			f.expectNoneDown()
		})
	}
}

func TestPortsSilenceStartsAgain(t *testing.T) {
	for name, interrupt := range map[string]func(*fleet){
		"after lost sight":              func(f *fleet) { f.disconnected = true; f.tick(); f.disconnected = false },
		"after the manager stood still": func(f *fleet) { f.now = f.now.Add(3 * time.Second) },
		"after a pause in probing": func(f *fleet) {
			for _, selected := range []bool{false, true} {
				f.run(500 * time.Millisecond)
				f.hanging, f.machines[0].selected = nil, selected
				f.PodsChanged("node-0")
				if !selected {
					f.run(2 * time.Second)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 5, tunedLease)
			f.machines[0].die()
			f.run(4 * time.Second)
			interrupt(f)
			f.expectDown(f.machines[0], portSilence, portSilence+slack)
		})
	}
}

func TestFailureOfAProbeThatIsOlderThanASignOfLifeIsIgnored(t *testing.T) {
	for name, sign := range map[string]func(*fleet, nodehealth.Probe){
		"an answer": func(f *fleet, p nodehealth.Probe) { f.SeeProbe(p, nodehealth.Refused, f.now) },
		"a renewal": func(f *fleet, _ nodehealth.Probe) { f.heartbeat(f.machines[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 5, stockLease)
			probe := nodehealth.Probe{Node: "node-0", Address: f.machines[0].node.Kubelet, Started: f.now}
			f.now = f.now.Add(dialTimeout)
			sign(f, probe)
			f.SeeProbe(probe, nodehealth.NoAnswer, f.now)
			same(t, "failing since", time.Time{}, f.Observation("node-0", f.now).Port.FailingSince)
		})
	}
}

func TestWhichNodesAreProbed(t *testing.T) {
	probed := func(f *fleet) (names []string) {
		for _, m := range f.machines {
			if len(m.probed) > 0 {
				names = append(names, m.node.Name)
			}
			m.probed = nil
		}
		return names
	}
	t.Run("those with selected pods", func(t *testing.T) {
		f := newFleet(t, 3, stockLease, onlyFirstSelected)
		f.run(time.Minute)
		same(t, "probed", []string{"node-0"}, probed(f))
		for i, m := range f.machines {
			m.selected = i == 2
			f.PodsChanged(m.node.Name)
		}
		f.run(time.Minute)
		same(t, "probed once the pod has moved", []string{"node-2"}, probed(f))
	})
	t.Run("none under another trigger", func(t *testing.T) {
		f := newFleet(t, 3, stockLease)
		f.cfg.Trigger = settings.NodeNotReady
		f.machines[0].die()
		f.run(time.Minute)
		same(t, "probed", nil, probed(f))
		same(t, "down nodes", 0, f.Observation("node-0", f.now).DownNodes)
	})
	t.Run("none soon after its renewal, even beside a node that stays dead", func(t *testing.T) {
		f := newFleet(t, 3, stockLease)
		f.machines[1].die()
		f.setReady(f.machines[1], corev1.ConditionUnknown)
		f.run(time.Minute)
		probed(f)
		f.run(5 * time.Second)
		same(t, "probes of the node that has just renewed, and of the dead one",
			[2]int{}, [2]int{len(f.machines[0].probed), len(f.machines[1].probed)})
	})
}

func TestSuspectedNodesCountTowardTheBrake(t *testing.T) {
	f := newFleet(t, 5, stockLease)
	expect := func(when string, down int, overLimit bool) {
		t.Helper()
		on, _ := f.OverLimit(f.now)
		same(t, "down nodes "+when, down, f.Observation("node-0", f.now).DownNodes)
		same(t, "the brake "+when, overLimit, on)
	}
	// Their Leases are overdue after 2.9 s, 4.9 s and 10.9 s, and the first could be down after 5 s.
	for _, m := range f.machines[:3] {
		m.die()
	}
	f.run(4 * time.Second)
	expect("before any can be down", 3, true)
	f.run(time.Minute)
	f.setReady(f.machines[0], corev1.ConditionUnknown)
	expect("once one is not Ready as well", 3, true)
	same(t, "moves of the brake", 1, f.brakeMoves)

	// The last must not look like a lone failure.
	f.machines[1].revive()
	f.machines[2].downAt = time.Time{}
	f.expectDown(f.machines[2], overdue, overdue+slack)
	expect("once one is back", 2, false)
}

func TestOverdueNodeCountsThoughItIsNotProbed(t *testing.T) {
	f := newFleet(t, 5, stockLease, func(f *fleet) { f.machines[0].selected = false })
	f.machines[0].die()
	f.run(overdue - nodehealth.ProbeTick)
	same(t, "suspected early", false, f.Suspected("node-0"))
	f.tick()
	same(t, "down nodes", 1, f.Observation("node-0", f.now).DownNodes)
	f.heartbeat(f.machines[0])
	same(t, "down nodes after a renewal", 0, f.Observation("node-0", f.now).DownNodes)
}

// Each release of the brake restarts all waits, so one that flaps stops the ordinary rule too.
func TestFirewallDoesNotKeepADeadNodeFromCountingAsDown(t *testing.T) {
	for name, c := range map[string]struct {
		lease         time.Duration
		onlyAsWitness bool
	}{
		"stock kubelets":               {stockLease, false},
		"tuned kubelets":               {tunedLease, false},
		"a node that is only the peer": {stockLease, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 3, c.lease)
			for _, m := range f.machines {
				m.answer = nodehealth.NoAnswer
				m.selected = !c.onlyAsWitness || m == f.machines[0]
				f.PodsChanged(m.node.Name)
			}
			f.machines[0].die()
			f.run(30 * time.Second)
			f.brakeMoves = 0
			f.run(20 * time.Second)
			f.setReady(f.machines[0], corev1.ConditionUnknown)
			f.expectDown(f.machines[0], 15*time.Second, 15*time.Second+slack)
			same(t, "further moves of the brake", 0, f.brakeMoves)
		})
	}
}

func TestLargeClusterIsProbedAtABoundedRateAndNoNodeStarves(t *testing.T) {
	// These are the documented 50 and 200 probes a second, and a peer.
	const routine, most = 5, 5 + 20 + 1
	f := newFleet(t, 5000, stockLease)
	f.run(80 * time.Second)
	same(t, "the most probes in a tick of a healthy cluster", routine, f.peak)

	dead := f.machines[4900:]
	for _, m := range dead {
		m.die()
	}
	f.run(overdue + portSilence + 2*slack)
	for _, m := range dead {
		if m.downAt.IsZero() {
			t.Fatalf("%s is not down", m.node.Name)
		}
	}

	for _, m := range f.machines[:2000] {
		m.die()
	}
	f.run(5 * time.Second)
	if f.peak > most {
		t.Errorf("%d probes in one tick of a mass outage, want at most %d", f.peak, most)
	}
}
