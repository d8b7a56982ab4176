package nodewatchdog

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// recordReset sees to it that a NodeFailover shows the reset. The record's name follows from the lease, so this may be repeated.
func (r *Reconciler) recordReset(ctx context.Context, node *cluster.Node, reset *v1alpha1.WatchdogReset) error {
	// The cache keeps too little of a finished record.
	records, err := r.Cluster.LiveRecords(ctx, node.Name)
	if err != nil || slices.ContainsFunc(records, func(record *v1alpha1.NodeFailover) bool { return shows(record, reset) }) {
		return err
	}
	record := &v1alpha1.NodeFailover{
		ObjectMeta: metav1.ObjectMeta{Name: types.HashedName(node.Name, "reset/"+string(reset.Lease))},
		Spec:       v1alpha1.NodeFailoverSpec{NodeName: node.Name, NodeUID: node.UID, BootID: reset.BootID, ResetOf: reset.Lease},
	}
	if i := slices.IndexFunc(records, func(begun *v1alpha1.NodeFailover) bool { return begun.Name == record.Name }); i >= 0 {
		record = records[i].DeepCopy()
	} else if record, err = r.Cluster.SaveRecordSpec(ctx, record); err != nil {
		return err
	}
	record.Status = v1alpha1.NodeFailoverStatus{
		Phase: v1alpha1.PhaseCompleted, Reset: reset, FinishedAt: new(metav1.NewMicroTime(record.CreationTimestamp.Time)),
	}
	return r.Cluster.SaveRecordStatus(ctx, record)
}

// shows reports whether the record tells how that boot ended. A revocation alone does not: it may have been withdrawn, or the
// machine may have been back before its voters spoke.
func shows(record *v1alpha1.NodeFailover, reset *v1alpha1.WatchdogReset) bool {
	if told := record.Status.Reset; told != nil {
		return told.Lease == reset.Lease
	}
	attempt := record.Status.Watchdog
	if attempt == nil || attempt.Lease != reset.Lease {
		return false
	}
	poweredOff := slices.ContainsFunc(record.Status.PowerFences, func(f v1alpha1.PowerFence) bool { return f.OffAt != nil })
	return attempt.ExpiredAt != nil || record.Spec.Request != nil || poweredOff
}

func resetEvent(node *cluster.Node, reset *v1alpha1.WatchdogReset) datastore.Event {
	what := "The machine stopped while its watchdog was last known to be armed"
	if reset.Confirmed {
		what = "The watchdog reset the machine"
	}
	return datastore.Event{
		About:   corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		Warning: true, Reason: string(reason.MachineReset), Action: "Reset",
		Message: fmt.Sprintf("%s. It booted again at %s.", what, reset.BootedAt.UTC().Format(time.RFC3339)),
	}
}
