package selffence_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/selffence"
	"github.com/unmoor-io/unmoor/controller/selffence/quorum"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	selfFenceTimeout = 15 * time.Second
	watchdogTimeout  = 5 * time.Second
)

// world is three nodes on one clock. The first needs its watchdog.
type world struct {
	t     *testing.T
	now   time.Duration
	nodes []*node
}

// node is a machine with its agent, its device and its NodeWatchdog.
type node struct {
	*world
	name   string
	agent  *selffence.Agent
	object *v1alpha1.NodeWatchdog
	woken  bool
	wakeAt time.Duration

	// apiDown fails its requests, losesAnswers lets its writes land and fail, and deaf and mute drop its packets.
	apiDown, losesAnswers, deaf, mute bool
	// delayed holds the other nodes' packets while slow is true.
	slow    bool
	delayed []func()
	// fault is its device's, and refusal the API server's answer to a read.
	fault, refusal error
	// deadline is 0 while the watchdog is stopped.
	deadline time.Duration
	reset    bool

	// dud is a device that resets nothing, unstoppable one that runs on after a stop, and noRestart a reboot(2) that fails.
	dud, unstoppable, noRestart bool
	// unfit shows without opening the device.
	unfit         error
	allowUntested bool
	opened, boots int
	// restarted is true once the agent has restarted the machine, and kept is on its disk.
	restarted bool
	kept      *v1alpha1.WatchdogFailure
	// notFound is how many of its next reads find no object.
	notFound, writes int
}

var hardware = v1alpha1.WatchdogHardware{Model: "Acme R1", Firmware: "1.0", Driver: "iTCO_wdt"}

func newWorld(t *testing.T) (*world, *node) {
	w := &world{t: t, now: time.Minute}
	for _, name := range []string{"a", "b", "c"} {
		n := &node{world: w, name: name, object: &v1alpha1.NodeWatchdog{ObjectMeta: metav1.ObjectMeta{Name: name}}}
		n.object.Spec.HardwareTest = &v1alpha1.HardwareTest{Hardware: hardware, Succeeded: true}
		w.nodes = append(w.nodes, n)
		n.startAgent()
	}
	w.run(time.Second)
	w.nodes[0].object.Spec.Needed = true
	w.appointVoters()
	return w, w.nodes[0]
}

func armedWorld(t *testing.T) (*world, *node) {
	t.Helper()
	w, n := newWorld(t)
	w.run(time.Second)
	n.expect(v1alpha1.WatchdogArmed)
	return w, n
}

func (w *world) appointVoters() {
	terms := v1alpha1.LeaseTerms{SelfFenceTimeout: metav1.Duration{Duration: selfFenceTimeout}}
	for _, n := range w.nodes {
		terms.Voters = append(terms.Voters, *n.object.Status.Voter)
	}
	for _, n := range w.nodes {
		n.object.Spec.LeaseTerms, n.woken = terms, true
	}
}

func (n *node) startAgent() {
	log := logrus.New()
	log.SetOutput(io.Discard)
	var err error
	n.agent, err = selffence.New(selffence.Config{
		Node: n.name, BootID: fmt.Sprint("boot-", n.boots), Address: n.name, Cluster: n, Device: n, Send: n.send,
		Random: rand.Reader, Log: log,
		Machine: n, AllowUntested: n.allowUntested, Now: func() time.Time { return time.Unix(0, 0).Add(n.now) },
		Uptime: func() time.Duration { return n.now }, Wake: func() { n.woken = true },
	})
	if n.woken = true; err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) boot() {
	n.boots, n.deadline, n.reset, n.restarted = n.boots+1, 0, false, false
	n.startAgent()
	n.run(time.Second)
	n.appointVoters()
	n.run(time.Second)
}

// change edits the spec, and gives the agent a second.
func (n *node) change(edit func(*v1alpha1.NodeWatchdogSpec)) {
	edit(&n.object.Spec)
	n.woken = true
	n.run(time.Second)
}

func (w *world) run(d time.Duration) {
	for end := w.now + d; w.now < end; w.now += selffence.TickInterval {
		for _, n := range w.nodes {
			n.step()
		}
	}
}

