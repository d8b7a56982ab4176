package datastore

import (
	"reflect"
	"slices"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// OnClaimingPodChange reports every change to a pod that has a claim, its Run included.
func (s *Store) OnClaimingPodChange(fn func(cache.Change[cluster.Pod])) {
	s.Pods.OnChange(func(change cache.Change[cluster.Pod]) {
		// After a break in the watch, the two sides may be different pods of one name.
		hadClaims := change.Old != nil && len(change.Old.Claims) > 0
		if len(change.Either().Claims) > 0 || hadClaims {
			fn(change)
		}
	})
}

// OnRemountSurroundingsChange names each running pod whose RemountSnapshot a change to
// another object may have altered. Leases are left to deadlines, and a change of CSIDriver
// is never a cause for a remount.
func (s *Store) OnRemountSurroundingsChange(wake func(cluster.PodName)) {
	onNode := func(node string) { wakeRunning(s.Pods.By(snapshot.PodsByNode, node), wake) }

	cache.AfterStart(s.Claims, func(claim *cluster.Claim) { wakeRunning(s.Pods.By(snapshot.PodsByClaim, claim.Key()), wake) })
	cache.AfterStart(s.Volumes, func(pv *cluster.PersistentVolume) { wakeRunning(s.CachedUsers(pv), wake) })
	cache.AfterStart(s.Attachments, func(a *cluster.Attachment) {
		pv := s.Volumes.Get(a.PersistentVolume)
		if pv == nil || pv.Volume.MultiNode {
			// A shared volume may have thousands of pods, and a node has fewer.
			onNode(a.Node)
			return
		}
		for _, sameStorage := range s.Volumes.By(snapshot.VolumesByStorage, string(pv.Volume.Name)) {
			wakeRunning(s.CachedUsers(sameStorage), wake)
		}
	})
	s.OnAncestorChange(func(pods []*cluster.Pod) { wakeRunning(pods, wake) })
	cache.AfterStart(s.Pods, func(pod *cluster.Pod) { wakeRunning(s.ControlledBy(pod.Namespace, pod.UID), wake) })
	s.OnRecordChange(onNode)
	s.OnClassChange(func() { s.EachCachedRunningPod(wake) })
	s.Nodes.OnChange(func(c cache.Change[cluster.Node]) {
		if !c.Initial && (c.Old == nil || c.New == nil || !sameToRemounts(c.Old, c.New)) {
			onNode(c.Either().Name)
		}
	})
}

func sameToRemounts(a, b *cluster.Node) bool {
	return a.Ready == b.Ready && reflect.DeepEqual(a.Taints, b.Taints) &&
		slices.Equal(a.VolumesInUse, b.VolumesInUse) && slices.Equal(a.VolumesAttached, b.VolumesAttached)
}

func wakeRunning(pods []*cluster.Pod, wake func(cluster.PodName)) {
	for _, pod := range pods {
		if pod.Run != nil {
			wake(cluster.PodName{Namespace: pod.Namespace, Name: pod.Name})
		}
	}
}

// EachCachedRunningPod names every pod that has a Run. It goes through the whole cache.
func (s *Store) EachCachedRunningPod(fn func(cluster.PodName)) {
	wakeRunning(s.Pods.All(), fn)
}

// OnRemountRequestChange names each claim that changes and has, or had, a request.
func (s *Store) OnRemountRequestChange(wake func(cluster.ClaimName)) {
	s.Claims.OnChange(func(change cache.Change[cluster.Claim]) {
		change.Each(func(claim *cluster.Claim) {
			if claim.Remount != nil {
				wake(cluster.ClaimName{Namespace: claim.Namespace, Name: claim.Name})
			}
		})
	})
}

// EachCachedRemountRequest names every claim that has a request.
func (s *Store) EachCachedRemountRequest(fn func(cluster.ClaimName)) {
	for _, claim := range s.Claims.All() {
		if claim.Remount != nil {
			fn(cluster.ClaimName{Namespace: claim.Namespace, Name: claim.Name})
		}
	}
}
