package nodewatchdog

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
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
	CreateWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error
	SaveWatchdogSpec(ctx context.Context, w *v1alpha1.NodeWatchdog) error
	DeleteWatchdog(ctx context.Context, w *v1alpha1.NodeWatchdog) error
}

// VotersKey is the key of the work that concerns no one node.
const VotersKey = ""

// Reconciler keeps the NodeWatchdogs' specs current, apart from their revocations.
type Reconciler struct {
	Cluster Cluster
	// Nodes selects those that have a watchdog, and is nil if none has.
	Nodes          labels.Selector
	CachedSettings func() settings.Settings
	Wake           func(key string)

	mu     sync.Mutex
	voters []v1alpha1.Voter
	chosen bool
}

// Reconcile takes a node's name, or VotersKey.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	voters := r.currentVoters(name == VotersKey)
	if name == VotersKey {
		return 0, nil
	}
	node, stored := r.Cluster.CachedNode(name), r.Cluster.CachedWatchdog(name)
	if node == nil || r.Nodes == nil || !r.Nodes.Matches(labels.Set(node.Labels)) {
		// The machine of a deleted Node may run on, and its watchdog may be the only proof for the pods that are left.
		if stored == nil || node == nil && r.Nodes != nil && stored.Status.Lease != nil && r.Cluster.CachedNodeInUse(name) {
			return 0, nil
		}
		return 0, r.Cluster.DeleteWatchdog(ctx, stored)
	}

	cfg, needed := r.CachedSettings(), watchdog.Needed
	if stored != nil && stored.Spec.Needed {
		needed = watchdog.StillNeeded
	}
	spec := v1alpha1.NodeWatchdogSpec{
		Needed:     needed(node, r.Cluster.CachedPodsOn(name), cfg),
		LeaseTerms: v1alpha1.LeaseTerms{Voters: voters, SelfFenceTimeout: metav1.Duration{Duration: cfg.SelfFenceTimeout}},
		Revocation: stored.LeaseRevocation(),
	}
	if stored != nil && !spec.Needed && !stored.Spec.Needed && len(voters) == len(stored.Spec.Voters) {
		// Such an agent only counts its voters, which is not worth a write to each for every change.
		spec.Voters = stored.Spec.Voters
	}
	switch {
	case stored == nil:
		return 0, r.Cluster.CreateWatchdog(ctx, &v1alpha1.NodeWatchdog{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	case equality.Semantic.DeepEqual(spec, stored.Spec):
		return 0, nil
	default:
		changed := stored.DeepCopy()
		changed.Spec = spec
		return 0, r.Cluster.SaveWatchdogSpec(ctx, changed)
	}
}

// currentVoters remembers the choice, which reads every node.
func (r *Reconciler) currentVoters(afresh bool) []v1alpha1.Voter {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.chosen && !afresh {
		return r.voters
	}
	watchdogs := r.Cluster.CachedWatchdogs()
	voters := chooseVoters(watchdogs, r.Cluster.CachedNode)
	if !slices.Equal(voters, r.voters) {
		for _, w := range watchdogs {
			r.Wake(w.Name)
		}
	}
	r.voters, r.chosen = voters, true
	return voters
}
