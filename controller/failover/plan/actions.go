package plan

import (
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Actions are writes to the node, its pods, its attachments and its fences.
type Actions struct {
	// Taint must succeed before anything else.
	Taint bool
	// Moves are independent of each other.
	Moves []Move
	// DeleteGracefully holds pods for their own kubelet to stop.
	DeleteGracefully []*cluster.Pod
	// Unlist holds volumes to remove from status.volumesInUse. It must succeed before any RemoveHold.
	Unlist []cluster.VolumeName
	// RemoveHold holds attachments to take our finalizer off.
	RemoveHold []*cluster.Attachment
	// Relist holds volumes to put back into status.volumesInUse, for the kubelet to take out itself.
	Relist []cluster.VolumeName
	// RetryDetach holds attachments whose attacher is to try again at once.
	RetryDetach []*cluster.Attachment
	// Cordon cordons the node and weakens our taint to PreferNoSchedule, so that the pods of DaemonSets can be scheduled.
	Cordon bool
	// Untaint follows the last RemoveHold.
	Untaint bool
	// Lift holds the fences' writes that need no taint: those that end a fence, and those of an administrator's request.
	Lift []fencing.Write
}

// Empty reports whether there is nothing to do.
func (a Actions) Empty() bool {
	return !a.Taint && !a.Cordon && !a.Untaint &&
		len(a.Moves)+len(a.DeleteGracefully)+len(a.Unlist)+len(a.Relist)+len(a.RetryDetach)+len(a.RemoveHold)+len(a.Lift) == 0
}

// Move is the next step for one group of pods.
type Move struct {
	// All of Step must succeed before any Release.
	fencing.Step
	// Release holds pods to mark Failed and force-delete.
	Release []*cluster.Pod
}
