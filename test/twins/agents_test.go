package twins

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/test/twins/workload"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	agentPeriod = 500 * time.Millisecond
	// quietRounds is how many rounds the agents must have had nothing to do, before the manager is taken to be done arming them.
	quietRounds = 4
)

// agents stands in for those of the sites that have a watchdog. The homes arm, the spares vote, and a lease that is revoked runs out at
// once. test/e2e has real agents.
type agents struct {
	store *datastore.Client
	names []string
	homes map[string]*machine

	expired []v1alpha1.PublicKey
	idle    atomic.Int32
}

func (a *agents) add(t *twin) {
	a.homes[t.home()] = t.machine
	for _, place := range workload.Places {
		a.names = append(a.names, t.Site.Node(place))
	}
}

func (a *agents) run(ctx context.Context, nodes corelisters.NodeLister) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		a.idle.Add(1)
		for _, name := range a.names {
			// The next round tries again.
			if changed, err := a.report(ctx, nodes, name); changed || err != nil {
				a.idle.Store(0)
			}
		}
	}, agentPeriod)
}

func (a *agents) report(ctx context.Context, nodes corelisters.NodeLister, name string) (changed bool, _ error) {
	node, err := nodes.Get(name)
	if err != nil {
		return false, err
	}
	w, err := a.store.LiveWatchdog(ctx, name)
	if w == nil {
		return false, errors.Join(err, fmt.Errorf("node %s has no NodeWatchdog", name))
	}
	if w.Revoked() && !slices.Contains(a.expired, w.Status.Lease.Key) {
		a.homes[name].stop()
		a.expired = append(a.expired, w.Status.Lease.Key)
	}
	if !nodeReady(node) {
		return false, nil
	}
	status := a.statusFor(w, node.Status.NodeInfo.BootID)
	if equality.Semantic.DeepEqual(status, w.Status) {
		return false, nil
	}
	w.Status = status
	_, err = a.store.SaveWatchdogStatus(ctx, w)
	return true, err
}

func (a *agents) statusFor(w *v1alpha1.NodeWatchdog, bootID string) v1alpha1.NodeWatchdogStatus {
	status := v1alpha1.NodeWatchdogStatus{State: v1alpha1.WatchdogDisarmed, BootID: bootID, UntestedAllowed: true}
	switch {
	case a.homes[w.Name] == nil:
		status.Voter, status.ExpiredLeases = &v1alpha1.Voter{NodeName: w.Name, Key: v1alpha1.PublicKey(w.Name)}, a.expired
	case w.Spec.Needed && len(w.Spec.Voters) > 0:
		status.State = v1alpha1.WatchdogArmed
		status.Lease = &v1alpha1.WatchdogLease{Key: v1alpha1.PublicKey(bootID), LeaseTerms: w.Spec.LeaseTerms}
	}
	return status
}

func (a *agents) atRest(context.Context) error {
	if len(a.names) > 0 && a.idle.Load() < quietRounds {
		return errors.New("the agents are still reporting, or cannot")
	}
	return nil
}

// bootAfterReset is for the end of a partition. A machine that came back before the proof would only start its pods again.
func (a *agents) bootAfterReset() {
	for _, m := range a.homes {
		m.boot()
	}
}
