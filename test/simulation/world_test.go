package simulation

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	k8stypes "k8s.io/apimachinery/pkg/types"
)

// world is one schedule: a cluster, its storage and two managers. Only one goroutine at a
// time acts on it, in an order that depends on the seed alone.
type world struct {
	clock
	api
	equipment equipment
	names     []string
	machines  []*machine
	volumes   []*volume
	workloads []*workload
	owners    map[k8stypes.UID]*workload
	managers  [2]*manager
	wire      *wire

	beliefs []*belief
	blocked map[netip.Prefix]bool
	// statusOwed is false for an attachment whose attacher has lost its last write for good.
	statusOwed                         map[k8stypes.UID]bool
	attacherHungUntil, addonsHungUntil time.Duration
	// By node: its last renewal, its last word of any kind, and when it changed Ready or was deleted.
	renewedAt, heardAt, changedAt map[string]time.Duration
	stirred                       bool

	// faults says which kinds this schedule has, until stormEnds.
	faults    [tallies]bool
	stormEnds time.Duration
	// released holds the volumes that unmoor has taken a pod off.
	released map[placement]bool

	// deprived holds the pods that have lost a volume, with those that move together with them, and
	// taken holds all their volumes. cutOff holds those that unmoor took one from, by the boot in which they ran.
	deprived map[k8stypes.UID]bool
	taken    map[placement]bool
	cutOff   map[k8stypes.UID]int
	backOffs map[k8stypes.UID]backOff
	// witnessed holds the attachments that unmoor deleted while they were attached.
	witnessed map[k8stypes.UID]bool
	outages   map[string]*outage
	// returnAfter is the number of writes after which the first node comes back, or 0.
	returnAfter int
	// apiAwayUntil ends an outage of the API server.
	apiAwayUntil time.Duration
	selfFencing

	// mu guards asked, to which the goroutines of a pass add at the same time.
	mu    sync.Mutex
	asked []*request

	outcome
	tracing bool
}

// equipment is what the nodes of a schedule have that can stop a machine.
type equipment int

const (
	nothing equipment = iota
	fenceDevices
	watchdogs
)

type placement struct {
	volume *volume
	node   string
}

// outcome is what a schedule came to.
type outcome struct {
	broken  invariant
	because string
	counts  [tallies]int
	trace   []string
}

const (
	// firstOutage leaves the first pods just enough time to start.
	firstOutage = 12 * time.Second
	nodeNames   = "abcdef"
)

func newWorld(seed uint64, wire *wire, equipment equipment, tracing bool) *world {
	w := &world{
		clock: clock{Rand: rand.New(rand.NewPCG(seed, 0)), epoch: time.Now()}, wire: wire, equipment: equipment, tracing: tracing,
		owners: map[k8stypes.UID]*workload{}, blocked: map[netip.Prefix]bool{},
		statusOwed: map[k8stypes.UID]bool{}, released: map[placement]bool{},
		deprived: map[k8stypes.UID]bool{}, taken: map[placement]bool{}, cutOff: map[k8stypes.UID]int{}, backOffs: map[k8stypes.UID]backOff{},
		witnessed: map[k8stypes.UID]bool{}, outages: map[string]*outage{},
		renewedAt: map[string]time.Duration{}, heardAt: map[string]time.Duration{}, changedAt: map[string]time.Duration{},
	}
	w.api = newAPI(w)
	return w
}

// simulate runs one schedule. It must be called in a synctest bubble.
func simulate(seed uint64, wire *wire, equipment equipment, tracing bool) outcome {
	w := newWorld(seed, wire, equipment, tracing)
	w.note("settings: %s", w.configs.put(w.randomConfig()))
	nodes := 3 + w.IntN(2)
	if equipment == watchdogs {
		// With five nodes there are five voters.
		nodes += pick(&w.clock, 0, 0, 2)
		w.prepareWatchdogs()
	}
	for _, name := range nodeNames[:nodes] {
		w.names = append(w.names, string(name))
		w.addMachine(string(name))
	}
	if equipment == fenceDevices {
		w.addDevices()
	}
	for range 1 + w.IntN(4) {
		w.addWorkload()
	}
	w.startControllers()

	if w.gentle {
		w.routine()
	} else {
		w.storm()
		w.awaitFailovers()
		w.awaitCleanReturn()
		w.awaitWatchdogs()
	}
	return w.end()
}

func (w *world) startControllers() {
	w.every(monitorPeriod, func() { w.monitorNodes(); w.react() })
	w.every(collectPeriod, w.collectPods)
	w.every(verifyPeriod, w.verifyAttachments)
	for slot := range w.managers {
		w.startManager(slot)
	}
	w.managers[0].lead()
}

func (w *world) end() outcome {
	for _, m := range w.managers {
		m.die()
	}
	for _, m := range w.machines {
		m.endAgent()
	}
	return w.outcome
}

// pass lets time go by, unless an invariant is broken.
func (w *world) pass(length time.Duration) {
	for end := w.now + length; w.broken == "" && w.now < end; {
		w.step()
	}
}

// stir has Kubernetes react to a change, soon but not at once.
func (w *world) stir() {
	if !w.stirred {
		w.stirred = true
		w.after(w.between(time.Millisecond, pick(&w.clock, 20*time.Millisecond, 500*time.Millisecond)), func() {
			w.stirred = false
			w.react()
		})
	}
}

func (w *world) apiAway() bool { return w.now < w.apiAwayUntil }

func (w *world) react() {
	if w.apiAway() {
		return
	}
	w.runWorkloads()
	w.runAttachDetach()
	w.runAttacher()
	w.runAddons()
	for _, m := range w.machines {
		w.syncPods(m)
	}
	w.checkOneWriter()
}

func (w *world) note(format string, args ...any) {
	if w.tracing && w.broken == "" {
		w.trace = append(w.trace, fmt.Sprintf("%8.3fs  ", w.now.Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) violate(broken invariant, format string, args ...any) {
	if w.broken == "" {
		w.broken, w.because = broken, fmt.Sprintf(format, args...)
	}
}