func (n *node) step() {
	if !n.dud && n.deadline != 0 && n.now >= n.deadline+watchdogTimeout {
		n.reset, n.agent = true, nil
	}
	if n.agent == nil {
		return
	}
	if n.agent.Tick(); n.restarted && !n.noRestart {
		n.agent = nil
		return
	}
	if n.woken || n.wakeAt != 0 && n.now >= n.wakeAt {
		n.woken, n.wakeAt = false, 0
		if next, err := n.agent.Reconcile(n.t.Context()); err != nil {
			n.woken = true
		} else if next > 0 {
			n.wakeAt = n.now + next
		}
	}
	if n.agent.Done() {
		n.agent = nil
	}
}

func (n *node) send(p quorum.Packet) {
	to := n.nodes[slices.IndexFunc(n.nodes, func(other *node) bool { return other.name == p.Address })]
	if to.slow && to != n {
		to.delayed = append(to.delayed, func() { to.agent.Receive(n.name, p.Data) })
	} else if to.agent != nil && (to == n || !n.mute && !to.deaf) {
		to.agent.Receive(n.name, p.Data)
	}
}

func (n *node) revoke() {
	n.object.Spec.Revocation, n.woken = &v1alpha1.Revocation{Lease: n.object.Status.Lease.Key}, true
}

// proven is the manager's test.
func (n *node) proven() bool {
	lists := 0
	for _, voter := range n.nodes {
		if lease := n.object.Status.Lease; lease != nil && slices.Contains(voter.object.Status.ExpiredLeases, lease.Key) {
			lists++
		}
	}
	return lists >= 2
}

func (n *node) expect(state v1alpha1.WatchdogState) {
	n.t.Helper()
	if status := n.object.Status; n.reset || status.State != state || (n.deadline != 0) != (state == v1alpha1.WatchdogArmed) {
		n.t.Fatalf("want %s, got %s (%s). The watchdog runs: %t. It has fired: %t", state, status.State, status.Message, n.deadline != 0, n.reset)
	}
}

// expectFenced runs until there is proof, which must come after the reset.
func (n *node) expectFenced() {
	n.t.Helper()
	for end := n.now + time.Minute; n.now < end && !n.proven(); {
		n.run(selffence.TickInterval)
	}
	if !n.proven() || !n.reset {
		n.t.Fatalf("there is proof: %t. The machine has reset: %t", n.proven(), n.reset)
	}
}

var errNoAnswer = errors.New("the API server does not answer")

func (n *node) LiveWatchdog(context.Context, string) (*v1alpha1.NodeWatchdog, error) {
	if n.apiDown {
		return nil, errNoAnswer
	}
	if n.notFound > 0 {
		n.notFound--
		return nil, nil
	}
	return n.object.DeepCopy(), n.refusal
}

func (n *node) SaveWatchdogStatus(_ context.Context, w *v1alpha1.NodeWatchdog) (*v1alpha1.NodeWatchdog, error) {
	n.writes++
	if n.object.Status = *w.Status.DeepCopy(); n.losesAnswers {
		return nil, errNoAnswer
	}
	return n.object.DeepCopy(), nil
}

func (n *node) CachedRevocations() (all []*v1alpha1.NodeWatchdog) {
	for _, other := range n.nodes {
		if !n.apiDown && other.object != nil && other.object.Spec.Revocation != nil {
			all = append(all, other.object)
		}
	}
	return all
}

func (n *node) KeepFailure(failure *v1alpha1.WatchdogFailure) { n.kept = failure }
func (n *node) KeptFailure() *v1alpha1.WatchdogFailure        { return n.kept }
func (n *node) Restart()                                      { n.restarted = true }
func (n *node) Hardware() v1alpha1.WatchdogHardware           { return hardware }
func (n *node) CausedBoot() bool                              { return !n.dud }
func (n *node) LeftRunning() bool                             { return n.deadline != 0 }
func (n *node) Inspect() error                                { return n.unfit }
func (n *node) Check() error                                  { return errors.Join(n.Stop(), n.fault) }

func (n *node) Stop() error {
	n.opened++
	return n.Disarm()
}

func (n *node) Arm(deadline time.Duration) (selffence.Feeder, error) {
	n.opened++
	n.deadline = deadline
	return n, nil
}

func (n *node) Timeout() time.Duration { return watchdogTimeout }

func (n *node) Alive() bool { return n.now < n.deadline }

func (n *node) Extend(deadline time.Duration) {
	if n.Alive() {
		n.deadline = deadline
	}
}

func (n *node) Disarm() error {
	if n.deadline = 0; n.unstoppable {
		return selffence.ErrUnstoppable
	}
	return nil
}
