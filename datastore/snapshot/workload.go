package snapshot

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// resolveAll returns each pod once, by namespace and name.
func (b *Builder) resolveAll(pods []*cluster.Pod) []cluster.Workload {
	pods = slices.CompactFunc(cache.SortByName(pods), func(a, b *cluster.Pod) bool { return a.UID == b.UID })
	workloads := make([]cluster.Workload, len(pods))
	for i, pod := range pods {
		workloads[i] = b.Resolve(pod)
	}
	return workloads
}

// Resolve follows a pod's references through the caches.
func (b *Builder) Resolve(pod *cluster.Pod) cluster.Workload {
	return b.resolveUpTo(pod, LongestOwnerChain)
}

func (b *Builder) resolveUpTo(pod *cluster.Pod, levels int) cluster.Workload {
	w := cluster.Workload{Pod: pod, Mounts: slices.Clone(pod.Inline), Preflight: b.source.CachedPreflight(pod)}
	b.addClaims(&w)
	b.addAncestors(&w)
	helps := func(helper *cluster.Pod) bool { return helper.Controller.UID == pod.UID }
	w.Helped = pod.Node != "" && slices.ContainsFunc(b.Pods.By(HelpersByNode, pod.Node), helps)
	if above := b.CachedControllerPod(pod); above != nil && levels > 0 {
		w.ControllerPod = new(b.resolveUpTo(above, levels-1))
	}
	return w
}

// CachedControllerPod returns the pod that controls a helper, or nil.
func (b *Builder) CachedControllerPod(pod *cluster.Pod) *cluster.Pod {
	if !pod.IsHelper() {
		return nil
	}
	if above := b.Pods.Get(types.Key(pod.Namespace, pod.Controller.Name)); above != nil && above.UID == pod.Controller.UID {
		return above
	}
	return nil
}

// addClaims relies on a claim's volume and a volume's source never changing, so that a lagging
// cache can only leave them unresolved.
func (b *Builder) addClaims(w *cluster.Workload) {
	for _, use := range w.Claims {
		w.BrokenWatch = b.Claims.BrokenWatch()
		claim := b.Claims.Get(types.Key(w.Namespace, use.Name))
		if claim == nil {
			w.Unresolved = fmt.Sprintf("claim %s is missing", use.Name)
			continue
		}
		addVeto(w, cluster.Veto{
			Kind:          schema.GroupKind{Kind: "PersistentVolumeClaim"},
			Namespace:     w.Namespace,
			Name:          claim.Name,
			AllowDeletion: claim.AllowDeletion,
		})
		pv := b.Volumes.Get(claim.PersistentVolume)
		if !use.Ephemeral {
			noteDeletions(w, claim, pv)
		}
		switch {
		case claim.PersistentVolume == "":
			w.Unresolved = fmt.Sprintf("claim %s is not bound", use.Name)
		case pv == nil:
			w.Unresolved = fmt.Sprintf("PersistentVolume %s of claim %s is missing", claim.PersistentVolume, use.Name)
		default:
			w.Mounts = append(w.Mounts, b.mountOf(pv, use))
		}
	}
	for i := range w.Mounts {
		w.Mounts[i].SkipsAttach = b.skipsAttach(w.Mounts[i].Driver)
		mount := w.Mounts[i]
		lacksCSIDriver := b.Drivers.Get(mount.Driver) == nil && mount.Handle != ""
		if lacksCSIDriver && b.Attachments.Get(mount.AttachmentName(w.Node)) == nil {
			// Only its CSIDriver could tell a volume that is not attached yet from one that never is.
			w.BrokenWatch = cmp.Or(w.BrokenWatch, b.Drivers.BrokenWatch())
		} else if mount.ReadOnly {
			// Another PersistentVolume could have made the storage writable.
			w.BrokenWatch = cmp.Or(w.BrokenWatch, b.Volumes.BrokenWatch())
		}
	}
}

// noteDeletions takes a volume that may be nil.
func noteDeletions(w *cluster.Workload, claim *cluster.Claim, pv *cluster.PersistentVolume) {
	if claim.Deleting {
		w.DeletedClaim = claim.Name
	}
	if slices.Contains(claim.OwnerPods, w.UID) {
		w.OwnedClaim = claim.Name
	}
	if pv != nil && pv.Deleting {
		w.DeletedVolume = pv.Name
	}
}

func (b *Builder) mountOf(pv *cluster.PersistentVolume, use cluster.ClaimUse) cluster.Mount {
	mount := cluster.Mount{Volume: b.WithClass(pv.Volume), SourceReadOnly: use.ReadOnly, Ephemeral: use.Ephemeral}
	writable := func(sameStorage *cluster.PersistentVolume) bool { return !sameStorage.Volume.ReadOnly }
	if mount.ReadOnly && slices.ContainsFunc(b.Volumes.By(VolumesByStorage, string(mount.Name)), writable) {
		// Another PersistentVolume lets pods write to the same storage, so this one's readOnly applies only to its own pods.
		mount.ReadOnly, mount.SourceReadOnly = false, true
	}
	return mount
}

func (b *Builder) skipsAttach(driver string) bool {
	found := b.Drivers.Get(driver)
	return found != nil && found.SkipsAttach
}

// CachedWorkload returns a pod with its references followed, and whether there is one.
func (b *Builder) CachedWorkload(name cluster.PodName) (cluster.Workload, bool) {
	pod := b.Pods.Get(types.Key(name.Namespace, name.Name))
	if pod == nil {
		return cluster.Workload{}, false
	}
	return b.Resolve(pod), true
}
