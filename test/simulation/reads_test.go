package simulation

import (
	"context"
	"net/netip"
	"slices"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// store is a manager's failover.Cluster. It gathers snapshots as the datastore does.
type store struct{ *manager }

func (c store) Now() types.Now { return types.Now{Local: c.wall(), Server: c.wall()} }

func (c store) CachedSnapshot(node string) cluster.Snapshot {
	s := cluster.Snapshot{
		NodeName: node, Node: c.cache.nodes.get(node), Lease: c.cache.leases.get(node), Pods: c.podsOn(node, c.cache.pods.table),
		Attachments: c.cache.attachments.where(func(a *cluster.Attachment) bool { return a.Node == node }),
		Fences:      fencesOf(node, c.cache.fences.table), Records: recordsOf(node, c.cache.records.table),
		Watchdog: c.cachedWatchdog(node),
	}
	s.Voters = c.cachedVoters(s.Watchdog)
	c.addSurroundings(&s)
	return s
}

// StartPreflights is never called, since the model's pods have no Preflight.
func (store) StartPreflights(context.Context, []cluster.Workload, func()) {}

func (c store) LiveSettings(ctx context.Context) (stored cluster.StoredSettings, err error) {
	err = c.ask(ctx, "read the settings", nil, func(r *request) error {
		stored = c.config().stored()
		r.pass.read.config, r.pass.read.configAt = c.config(), c.now
		return nil
	})
	return stored, err
}

// LiveSnapshot makes the datastore's reads in its order, each at an instant of its own.
func (c store) LiveSnapshot(ctx context.Context, node string) (cluster.Snapshot, error) {
	s := cluster.Snapshot{NodeName: node}
	var reads []func(*reading)
	readAttachments := func() (each []func(*reading)) {
		for _, v := range c.volumes {
			if c.mayBeAttached(v, s) {
				each = append(each, func(*reading) {
					if a := c.attachment(v, node); a != nil {
						s.Attachments = append(s.Attachments, a)
					}
				})
			}
		}
		return each
	}
	reads = []func(*reading){
		func(*reading) { s.Records = recordsOf(node, c.records.table) },
		func(read *reading) {
			s.Pods, read.pods, read.podsAt = c.podsOn(node, c.pods.table), c.pods.table, c.now
			reads = append(readAttachments(), reads...)
		},
		func(read *reading) {
			s.Fences = fencesOf(node, c.fences.table)
			read.fences = s.Fences
			if s.Watchdog = c.cachedWatchdog(node); s.Watchdog != nil && s.Watchdog.Status.Lease != nil {
				s.Voters = c.cachedVoters(s.Watchdog)
				reads = slices.Insert(reads, 0, func(*reading) { s.Watchdog = c.watchdogs.get(node) })
			}
		},
		func(read *reading) {
			s.Node = c.nodes.get(node)
			read.planned = s.Node != nil && s.Node.WorkCondition != ""
			if m := c.machine(node); m.answers() && s.Node != nil && s.Node.Kubelet.Addr() == m.address {
				read.answeredFor = c.now - m.answersSince
			}
		},
		func(read *reading) {
			s.Lease, read.leaseAt, read.renewedAt = c.leases.get(node), c.now, c.renewedAt[node]
			read.writable, read.off = c.writableOn(node), c.machine(node).condition == off
		},
	}
	err := c.ask(ctx, "read the node", nil, func(r *request) error {
		next := reads[0]
		reads = reads[1:]
		if next(&r.pass.read); len(reads) > 0 {
			return errMore
		}
		_, _, err := datastore.LiveNodeAndLease(ctx, &answers{[]*cluster.Node{s.Node, c.nodes.get(node)}, s.Lease}, node, s.OpenRecord())
		return err
	})
	if err != nil {
		return cluster.Snapshot{}, err
	}
	c.addSurroundings(&s)
	ctx.Value(passKey{}).(*pass).read.otherNodes = s.OtherNodes
	return s, nil
}

// answers gives the datastore's own code what the model has read: the Node, the Lease, and the Node as it is after that.
type answers struct {
	nodes []*cluster.Node
	lease *cluster.Lease
}

func (a *answers) LiveNode(context.Context, string) (node *cluster.Node, _ error) {
	node, a.nodes = a.nodes[0], a.nodes[1:]
	return node, nil
}

func (a *answers) LiveLease(context.Context, string) (*cluster.Lease, error) { return a.lease, nil }

// mayBeAttached picks the attachments to read, since the API server cannot list them by node.
func (c store) mayBeAttached(v *volume, s cluster.Snapshot) bool {
	notFreed := func(r v1alpha1.VolumeRecord) bool { return r.Name == v.Name && r.FreedAt == nil }
	record := s.OpenRecord()
	return v.driver != shared && (c.cache.attachments.get(v.attachmentOn[s.NodeName]) != nil ||
		slices.ContainsFunc(s.Pods, func(p cluster.Workload) bool { return uses(p.Pod, v) }) ||
		(record != nil && slices.ContainsFunc(record.Status.Volumes, notFreed)))
}

func (c store) addSurroundings(s *cluster.Snapshot) {
	for _, pod := range c.cache.pods.all {
		if pod.Node != s.NodeName && c.bearsOn(pod, s.NodeName, s.Node, s.Attachments, s.Records) {
			s.Elsewhere = append(s.Elsewhere, c.resolve(pod, c.cache.pods.table))
		}
	}
	s.OtherNodes = c.cache.nodes.where(func(n *cluster.Node) bool { return n.Name != s.NodeName })
	if d := c.deviceOf(s.NodeName); d != nil {
		s.Devices = []*v1alpha1.FenceDevice{d.object}
	}
	// The addresses are those of the machine that registered the Node, or of the last to have its name.
	cidr := c.machine(s.NodeName).cidr()
	if s.Node != nil {
		cidr = netip.PrefixFrom(s.Node.Addresses[0], cidr.Bits())
	}
	s.FenceClasses, s.FenceClients = fenceClasses, []cluster.FenceClient{{Class: fenceClasses[0].Name, CIDRs: []netip.Prefix{cidr}}}
	s.FenceClients[0].LastSources.Addresses = []netip.Addr{cidr.Addr()}
}

// bearsOn reports whether a pod uses a volume that is attached to the node, or may replace a pod that is moved from it.
func (w *world) bearsOn(
	pod *cluster.Pod, name string, node *cluster.Node, attachments []*cluster.Attachment, records []*v1alpha1.NodeFailover,
) bool {
	return slices.ContainsFunc(w.owners[pod.UID].volumes, func(v *volume) bool {
		awaitsReplacement := func(e v1alpha1.PodRecord) bool {
			return e.StartedAt != nil && e.RecoveredAt == nil && slices.Contains(e.Claims, v.PersistentVolume)
		}
		attachesItHere := func(a *cluster.Attachment) bool { return a.Node == name && a.PersistentVolume == v.PersistentVolume }
		return (node != nil && slices.Contains(node.VolumesAttached, v.Name)) ||
			slices.ContainsFunc(attachments, attachesItHere) ||
			slices.ContainsFunc(records, func(r *v1alpha1.NodeFailover) bool {
				return r.Spec.NodeName == name && r.Open() && slices.ContainsFunc(r.Status.Pods, awaitsReplacement)
			})
	})
}

func (w *world) podsOn(node string, pods table[cluster.Pod]) (found []cluster.Workload) {
	for _, pod := range pods.all {
		if pod.Node == node {
			found = append(found, w.resolve(pod, pods))
		}
	}
	return found
}

func (w *world) resolve(pod *cluster.Pod, pods table[cluster.Pod]) cluster.Workload {
	resolved, owner := cluster.Workload{Pod: pod}, w.owners[pod.UID]
	for _, v := range owner.volumes {
		resolved.Mounts = append(resolved.Mounts, cluster.Mount{
			Volume: v.Volume, SkipsAttach: v.driver == shared, SourceReadOnly: v == owner.reads,
		})
	}
	if owner.kind == deployment {
		resolved.Parent = &v1alpha1.Owner{Group: "apps", Kind: "Deployment", Name: owner.name}
	}
	if above := controllerPod(pod, pods); above != nil {
		resolved.ControllerPod = new(w.resolve(above, pods))
	}
	return resolved
}

func fencesOf(node string, fences table[cluster.NetworkFence]) []*cluster.NetworkFence {
	return fences.where(func(f *cluster.NetworkFence) bool { return f.Node == node })
}

func recordsOf(node string, records table[v1alpha1.NodeFailover]) []*v1alpha1.NodeFailover {
	found := records.where(func(r *v1alpha1.NodeFailover) bool { return r.Spec.NodeName == node })
	slices.SortStableFunc(found, func(a, b *v1alpha1.NodeFailover) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return found
}
