package datastore

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// CachedSnapshot gathers what the decision about a node reads, apart from its Observation.
func (s *Store) CachedSnapshot(node string) cluster.Snapshot {
	snapshot := cluster.Snapshot{
		NodeName:    node,
		Node:        s.nodes.Get(node),
		Lease:       s.cachedLease(node),
		Pods:        s.CachedPodsOn(node),
		Attachments: cache.SortByName(s.attachments.By(cache.ByNode, node)),
		Fences:      cache.SortByName(s.addons.Fences.By(cache.ByNode, node)),
		Records:     oldestFirst(s.records.By(cache.ByNode, node)),
		Watchdog:    s.watchdogs.Get(node),
	}
	snapshot.Voters = s.cachedVoters(snapshot.Watchdog)
	s.addSurroundings(&snapshot)
	return snapshot
}

// LiveSnapshot is CachedSnapshot with the node's records, pods, attachments, fences, watchdog, Node
// and Lease read from the API server. The order matters: the Node and the Lease are read last,
// so that any heartbeat which makes the earlier reads obsolete is in the snapshot.
func (s *Store) LiveSnapshot(ctx context.Context, node string) (cluster.Snapshot, error) {
	snapshot := cluster.Snapshot{NodeName: node}
	var err error
	if snapshot.Records, err = s.LiveRecords(ctx, node); err != nil {
		return cluster.Snapshot{}, err
	}
	pods, err := s.livePodsOn(ctx, node)
	if err != nil {
		return cluster.Snapshot{}, err
	}
	s.readCustomOwners(ctx, pods, ownerReadIsLive)
	snapshot.Pods = s.resolveAll(pods)
	if snapshot.Attachments, err = s.liveAttachments(ctx, s.attachmentNames(snapshot)); err != nil {
		return cluster.Snapshot{}, err
	}
	// Most clusters have no csi-addons to ask.
	if s.addons.Fences.Failing() {
		// The read would likely fail too, and stop the pods that need no such fence.
		snapshot.Fences = cache.SortByName(s.addons.Fences.By(cache.ByNode, node))
	} else if len(s.addons.Classes.All())+len(s.addons.Fences.By(cache.ByNode, node)) > 0 {
		if snapshot.Fences, err = s.LiveFences(ctx, node); err != nil {
			return cluster.Snapshot{}, err
		}
	}
	var waiting []*cluster.Pod
	for _, pod := range s.cachedElsewhere(snapshot) {
		if pod.Phase == corev1.PodPending {
			waiting = append(waiting, pod.Pod)
		}
	}
	s.readCustomOwners(ctx, waiting, ownerReadIsLive)
	if snapshot.Watchdog, snapshot.Voters, err = s.liveWatchdogAndVoters(ctx, node); err != nil {
		return cluster.Snapshot{}, err
	}
	if snapshot.Node, snapshot.Lease, err = LiveNodeAndLease(ctx, s, node, snapshot.OpenRecord()); err != nil {
		return cluster.Snapshot{}, err
	}
	s.addSurroundings(&snapshot)
	return snapshot, nil
}

// NodeReader is the part of a Client that LiveNodeAndLease needs.
type NodeReader interface {
	LiveNode(ctx context.Context, name string) (*cluster.Node, error)
	LiveLease(ctx context.Context, name string) (*cluster.Lease, error)
}

