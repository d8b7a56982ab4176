package simulation

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	verifyPeriod     = time.Minute
	detachPatience   = 2 * time.Minute
	forceDetachAfter = 6 * time.Minute
)

// belief is what Kubernetes' attach/detach controller holds true of one volume on one
// node. It does not watch attachments, so it can be wrong until its next check.
type belief struct {
	volume          *volume
	node            string
	attached, inUse bool
	// unwantedSince and detachingSince are 0 for not.
	unwantedSince, detachingSince time.Duration
}

// guards reports whether the belief keeps the volume from being attached elsewhere.
func (w *world) guards(b *belief) bool {
	return b.detachingSince == 0 || w.now-b.detachingSince < detachPatience
}

func (w *world) wanted(v *volume, node string) bool {
	wantsIt := func(p *cluster.Pod) bool { return p.Node == node && p.WantsVolumes && uses(p, v) }
	return w.nodes.get(node) != nil && slices.ContainsFunc(w.pods.all, wantsIt)
}

func (w *world) runAttachDetach() {
	w.beliefs = slices.DeleteFunc(w.beliefs, w.pursue)
	for _, pod := range w.pods.all {
		if !pod.WantsVolumes || w.nodes.get(pod.Node) == nil {
			continue
		}
		for _, v := range w.owners[pod.UID].volumes {
			preventsAttach := func(b *belief) bool { return b.volume == v && (b.node == pod.Node || (!v.MultiNode && w.guards(b))) }
			if v.driver == shared || slices.ContainsFunc(w.beliefs, preventsAttach) {
				continue
			}
			switch a := w.attachment(v, pod.Node); {
			case a == nil:
				w.attachments.put(cluster.Attachment{Meta: w.newMeta(v.attachmentOn[pod.Node]), Node: pod.Node, PersistentVolume: v.PersistentVolume})
			case a.Deleting:
				continue
			}
			w.beliefs = append(w.beliefs, &belief{volume: v, node: pod.Node})
			w.stir()
		}
	}
}

// pursue finishes an attach, or makes a detach, and reports whether the belief has ended.
func (w *world) pursue(b *belief) bool {
	a, node := w.attachment(b.volume, b.node), w.nodes.get(b.node)
	if node != nil {
		b.inUse = node.Uses(b.volume.Name)
	}
	switch {
	case b.detachingSince > 0:
		return a == nil
	case !b.attached && (a == nil || a.Deleting):
		return true
	case w.wanted(b.volume, b.node):
		b.unwantedSince = 0
		if b.attached = b.attached || a.Attached; b.attached {
			w.listAttached(b, true)
		}
		return false
	case b.unwantedSince == 0:
		b.unwantedSince = w.now
	}
	if b.inUse && !node.HasTaint(types.OutOfServiceTaint) && (node.IsReady() || w.now-b.unwantedSince < forceDetachAfter) {
		return false
	}
	w.note("Kubernetes detaches %s from %s", b.volume, b.node)
	b.detachingSince = w.now
	w.listAttached(b, false)
	if a != nil && !a.Deleting {
		w.changeAttachment(a, func(a *cluster.Attachment) { a.Deleting = true })
	}
	return a == nil
}

// verifyAttachments is the check once a minute. After it, a volume that a pod still wants is attached there again.
func (w *world) verifyAttachments() {
	w.beliefs = slices.DeleteFunc(w.beliefs, func(b *belief) bool {
		a := w.attachment(b.volume, b.node)
		lost := b.attached && (a == nil || !a.Attached)
		if lost {
			w.note("Kubernetes notices that %s is not attached to %s", b.volume, b.node)
			w.listAttached(b, false)
			w.stir()
		}
		return lost
	})
}

func (w *world) listAttached(b *belief, listed bool) {
	node := w.nodes.get(b.node)
	if node == nil || slices.Contains(node.VolumesAttached, b.volume.Name) == listed {
		return
	}
	w.changeNode(node, func(n *cluster.Node) {
		if n.VolumesAttached = without(n.VolumesAttached, b.volume.Name); listed {
			n.VolumesAttached = append(n.VolumesAttached, b.volume.Name)
		}
	})
}

func without(list []cluster.VolumeName, names ...cluster.VolumeName) []cluster.VolumeName {
	return slices.DeleteFunc(slices.Clone(list), func(name cluster.VolumeName) bool { return slices.Contains(names, name) })
}
