package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/fencing/power"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// RecordFor returns a copy of the node's open record, or a new one. Its name depends only
// on the node and its last heartbeat, so two writers collide on it.
func RecordFor(snapshot cluster.Snapshot) *v1alpha1.NodeFailover {
	var lastHeard time.Time
	if snapshot.Lease != nil {
		lastHeard = snapshot.Lease.Renewed
	}
	return recordFor(snapshot, lastHeard)
}

func recordFor(snapshot cluster.Snapshot, began time.Time) *v1alpha1.NodeFailover {
	if stored := snapshot.OpenRecord(); stored != nil {
		return stored.DeepCopy()
	}
	record := &v1alpha1.NodeFailover{Spec: v1alpha1.NodeFailoverSpec{NodeName: snapshot.NodeName}}
	if node := snapshot.Node; node != nil {
		record.Spec.NodeUID, record.Spec.BootID = node.UID, node.BootID
	}
	// A finished record keeps its name and its history, so a later one counts up.
	for attempt := 0; record.Name == "" || hasRecord(snapshot, record.Name); attempt++ {
		record.Name = types.HashedName(snapshot.NodeName, fmt.Sprintf("%s/%d/%d", record.Spec.NodeUID, began.UnixMicro(), attempt))
	}
	return record
}

func hasRecord(snapshot cluster.Snapshot, name string) bool {
	return slices.ContainsFunc(snapshot.Records, func(r *v1alpha1.NodeFailover) bool { return r.Name == name })
}

func (d *decider) openRecord() {
	stored := d.OpenRecord() != nil
	// The record of such a machine may have been deleted.
	owesPowerOn := d.Node != nil && slices.ContainsFunc(d.Devices, (*v1alpha1.FenceDevice).OwesPowerOn)
	turnedOn := d.Config.Selecting() || len(d.Config.Problems) > 0
	switch {
	case stored || owesPowerOn:
		d.record = RecordFor(d.Snapshot)
	case !turnedOn || !hasDependants(d.outage):
		// unmoor is silent until it is turned on, and about nodes that have nothing for it, such as those that an autoscaler removes.
	case d.Health.Down || d.Health.Off:
		d.record = RecordFor(d.Snapshot)
	case d.Health.StillRenewing() && d.Health.NotReadyFor(d.Config.NodeDownDelay):
		// The kubelet still renews its Lease, so the record is named after the time when the node stopped being Ready.
		d.record = recordFor(d.Snapshot, d.Node.ReadyChanged)
	}
}

// hasDependants reports whether a pod that unmoor might care about still depends on the node.
func hasDependants(o *outage) bool {
	depends := func(pod cluster.Workload) bool {
		if pod.Live() && selection.InScope(pod) {
			return true
		}
		return pod.Lingering() && !selection.Select(pod, o.Config).Blocks()
	}
	return len(selection.WaitingElsewhere(o.Index, o.Status, o.Config)) > 0 || slices.ContainsFunc(o.Pods, depends)
}

func (d *decider) expireRecords() {
	if len(d.Config.Problems) > 0 {
		// The retention that was meant may be longer than the one in force.
		return
	}
	d.expired = slices.DeleteFunc(slices.Clone(d.Records), func(record *v1alpha1.NodeFailover) bool {
		retention := d.Config.HistoryRetention
		if len(record.Status.PowerFences) > 0 {
			// The records are all that counts a node's power fences.
			retention = max(retention, power.RepeatWindow)
		}
		return !d.Clock.ServerElapsed(record.Status.FinishedAt, retention)
	})
}