// LiveNodeAndLease fails if a new machine took the name between the two reads. Its renewal would pass for the old
// machine's return, and its kubelet would be trusted to stop a pod that the old machine still runs.
func LiveNodeAndLease(ctx context.Context, c NodeReader, name string, open *v1alpha1.NodeFailover) (*cluster.Node, *cluster.Lease, error) {
	node, err := c.LiveNode(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	lease, err := c.LiveLease(ctx, name)
	if err != nil || open == nil || !lease.RenewedSince(open.Status.LeaseRenewTime) {
		return node, lease, err
	}
	again, err := c.LiveNode(ctx, name)
	if again != nil && (node == nil || again.UID != node.UID) {
		err = fmt.Errorf("a new Node took the name %s while it was read", name)
	}
	return node, lease, err
}

// addSurroundings adds what always comes from the caches.
func (s *Store) addSurroundings(snapshot *cluster.Snapshot) {
	snapshot.Elsewhere = s.cachedElsewhere(*snapshot)
	snapshot.OtherNodes = s.nodes.Others(snapshot.NodeName)
	snapshot.Peers = s.cachedPeers(snapshot.Pods, snapshot.Elsewhere)
	snapshot.Around = surroundings{s}
	snapshot.Devices = s.CachedDevicesOf(snapshot.NodeName)
	snapshot.StorageClasses = s.cachedClassesOf(snapshot.OpenRecord())
	snapshot.BrokenFenceWatch = s.addons.BrokenWatch()
	snapshot.FenceClasses = s.CachedFenceClasses()
	snapshot.FenceClients = s.addons.FenceClients(snapshot.NodeName, snapshot.Lease)
}

// CachedPodsOn returns the pods that are bound to a node.
func (s *Store) CachedPodsOn(node string) []cluster.Workload {
	return s.resolveAll(s.pods.By(cache.ByNode, node))
}

// attachmentNames lists the attachments that the node has or may have. The API server
// cannot select them by node, and the cache may not have the newest.
func (s *Store) attachmentNames(snapshot cluster.Snapshot) []string {
	names := map[string]bool{}
	for _, a := range s.attachments.By(cache.ByNode, snapshot.NodeName) {
		names[a.Name] = true
	}
	for _, pod := range snapshot.Pods {
		for _, mount := range pod.Mounts {
			if !mount.SkipsAttach {
				names[mount.AttachmentName(snapshot.NodeName)] = true
			}
		}
	}
	if record := snapshot.OpenRecord(); record != nil {
		for _, volume := range record.Status.Volumes {
			if volume.FreedAt == nil {
				names[volume.Attachment] = true
			}
		}
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

const parallelReads = 16

func (c *Client) liveAttachments(ctx context.Context, names []string) ([]*cluster.Attachment, error) {
	attachments := make([]*cluster.Attachment, len(names))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, name := range names {
		reads.Go(func() (err error) {
			attachments[i], err = c.liveAttachment(ctx, name)
			return err
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(attachments, func(a *cluster.Attachment) bool { return a == nil }), err
}

// cachedElsewhere finds the pods off the node that use a volume attached to it, or are
// linked to a pod that was moved from it.
func (s *Store) cachedElsewhere(snapshot cluster.Snapshot) []cluster.Workload {
	var volumes []cluster.VolumeName
	if snapshot.Node != nil {
		volumes = slices.Clone(snapshot.Node.VolumesAttached)
	}
	for _, a := range snapshot.Attachments {
		if pv := s.volumes.Get(a.PersistentVolume); pv != nil {
			volumes = append(volumes, pv.Volume.Name)
		}
	}
	slices.Sort(volumes)
	var pods []*cluster.Pod
	for _, volume := range slices.Compact(volumes) {
		for _, pv := range s.volumes.By(byVolume, string(volume)) {
			pods = append(pods, s.cachedUsers(pv)...)
		}
	}
	for _, entry := range unreplaced(snapshot.OpenRecord()) {
		pods = append(pods, s.cachedLinked(entry)...)
	}
	return s.resolveAll(slices.DeleteFunc(pods, func(p *cluster.Pod) bool { return p.Node == snapshot.NodeName }))
}

// cachedLinked returns the pods that may replace an entry's.
func (s *Store) cachedLinked(entry v1alpha1.PodRecord) (pods []*cluster.Pod) {
	for _, link := range entryLinks(entry) {
		if pod := s.pods.Get(link); pod != nil {
			pods = append(pods, pod)
		}
		pods = slices.Concat(pods, s.pods.By(byClaim, link), s.pods.By(byController, link))
	}
	return pods
}

// CachedHasPendingReplacement reports whether a pod that may replace the entry's has not started.
func (s *Store) CachedHasPendingReplacement(entry v1alpha1.PodRecord) bool {
	return slices.ContainsFunc(s.cachedLinked(entry), func(pod *cluster.Pod) bool { return pod.Phase == corev1.PodPending })
}

func (s *Store) cachedUsers(pv *cluster.PersistentVolume) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, claim := range s.claims.By(byPersistentVolume, pv.Name) {
		pods = append(pods, s.pods.By(byClaim, claim.Key())...)
	}
	return pods
}
