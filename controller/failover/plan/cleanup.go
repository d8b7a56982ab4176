package plan

import (
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/controller/fencing/power"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// Cleanup is the removal of our marks from one node, ahead of their time.
type Cleanup struct {
	// Actions removes every mark.
	Actions Actions
	// Unsafe says what could go wrong. It is empty if nothing can.
	Unsafe []string
}

// NewCleanup lists our marks on a node, its attachments and its fences, and the risks of removing them now.
func NewCleanup(snapshot cluster.Snapshot, now types.Now) (c Cleanup) {
	o := newOutage(snapshot, settings.Defaults(), now)
	// With the record gone, it is unknown what was moved.
	awaitsUnmount := o.Node.HasTaint(types.FailedOverTaint) && o.ListsUnusedVolume()
	mayHaveVolumes := !o.Node.IsReady() || awaitsUnmount
	if stored := o.OpenRecord(); stored != nil {
		o.track(stored.DeepCopy())
		mayHaveVolumes = len(o.Status.Volumes) > 0 && !marks{o}.backClean()
	}
	marks{o}.removeHolds(nil)
	c.Actions = o.actions
	for _, a := range c.Actions.RemoveHold {
		if risk := holdRisk(o, a); risk != "" {
			c.Unsafe = append(c.Unsafe, fmt.Sprintf("the hold on attachment %s: %s", a.Name, risk))
		}
	}
	if o.Node.Marked() && !o.Health.Off && mayHaveVolumes {
		c.Unsafe = append(c.Unsafe, o.Unproven(reason.NodeNotKnownOff,
			"the taint on node %s: the node may still have moved volumes mounted, and a pod scheduled there could use such a mount. "+
				"Wait until it is back and clean, delete the Node, or", o.NodeName).Text())
	}
	for _, fence := range o.prover.NodeFences {
		writes, risks := fence.Remove(mayHaveVolumes)
		c.Actions.Lift, c.Unsafe = append(c.Actions.Lift, writes...), append(c.Unsafe, risks...)
	}
	for _, device := range o.Devices {
		if device.OwesPowerOn() {
			c.Actions.Lift = append(c.Actions.Lift, power.Finalize{Device: device})
			c.Unsafe = append(c.Unsafe, fmt.Sprintf("the finalizer on FenceDevice %s: node %s may be off, and nothing would power it on. "+
				"Let the manager finish", device.Name, o.NodeName))
		}
	}
	// On a fenced node the taint goes in a later round, when it can reach its storage again.
	c.Actions.Untaint = o.Node.Marked() && !o.prover.State().Fenced
	return c
}

func holdRisk(o *outage, a *cluster.Attachment) string {
	if !a.Deleting {
		return ""
	}
	attached := func(m cluster.Mount) bool { return o.AttachmentName(m.Volume) == a.Name }
	for _, pod := range o.Pods {
		if pod.WantsVolumes && slices.ContainsFunc(pod.Mounts, attached) {
			return fmt.Sprintf("pod %s is in the middle of its failover, and Kubernetes would attach the volume to %s again. "+
				"Let the manager finish", pod.Key(), o.NodeName)
		}
	}
	if (a.AttacherFinalizer || a.Attached) && !o.Health.Off {
		return o.Unproven(reason.DetachUnconfirmed, "its detach is not confirmed. Repair the driver, or").Text()
	}
	return ""
}
