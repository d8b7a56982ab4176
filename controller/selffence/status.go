package selffence

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// status is what is to replace that of w.
func (a *Agent) status(w *v1alpha1.NodeWatchdog, lease *v1alpha1.WatchdogLease, obstacle string) v1alpha1.NodeWatchdogStatus {
	lastReset := a.lastReset(w.Status)
	a.mu.Lock()
	defer a.mu.Unlock()
	status := v1alpha1.NodeWatchdogStatus{
		State: v1alpha1.WatchdogDisarmed, Message: obstacle, BootID: a.BootID, Lease: lease, SilentVoters: a.silent,
		Voter:         &v1alpha1.Voter{NodeName: a.Node, Address: a.Address, Key: a.voter.Key},
		ExpiredLeases: a.testimony.Expired, OverdueLeases: a.testimony.Overdue,
		Hardware: a.device.hardware, UntestedAllowed: a.AllowUntested, Failure: a.failure, LastReset: lastReset,
	}
	switch {
	case lease != nil:
		status.State = v1alpha1.WatchdogArmed
		if len(a.silent) > 0 {
			status.Message = fmt.Sprintf("The voters on %s do not answer, and the loss of another could leave this node with no proof.",
				strings.Join(a.silent, ", "))
		}
	case a.stopped != 0:
		status.State = v1alpha1.WatchdogStopped
	case obstacle != "":
		status.State = v1alpha1.WatchdogUnable
	}
	return status
}

func (a *Agent) lastReset(stored v1alpha1.NodeWatchdogStatus) *v1alpha1.WatchdogReset {
	if stored.Lease == nil || stored.BootID == a.BootID {
		return stored.LastReset
	}
	return &v1alpha1.WatchdogReset{Lease: stored.Lease.Key, BootID: stored.BootID, BootedAt: a.bootedAt, Confirmed: a.Device.CausedBoot()}
}

// report writes the status if it is new.
func (a *Agent) report(ctx context.Context, w *v1alpha1.NodeWatchdog, status v1alpha1.NodeWatchdogStatus) (err error) {
	status.Serial = w.Status.Serial
	if !equality.Semantic.DeepEqual(status, w.Status) {
		_, err = a.write(ctx, w, status)
	}
	return err
}

func (a *Agent) write(ctx context.Context, w *v1alpha1.NodeWatchdog, status v1alpha1.NodeWatchdogStatus) (*v1alpha1.NodeWatchdog, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	changed := w.DeepCopy()
	changed.Status = status
	changed.Status.Serial = w.Status.Serial + 1
	return a.Cluster.SaveWatchdogStatus(ctx, changed)
}
