package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// marks takes unmoor's finalizers and taint away again.
type marks struct{ *outage }

// clear takes our finalizer off the attachments that no failover needs, and lifts the taint from
// a node that has come back clean.
func (m marks) clear() {
	started := map[cluster.VolumeName]bool{}
	for _, entry := range m.Status.Pods {
		for _, name := range entry.Volumes {
			started[name] = started[name] || entry.StartedAt != nil
		}
	}
	m.Status.Volumes = slices.DeleteFunc(m.Status.Volumes, func(v v1alpha1.VolumeRecord) bool { return !started[v.Name] && !v.Unlisted })

	needed := m.pendingDetaches()
	for _, volume := range m.Status.Volumes {
		needed[volume.Attachment] = volume.FreedAt == nil && !m.unneeded.Has(volume.Name) && m.Status.VolumeInProgress(volume.Name)
	}
	m.removeHolds(needed)
	if m.Node != nil && !m.Status.NodeLost() {
		m.relist()
		m.tendTaint(m.backClean(), timeOf(m.Status.ReturnedAt))
	}
}

func timeOf(at *metav1.MicroTime) time.Time {
	if at == nil {
		return time.Time{}
	}
	return at.Time
}

// relist puts the volumes that we removed back into status.volumesInUse, to make the kubelet post its status. If it has
// unmounted them, its status would otherwise match the stored one, and it would post none for five minutes.
func (m marks) relist() {
	if !m.Node.IsReady() || m.Health.PostedStatus() || m.Health.Replaced {
		return
	}
	for _, volume := range m.Status.Volumes {
		// Kubernetes would not detach one that it still takes for attached.
		if volume.Unlisted && !m.Node.Uses(volume.Name) && m.Unused(volume.Name) && !slices.Contains(m.Node.VolumesAttached, volume.Name) {
			m.actions.Relist = append(m.actions.Relist, volume.Name)
		}
	}
}

func (m marks) removeHolds(except map[string]bool) {
	for _, a := range m.Attachments {
		if a.Held && !except[a.Name] {
			m.actions.RemoveHold = append(m.actions.RemoveHold, a)
		}
	}
}

// backClean reports whether the node's own kubelet has said that it no longer has the
// moved volumes. Our edit of volumesInUse says nothing: a kubelet back from a partition
// first lists them again.
func (m marks) backClean() bool {
	if !m.Node.IsReady() || m.Health.OffOrLost() {
		return false
	}
	for _, entry := range m.Status.Pods {
		if entry.StartedAt != nil && entry.FreedAt == nil {
			return false
		}
	}
	for _, volume := range m.Status.Volumes {
		if volume.Unlisted && !m.Health.PostedStatus() {
			return false
		}
		if m.Node.Uses(volume.Name) && m.Unused(volume.Name) {
			return false
		}
	}
	return true
}

// clearStray removes marks that no record accounts for, as after a remount or after someone
// deleted one. On a node that may yet get a record, they stay for that record to take over.
func (m marks) clearStray() {
	if m.Node.IsReady() || m.Health.Down {
		m.removeHolds(m.pendingDetaches())
	}
	if m.Node.IsReady() {
		m.tendTaint(len(m.Node.Remounting) > 0 || !m.ListsUnusedVolume(), m.taintedAt())
	}
}

// pendingDetaches names the attachments that a node which is down may still write through. Their
// hold is all that lets a later failover see the detach confirmed.
func (m marks) pendingDetaches() map[string]bool {
	pending := map[string]bool{}
	for _, a := range m.Attachments {
		pending[a.Name] = a.Deleting && a.AttacherFinalizer && !m.Node.IsReady()
	}
	return pending
}
