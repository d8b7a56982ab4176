package nodehealth_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	stockLease = 40 * time.Second
	tunedLease = 8 * time.Second
	// dialTimeout is how long a probe takes to get no answer.
	dialTimeout = time.Second
)

// machine is a node as the manager meets it. No probe of it leaves the test.
type machine struct {
	node  cluster.Node
	lease *cluster.Lease
	// renews and answer are what it does now.
	renews   bool
	answer   nodehealth.Answer
	selected bool

	nextRenewal, nextCheck time.Time
	probed                 []time.Time
	// downAt is when a decision first found it down.
	downAt time.Time
}

// fleet is a watch under the trigger heartbeat-lost that plays the kubelets and the
// controller. Like the controller, it decides about a node only when it is woken for it.
type fleet struct {
	*watch
	machines []*machine
	byName   map[string]*machine
	duration time.Duration
	// hanging holds the probes that are on their way to a timeout.
	hanging      []nodehealth.Probe
	disconnected bool
	// brakeMoves counts how often the brake went on or off, and peak is the most probes in one tick.
	brakeMoves, peak int
}

// newFleet has healthy nodes with selected pods, whose renewals are spread evenly. The
// first has just renewed.
func newFleet(t *testing.T, size int, lease time.Duration, prepare ...func(*fleet)) *fleet {
	f := &fleet{watch: emptyWatch(t), duration: lease, byName: map[string]*machine{}}
	f.cfg.Trigger, f.cfg.Policy = settings.HeartbeatLost, settings.DeleteBoth
	f.load = func(name string) nodehealth.DownNodeFacts {
		return nodehealth.DownNodeFacts{Selected: f.byName[name].selected}
	}
	for i := range size {
		firstRenewal := f.now.Add(lease / 4 * time.Duration(i) / time.Duration(size))
		m := &machine{renews: true, answer: nodehealth.Connected, selected: true, nextRenewal: firstRenewal}
		m.node = cluster.Node{
			Meta:    cluster.Meta{Name: fmt.Sprint("node-", i)},
			Kubelet: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(i+1)),
		}
		f.machines, f.byName[m.node.Name] = append(f.machines, m), m
		f.setReady(m, corev1.ConditionTrue)
		f.heartbeat(m)
	}
	for _, change := range prepare {
		change(f)
	}
	f.ConfirmConnection(f.now)
	f.run(lease / 2)
	for _, m := range f.machines {
		m.probed = nil
	}
	return f
}

func (f *fleet) setReady(m *machine, ready corev1.ConditionStatus) {
	m.node.Meta, m.node.Ready = f.meta(m.node.Name), ready
	f.SeeNode(m.node.Name, new(m.node), f.now)
	m.nextCheck = f.now
	if ready == corev1.ConditionTrue {
		m.nextCheck = time.Time{}
	}
}

func (f *fleet) heartbeat(m *machine) {
	m.lease = &cluster.Lease{Meta: f.meta(m.node.Name), Renewed: epoch.Add(-time.Duration(f.version) * time.Second), Duration: f.duration}
	f.SeeLease(m.lease, f.now)
}

func (m *machine) die()    { m.renews, m.answer = false, nodehealth.NoAnswer }
func (m *machine) revive() { m.renews, m.answer = true, nodehealth.Connected }

func (f *fleet) run(d time.Duration) {
	for range d / nodehealth.ProbeTick {
		f.tick()
	}
}

func (f *fleet) tick() {
	f.now = f.now.Add(nodehealth.ProbeTick)
	if f.disconnected {
		f.LoseConnection()
	} else {
		f.ConfirmConnection(f.now)
	}
	for _, m := range f.machines {
		if m.renews && !f.disconnected && !f.now.Before(m.nextRenewal) {
			f.heartbeat(m)
			m.nextRenewal = m.nextRenewal.Add((f.now.Sub(m.nextRenewal)/(f.duration/4) + 1) * (f.duration / 4))
		}
	}
	f.probe()
	if _, moved := f.OverLimit(f.now); moved {
		f.brakeMoves++
	}
	for _, m := range f.machines {
		if !m.nextCheck.IsZero() && !f.now.Before(m.nextCheck) {
			f.decide(m)
		}
	}
}

func (f *fleet) probe() {
	report := func(probe nodehealth.Probe, answer nodehealth.Answer) {
		for _, name := range f.SeeProbe(probe, answer, f.now) {
			f.byName[name].nextCheck = f.now
		}
	}
	f.hanging = slices.DeleteFunc(f.hanging, func(probe nodehealth.Probe) bool {
		took := f.now.Sub(probe.Started)
		if took >= dialTimeout {
			report(probe, nodehealth.Classify(errTimeout, took))
		}
		return took >= dialTimeout
	})
	due := f.DueProbes(f.now)
	f.peak = max(f.peak, len(due))
	for _, probe := range due {
		m := f.byName[probe.Node]
		m.probed = append(m.probed, f.now)
		if m.answer == nodehealth.NoAnswer {
			f.hanging = append(f.hanging, probe)
		} else {
			report(probe, m.answer)
		}
	}
}

func (f *fleet) decide(m *machine) {
	pod := &cluster.Pod{Controller: &v1alpha1.Owner{Kind: "StatefulSet"}, Phase: corev1.PodRunning, Claims: []cluster.ClaimUse{{Name: "data"}}}
	snapshot := cluster.Snapshot{
		NodeName: m.node.Name, Node: &m.node, Lease: m.lease, Pods: []cluster.Workload{{Pod: pod}}, Seen: f.Observation(m.node.Name, f.now),
	}
	d := plan.Decide(snapshot, f.cfg, types.Now{Local: f.now, Server: f.now})
	m.nextCheck = time.Time{}
	if d.NextCheck > 0 {
		m.nextCheck = f.now.Add(d.NextCheck)
	}
	if d.Record != nil && d.Record.Status.DownAt != nil && m.downAt.IsZero() {
		m.downAt = f.now
	}
}

// expectDown runs until the later of two times from now, between which the machine must be found down.
func (f *fleet) expectDown(m *machine, earliest, latest time.Duration) {
	f.t.Helper()
	from := f.now
	f.run(latest)
	if m.downAt.IsZero() {
		f.t.Errorf("%s is not down after %s", m.node.Name, latest)
	} else if took := m.downAt.Sub(from); took < earliest {
		f.t.Errorf("%s is down after %s, want at least %s", m.node.Name, took, earliest)
	}
}

func (f *fleet) expectNoneDown() {
	f.t.Helper()
	for _, m := range f.machines {
		if !m.downAt.IsZero() {
			f.t.Errorf("%s was found down", m.node.Name)
		}
	}
}
