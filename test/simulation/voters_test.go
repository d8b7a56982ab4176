package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file has the schedules in which voters fail together. No machine may be reset in them.

const (
	rackLabel = "rack"
	rackSize  = 3
)

func TestVotersThatFailTogether(t *testing.T) {
	wire, err := newWire()
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		nodes int
		story func(*world)
	}{
		"a rack is lost with the API server":    {9, (*world).loseRack},
		"the whole network is away for 25 s":    {6, (*world).loseNetwork},
		"three voters are firewalled":           {9, (*world).firewallVoters},
		"one of three dies, and one is cut off": {3, (*world).loseOneOfThree},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := *firstSeed; seed < *firstSeed+max(*schedules/50, 1); seed++ {
				var result outcome
				synctest.Test(t, func(*testing.T) {
					w := newRacks(seed, wire, c.nodes)
					c.story(w)
					result = w.end()
				})
				if result.broken != "" {
					trace := result.trace[max(0, len(result.trace)-*traceLines):]
					t.Fatalf("seed %d breaks %q: %s\n%s", seed, result.broken, result.because, strings.Join(trace, "\n"))
				}
			}
		})
	}
}

// newRacks returns a healthy cluster in which most nodes are armed, with the default self-fence-timeout. The racks follow the names.
func newRacks(seed uint64, wire *wire, nodes int) *world {
	w := newWorld(seed, wire, watchdogs, true)
	trigger := pick(&w.clock, settings.PodTerminating, settings.HeartbeatLost)
	c := config{policy: settings.DeleteBoth, trigger: trigger, delay: defaultDelay, maxDown: 2}
	for d := range drivers {
		c.methods[d] = d.bestMethod()
	}
	w.configs.put(c)
	w.selfFencing = selfFencing{
		hostAt: map[string]*host{}, armings: map[v1alpha1.PublicKey]*arming{}, linkDownUntil: map[link]time.Duration{}, gentle: true,
	}
	for i := range nodes {
		name := fmt.Sprintf("site%d-%d", seed, i)
		w.names = append(w.names, name)
		w.addMachine(name)
		w.machine(name).host.busy = false
	}
	w.startControllers()
	w.pass(2 * firstOutage)
	for i, name := range w.names {
		w.nodes.update(w.nodes.get(name), func(node *cluster.Node) {
			node.Labels = maps.Clone(node.Labels)
			node.Labels[rackLabel] = fmt.Sprint(i / rackSize)
		})
	}
	for i := range 2 * nodes {
		w.workloads = append(w.workloads, &workload{
			name: fmt.Sprint("app", i), namespace: "default", kind: statefulSet, toleration: 5 * time.Minute, grace: 30 * time.Second,
			volumes: []*volume{w.addVolume(fmt.Sprint(i), leaky)},
		})
	}
	w.pass(time.Minute)
	w.awaitWatchdogs()
	if !w.anyArmed() {
		w.violate(armedAsNeeded, "no node is armed")
	}
	return w
}

// votingMachines are the voters of the first node that is armed.
func (w *world) votingMachines() (machines []*machine) {
	if i := slices.IndexFunc(w.watchdogs.all, func(own *v1alpha1.NodeWatchdog) bool { return own.Status.Lease != nil }); i >= 0 {
		for _, voter := range w.watchdogs.all[i].Status.Lease.Voters {
			machines = append(machines, w.machine(voter.NodeName))
		}
	}
	return machines
}

// loseRack takes the one with the most voters.
func (w *world) loseRack() {
	voters := w.votingMachines()
	votes := func(rack []*machine) int {
		return len(slices.DeleteFunc(slices.Clone(rack), func(m *machine) bool { return !slices.Contains(voters, m) }))
	}
	rack := slices.MaxFunc(slices.Collect(slices.Chunk(w.machines, rackSize)), func(a, b []*machine) int { return votes(a) - votes(b) })
	w.takeAPIAway(tenMinutes)
	for _, m := range rack {
		w.afflict(m, off)
	}
	w.pass(tenMinutes)
}

func (w *world) loseNetwork() {
	const length = 25 * time.Second
	w.takeAPIAway(length)
	w.firewall(w.machines, length)
	w.pass(tenMinutes)
	w.awaitWatchdogs()
}

// firewall drops the packets from other agents to these machines.
func (w *world) firewall(machines []*machine, length time.Duration) {
	for _, to := range machines {
		for _, from := range w.machines {
			w.linkDownUntil[link{from.host, to.host}] = w.now + length
		}
	}
}

func (w *world) firewallVoters() {
	voters := w.votingMachines()
	walled := voters[:min(3, len(voters))]
	w.firewall(walled, time.Hour)
	w.pass(tenMinutes)
	for _, m := range w.machines {
		if !slices.Contains(walled, m) && w.needsWatchdog(m.name) && w.watchdogs.get(m.name).Status.Lease == nil {
			w.violate(armedAsNeeded, "node %s is not armed", m.name)
		}
	}
	settled := slices.Clone(w.watchdogs.all)
	if w.pass(tenMinutes); !slices.Equal(settled, w.watchdogs.all) {
		w.violate(armedAsNeeded, "the NodeWatchdogs go on changing")
	}
}

func (w *world) loseOneOfThree() {
	w.afflict(w.machines[0], off)
	w.pass(tenMinutes)
	second := w.machines[1+slices.IndexFunc(w.names[1:], w.needsWatchdog)]
	if second.host.started() {
		w.violate(armedAsNeeded, "node %s is armed, although its loss could not be proven", second.name)
	}
	w.afflict(second, isolated)
	w.pass(2 * tenMinutes)
}
