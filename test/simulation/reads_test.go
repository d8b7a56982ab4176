package simulation

import (
	"context"
	"slices"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// store is a manager's failover.Cluster, and the snapshot.Source of its Builder. Each live read is at an instant of its own.
type store struct{ *manager }

func (c store) Now() types.Now { return types.Now{Local: c.wall(), Server: c.wall()} }

// The model has no preflights, and its operators' resources say nothing. Its watches lose events, and never know that they have.
func (store) StartPreflights(context.Context, []cluster.Workload, func()) (int, <-chan struct{}) {
	return 0, nil
}
func (store) CachedPreflight(*cluster.Pod) *cluster.Preflight { return nil }
func (store) ReadOwners(context.Context, []*cluster.Pod)      {}
func (store) CachedOwner(string, *v1alpha1.Owner) snapshot.OwnerRead {
	return snapshot.OwnerRead{Known: true}
}
func (store) OnMended(func()) {}

func (c store) CachedSettings() cluster.StoredSettings { return c.cachedConfigs.All()[0].stored() }

func (c store) OnSettingsChange(fn func()) {
	c.cachedConfigs.OnChange(func(cache.Change[config]) { fn() })
}

// readLive also lets the answer note the ground truth of its instant.
func readLive[T any](ctx context.Context, c store, what string, answer func(*reading) T) (none T, _ error) {
	var result T
	if err := c.ask(ctx, "read "+what, nil, func(r *request) error {
		result = answer(&r.pass.read)
		return nil
	}); err != nil {
		return none, err
	}
	return result, nil
}

func (c store) LiveSettings(ctx context.Context) (cluster.StoredSettings, error) {
	return readLive(ctx, c, "the settings", func(read *reading) cluster.StoredSettings {
		read.config, read.configAt = c.config(), c.now
		return c.config().stored()
	})
}

func (c store) LiveSnapshot(ctx context.Context, node string) (cluster.Snapshot, error) {
	s, err := c.Builder.LiveSnapshot(ctx, node)
	read := &ctx.Value(passKey{}).(*pass).read
	read.otherNodes, read.hadNode = s.OtherNodes, s.Node != nil
	return s, err
}

func (c store) LiveRecords(ctx context.Context, node string) ([]*v1alpha1.NodeFailover, error) {
	return readLive(ctx, c, "the records of "+node, func(*reading) []*v1alpha1.NodeFailover { return recordsOf(node, c.records.table) })
}

func (c store) LivePodsOn(ctx context.Context, node string) ([]*cluster.Pod, error) {
	return readLive(ctx, c, "the pods of "+node, func(read *reading) []*cluster.Pod {
		read.pods, read.podsAt = c.pods.table, c.now
		return c.pods.where(func(pod *cluster.Pod) bool { return pod.Node == node })
	})
}

func (c store) LiveAttachment(ctx context.Context, name string) (*cluster.Attachment, error) {
	return readLive(ctx, c, name, func(*reading) *cluster.Attachment { return c.attachments.get(name) })
}

func (c store) LiveFences(ctx context.Context, node string) ([]*cluster.NetworkFence, error) {
	return readLive(ctx, c, "the fences of "+node, func(read *reading) []*cluster.NetworkFence {
		read.fences = fencesOf(node, c.fences.table)
		return read.fences
	})
}

func (c store) LiveWatchdog(ctx context.Context, node string) (*v1alpha1.NodeWatchdog, error) {
	return readLive(ctx, c, "NodeWatchdog "+node, func(*reading) *v1alpha1.NodeWatchdog { return c.watchdogs.get(node) })
}

func (c store) LiveNode(ctx context.Context, name string) (*cluster.Node, error) {
	return readLive(ctx, c, "Node "+name, func(read *reading) *cluster.Node {
		node := c.nodes.get(name)
		if isSecondRead := read.leaseAt > 0; isSecondRead {
			return node
		}
		read.planned = node != nil && node.WorkCondition != ""
		if m := c.machine(name); m.answers() && node != nil && node.Kubelet.Addr() == m.address {
			read.answeredFor = c.now - m.answersSince
		}
		return node
	})
}

func (c store) LiveLease(ctx context.Context, node string) (*cluster.Lease, error) {
	return readLive(ctx, c, "the Lease of "+node, func(read *reading) *cluster.Lease {
		read.leaseAt, read.renewedAt = c.now, c.renewedAt[node]
		read.writable, read.off = c.writableOn(node), c.machine(node).condition == off
		return c.leases.get(node)
	})
}

func fencesOf(node string, fences table[cluster.NetworkFence]) []*cluster.NetworkFence {
	return fences.where(func(f *cluster.NetworkFence) bool { return f.Node == node })
}

func recordsOf(node string, records table[v1alpha1.NodeFailover]) []*v1alpha1.NodeFailover {
	found := records.where(func(r *v1alpha1.NodeFailover) bool { return r.Spec.NodeName == node })
	slices.SortStableFunc(found, func(a, b *v1alpha1.NodeFailover) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return found
}
