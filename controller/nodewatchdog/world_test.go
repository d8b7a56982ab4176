package nodewatchdog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

var errRefused = errors.New("refused")

// world is a cluster in memory, with a stand-in for each node's agent.
type world struct {
	t         *testing.T
	cfg       settings.Settings
	nodes     map[string]*cluster.Node
	pods      map[string][]cluster.Workload
	watchdogs map[string]*v1alpha1.NodeWatchdog
	records   []*v1alpha1.NodeFailover
	events    []datastore.Event
	// hears says whether a holder's agent gets answers from a voter's, and deviceTimeout what it reads back.
	hears         func(holder, voter string) bool
	deviceTimeout time.Duration
	// refuse names a write that fails.
	refuse string

	reconciler *Reconciler
	woken      map[string]bool
	// armings counts each node's leases.
	armings map[string]int
}

// newWorld names its nodes n00, n01 and so on.
func newWorld(t *testing.T, nodes int) *world {
	w := &world{
		t: t, cfg: settings.Defaults(), nodes: map[string]*cluster.Node{}, pods: map[string][]cluster.Workload{},
		watchdogs: map[string]*v1alpha1.NodeWatchdog{}, armings: map[string]int{},
		hears: func(_, _ string) bool { return true }, deviceTimeout: 5 * time.Second,
	}
	w.cfg.Policy = settings.DeleteBoth
	for i := range nodes {
		w.add(fmt.Sprintf("n%02d", i))
	}
	w.restartManager()
	return w
}

func (w *world) add(name string) {
	w.nodes[name] = &cluster.Node{Meta: cluster.Meta{Name: name}, Ready: corev1.ConditionTrue, Labels: map[string]string{}}
	w.watchdogs[name] = &v1alpha1.NodeWatchdog{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.NodeWatchdogStatus{
		State: v1alpha1.WatchdogDisarmed, Voter: &v1alpha1.Voter{Key: v1alpha1.PublicKey(name)},
	}}
}

func (w *world) remove(name string) {
	delete(w.nodes, name)
	delete(w.watchdogs, name)
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.nodes)) }

// run gives each of the nodes a pod that needs the watchdog, and returns the last.
func (w *world) run(nodes ...string) (pod *cluster.Workload) {
	for _, node := range nodes {
		w.pods[node] = append(w.pods[node], cluster.Workload{
			Pod: &cluster.Pod{
				Node: node, Phase: corev1.PodRunning, Controller: &v1alpha1.Owner{Group: "apps", Kind: "StatefulSet"},
				Claims: []cluster.ClaimUse{{Name: "data"}}, Eviction: cluster.Eviction{ToleratedSeconds: 300, GraceSeconds: 30},
			},
			Mounts: []cluster.Mount{{Volume: cluster.Volume{Name: "data", Driver: "san.example.com", PersistentVolume: "data"}}},
		})
		pod = &w.pods[node][len(w.pods[node])-1]
	}
	return pod
}

func (w *world) restartManager() {
	w.woken = map[string]bool{}
	w.reconciler = &Reconciler{
		Cluster: w, Nodes: labels.Everything(), TopologyKey: "rack", CachedSettings: func() settings.Settings { return w.cfg },
		Wake: func(key string) { w.woken[key] = true }, Emit: func(e datastore.Event) { w.events = append(w.events, e) },
	}
}

// settle runs the manager and the agents until nothing changes. It fails the test if that never happens.
func (w *world) settle() {
	w.t.Helper()
	for range 50 {
		w.reconcile()
		changed := false
		for _, name := range w.names() {
			changed = w.stepAgent(name) || changed
		}
		if !changed {
			return
		}
	}
	w.t.Fatalf("the watchdogs never settle; they were armed so often: %v", w.armings)
}

// reconcile looks at every node, and then at those that are woken.
func (w *world) reconcile() {
	w.t.Helper()
	for _, key := range append(w.names(), VotersKey) {
		w.woken[key] = true
	}
	for passes := 0; len(w.woken) > 0; passes++ {
		key := slices.Min(slices.Collect(maps.Keys(w.woken)))
		delete(w.woken, key)
		if _, err := w.reconciler.Reconcile(w.t.Context(), key); err != nil && !errors.Is(err, errRefused) || passes > 10000 {
			w.t.Fatalf("pass %d, of %q: %v", passes, key, err)
		}
	}
}

