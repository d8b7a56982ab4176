package nodewatchdog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Cluster is what a Reconciler needs of the datastore. A view that lags can arm or disarm a watchdog late, and can bring no false proof.
type Cluster interface {
	CachedNode(name string) *cluster.Node
	// CachedNodeInUse reports whether a live pod or an open record names the node.
	CachedNodeInUse(name string) bool
	CachedPodsOn(node string) []cluster.Workload
	CachedWatchdog(node string) *v1alpha1.NodeWatchdog
	CachedWatchdogs() []*v1alpha1.NodeWatchdog
	CachedOpenRecord(node string) *v1alpha1.NodeFailover
	LiveRecords(ctx context.Context, node string) ([]*v1alpha1.NodeFailover, error)
	SaveRecordSpec(ctx context.Context, record *v1alpha1.NodeFailover) (*v1alpha1.NodeFailover, error)
	SaveRecordStatus(ctx context.Context, record *v1alpha1.NodeFailover) error
	CreateWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error
	SaveWatchdogSpec(ctx context.Context, w *v1alpha1.NodeWatchdog) error
	DeleteWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error
}

// VotersKey is the key of the work that concerns no one node.
const VotersKey = ""

// Reconciler keeps the NodeWatchdogs' specs current, apart from their revocations and their own tests, and puts resets on record.
type Reconciler struct {
	Cluster Cluster
	// Nodes selects those that have a watchdog, and is nil if none has.
	Nodes labels.Selector
	// TopologyKey is the label of the nodes over whose values the voters are spread.
	TopologyKey    string
	CachedSettings func() settings.Settings
	Emit           func(datastore.Event)
	Wake           func(key string)

	mu    sync.Mutex
	fleet *fleet
}

// Reconcile takes a node's name, or VotersKey.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	fleet := r.currentFleet(name == VotersKey)
	if name == VotersKey {
		return 0, nil
	}
	node, stored := r.Cluster.CachedNode(name), r.Cluster.CachedWatchdog(name)
	if node == nil || r.Nodes == nil || !r.Nodes.Matches(labels.Set(node.Labels)) {
		// The machine of a deleted Node may run on, and its watchdog may be the only proof for the pods that are left.
		armedOnDeletedNode := stored != nil && node == nil && r.Nodes != nil && stored.Status.Lease != nil
		mayStillProve := armedOnDeletedNode && r.Cluster.CachedNodeInUse(name)
		if stored == nil || mayStillProve {
			return 0, nil
		}
		return 0, r.Cluster.DeleteWatchdog(ctx, stored)
	}

	s := subject{node: node, pods: r.Cluster.CachedPodsOn(name), stored: stored, record: r.Cluster.CachedOpenRecord(name)}
	if stored == nil {
		s.stored = &v1alpha1.NodeWatchdog{ObjectMeta: metav1.ObjectMeta{Name: name}}
		s.stored.Spec = fleet.specFor(s, r.CachedSettings())
		return 0, r.Cluster.CreateWatchdog(ctx, s.stored)
	}
	return 0, r.update(ctx, node, stored, fleet.specFor(s, r.CachedSettings()))
}

// update puts a new reset on record before the spec says so. The spec is saved even if that fails, since it may disarm.
func (r *Reconciler) update(ctx context.Context, node *cluster.Node, stored *v1alpha1.NodeWatchdog, spec v1alpha1.NodeWatchdogSpec) error {
	var unrecorded error
	reset := stored.Status.LastReset
	if reset != nil && reset.Lease != spec.RecordedReset {
		if unrecorded = r.recordReset(ctx, node, reset); unrecorded == nil {
			spec.RecordedReset = reset.Lease
		}
	}
	if equality.Semantic.DeepEqual(spec, stored.Spec) {
		return unrecorded
	}
	changed := stored.DeepCopy()
	changed.Spec = spec
	err := r.Cluster.SaveWatchdogSpec(ctx, changed)
	if err == nil && spec.RecordedReset != stored.Spec.RecordedReset {
		r.Emit(resetEvent(node, reset))
	}
	return errors.Join(unrecorded, err)
}

// currentFleet remembers the answer, which reads every node. When that changes, it wakes the nodes that it matters to.
func (r *Reconciler) currentFleet(afresh bool) *fleet {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fleet != nil && !afresh {
		return r.fleet
	}
	watchdogs := r.Cluster.CachedWatchdogs()
	before, after := cmp.Or(r.fleet, &fleet{}), fleetOf(watchdogs, r.Cluster.CachedNode, r.TopologyKey)
	forAll := !slices.Equal(before.usual, after.usual) || !maps.Equal(before.tests, after.tests)
	otherCandidates := !slices.Equal(before.candidates, after.candidates)
	for _, w := range watchdogs {
		mayGetOtherVoters := otherCandidates && len(w.Spec.UnheardVoters)+len(w.Status.SilentVoters) > 0
		if forAll || mayGetOtherVoters {
			r.Wake(w.Name)
		}
	}
	r.fleet = after
	return after
}
