package datastore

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
func (s *Store) resolveAll(pods []*cluster.Pod) []cluster.Workload {
	pods = slices.CompactFunc(cache.SortByName(pods), func(a, b *cluster.Pod) bool { return a.UID == b.UID })
	workloads := make([]cluster.Workload, len(pods))
	for i, pod := range pods {
		workloads[i] = s.resolve(pod)
	}
	return workloads
}

// resolve follows a pod's references through the caches.
func (s *Store) resolve(pod *cluster.Pod) cluster.Workload {
	return s.resolveUpTo(pod, longestOwnerChain)
}

func (s *Store) resolveUpTo(pod *cluster.Pod, levels int) cluster.Workload {
	w := cluster.Workload{Pod: pod, Mounts: slices.Clone(pod.Inline), Preflight: s.cachedPreflight(pod)}
	s.addClaims(&w)
	s.addAncestors(&w)
	w.Helped = slices.ContainsFunc(s.pods.By(byController, string(pod.UID)), func(helper *cluster.Pod) bool {
		return helper.Node == pod.Node && len(helper.Claims) > 0
	})
	if above := s.cachedControllerPod(pod); above != nil && levels > 0 {
		w.ControllerPod = new(s.resolveUpTo(above, levels-1))
	}
	return w
}

func (s *Store) cachedControllerPod(pod *cluster.Pod) *cluster.Pod {
	if !pod.IsHelper() {
		return nil
	}
	if above := s.pods.Get(types.Key(pod.Namespace, pod.Controller.Name)); above != nil && above.UID == pod.Controller.UID {
		return above
	}
	return nil
}

// addClaims relies on a claim's volume and a volume's source never changing, so that a lagging
// cache can only leave them unresolved.
func (s *Store) addClaims(w *cluster.Workload) {
	for _, use := range w.Claims {
		w.BrokenWatch = cache.FirstFailing(s.claims.Feed)
		claim := s.claims.Get(types.Key(w.Namespace, use.Name))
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
		pv := s.volumes.Get(claim.PersistentVolume)
		if !use.Ephemeral {
			noteDeletions(w, claim, pv)
		}
		switch {
		case claim.PersistentVolume == "":
			w.Unresolved = fmt.Sprintf("claim %s is not bound", use.Name)
		case pv == nil:
			w.Unresolved = fmt.Sprintf("PersistentVolume %s of claim %s is missing", claim.PersistentVolume, use.Name)
		default:
			w.Mounts = append(w.Mounts, s.mountOf(pv, use))
		}
	}
	for i := range w.Mounts {
		w.Mounts[i].SkipsAttach = s.skipsAttach(w.Mounts[i].Driver)
		mount := w.Mounts[i]
		lacksCSIDriver := s.drivers.Get(mount.Driver) == nil && mount.Handle != ""
		if lacksCSIDriver && s.attachments.Get(mount.AttachmentName(w.Node)) == nil {
			// Only its CSIDriver could tell a volume that is not attached yet from one that never is.
			w.BrokenWatch = cmp.Or(w.BrokenWatch, cache.FirstFailing(s.drivers.Feed))
		} else if mount.ReadOnly {
			// Another PersistentVolume could have made the storage writable.
			w.BrokenWatch = cmp.Or(w.BrokenWatch, cache.FirstFailing(s.volumes.Feed))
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

func (s *Store) mountOf(pv *cluster.PersistentVolume, use cluster.ClaimUse) cluster.Mount {
	mount := cluster.Mount{Volume: s.withClass(pv.Volume), SourceReadOnly: use.ReadOnly, Ephemeral: use.Ephemeral}
	writable := func(sameStorage *cluster.PersistentVolume) bool { return !sameStorage.Volume.ReadOnly }
	if mount.ReadOnly && slices.ContainsFunc(s.volumes.By(byVolume, string(mount.Name)), writable) {
		// Another PersistentVolume lets pods write to the same storage, so this one's readOnly applies only to its own pods.
		mount.ReadOnly, mount.SourceReadOnly = false, true
	}
	return mount
}

func (s *Store) skipsAttach(driver string) bool {
	found := s.drivers.Get(driver)
	return found != nil && found.SkipsAttach
}