// stepAgent makes one write, as an agent does: a new lease follows a status without one, and silence shows only later.
func (w *world) stepAgent(name string) (changed bool) {
	own := w.watchdogs[name]
	if !w.nodes[name].IsReady() || own.Status.State == v1alpha1.WatchdogStopped {
		return false
	}
	var silent []string
	for _, voter := range own.Spec.Voters {
		if !w.hears(name, voter.NodeName) {
			silent = append(silent, voter.NodeName)
		}
	}
	status, steady := own.Status, len(own.Spec.Voters)-len(silent) >= own.Spec.Majority()
	current := status.Lease != nil && slices.Equal(status.Lease.Voters, own.Spec.Voters) &&
		status.Lease.SelfFenceTimeout == own.Spec.SelfFenceTimeout
	switch {
	case own.Spec.Needed && steady && current:
		status.SilentVoters = silent
	case !own.Spec.Needed || status.Lease != nil:
		status.State, status.Lease, status.SilentVoters = v1alpha1.WatchdogDisarmed, nil, nil
	case steady:
		w.armings[name]++
		status.State, status.SilentVoters = v1alpha1.WatchdogArmed, nil
		status.Lease = &v1alpha1.WatchdogLease{Key: "lease", LeaseTerms: own.Spec.LeaseTerms}
		status.Lease.WatchdogTimeout.Duration = w.deviceTimeout
	default:
		status.State, status.SilentVoters = v1alpha1.WatchdogUnable, silent
	}
	if status.State == own.Status.State && slices.Equal(status.SilentVoters, own.Status.SilentVoters) {
		return false
	}
	status.Serial++
	own.Status = status
	return true
}

func (w *world) spec(node string) v1alpha1.NodeWatchdogSpec { return w.watchdogs[node].Spec }

func (w *world) votersOf(node string) (names []string) {
	for _, voter := range w.spec(node).Voters {
		names = append(names, voter.NodeName)
	}
	return names
}

// expectArmed settles first.
func (w *world) expectArmed(want ...string) {
	w.t.Helper()
	w.settle()
	armed := slices.DeleteFunc(w.names(), func(name string) bool { return w.watchdogs[name].Status.Lease == nil })
	if !slices.Equal(armed, want) {
		w.t.Fatalf("%q are armed, want %q", strings.Join(armed, " "), strings.Join(want, " "))
	}
}

func (w *world) CachedNode(name string) *cluster.Node              { return w.nodes[name] }
func (w *world) CachedNodeInUse(name string) bool                  { return len(w.pods[name]) > 0 }
func (w *world) CachedPodsOn(node string) []cluster.Workload       { return w.pods[node] }
func (w *world) CachedWatchdog(node string) *v1alpha1.NodeWatchdog { return w.watchdogs[node] }

func (w *world) CachedWatchdogs() []*v1alpha1.NodeWatchdog {
	return slices.Collect(maps.Values(w.watchdogs))
}

func (w *world) CachedOpenRecord(node string) *v1alpha1.NodeFailover {
	records, _ := w.LiveRecords(w.t.Context(), node)
	return (&cluster.Snapshot{Records: records}).OpenRecord()
}

func (w *world) LiveRecords(_ context.Context, node string) ([]*v1alpha1.NodeFailover, error) {
	return slices.DeleteFunc(slices.Clone(w.records), func(r *v1alpha1.NodeFailover) bool { return r.Spec.NodeName != node }), nil
}

func (w *world) SaveRecordSpec(_ context.Context, record *v1alpha1.NodeFailover) (*v1alpha1.NodeFailover, error) {
	if w.refuse == "record" {
		return nil, errRefused
	}
	w.records = append(w.records, record.DeepCopy())
	return record, nil
}

func (w *world) SaveRecordStatus(_ context.Context, record *v1alpha1.NodeFailover) error {
	if w.refuse == "status" {
		return errRefused
	}
	w.records[slices.IndexFunc(w.records, func(r *v1alpha1.NodeFailover) bool { return r.Name == record.Name })].Status = record.Status
	return nil
}

func (w *world) CreateWatchdog(ctx context.Context, created *v1alpha1.NodeWatchdog) error {
	return w.SaveWatchdogSpec(ctx, created)
}

func (w *world) SaveWatchdogSpec(_ context.Context, changed *v1alpha1.NodeWatchdog) error {
	if w.refuse == "spec" {
		return errRefused
	}
	w.watchdogs[changed.Name], w.woken[changed.Name], w.woken[VotersKey] = changed, true, true
	return nil
}

func (w *world) DeleteWatchdog(_ context.Context, deleted *v1alpha1.NodeWatchdog) error {
	delete(w.watchdogs, deleted.Name)
	return nil
}
