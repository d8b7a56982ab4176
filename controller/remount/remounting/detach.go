package remounting

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// serverSkew is how far apart the clocks of two API servers may be.
const serverSkew = time.Second

// detached reports whether the volume was taken from under the pod. It rests on one fact:
// a kubelet starts no container until the attachments of the pod's volumes say attached.
func detached(s cluster.RemountSnapshot, v cluster.ClaimedVolume) bool {
	skipsAttach := v.Driver != nil && v.Driver.SkipsAttach
	// A kubelet lists exactly the volumes whose attachments it waits for.
	if v.Volume.Handle == "" || skipsAttach || !s.Node.Uses(v.Volume.Name) {
		return false
	}
	if a := v.Attachment; a != nil && a.Attached {
		return attachedAgain(s, v)
	}
	// That there is no attachment shows nothing, unless Kubernetes remembers one. A detach
	// of one that we hold is a failover's own, which sees to the pod too.
	deletedByOthers := v.Attachment != nil && v.Attachment.Deleting && !v.Attachment.Held
	return (v.Attachment == nil || deletedByOthers) && slices.Contains(s.Node.VolumesAttached, v.Volume.Name)
}

// attachedAgain reports an attachment that was made when the pod already ran, and so is
// not the one that it started on. Nobody needs to have seen the first one go.
func attachedAgain(s cluster.RemountSnapshot, v cluster.ClaimedVolume) bool {
	ranBy := s.Pod.Run.Reported
	if first := s.Seen.FirstReported; !first.IsZero() && first.Before(ranBy) {
		ranBy = first
	}
	if ranBy.IsZero() {
		return false
	}
	if v.Driver != nil && v.Driver.Created.After(ranBy) {
		// The driver may have needed no attachment when the pod started.
		return false
	}
	// After a reboot the kubelet mounts whichever attachment there is.
	return v.Attachment.Created.After(ranBy.Add(serverSkew)) && v.Attachment.Created.After(s.Seen.Rebooted)
}
