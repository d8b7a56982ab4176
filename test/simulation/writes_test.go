package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// change asks for a write to the object that has the name when the request lands, which
// need not be the one that was read. The effect is judged before it is made.
func change[T any](
	ctx context.Context, c store, name string, in *resource[T], target *T, meta func(*T) cluster.Meta,
	real func(*datastore.Client) error, effect func(*request, *T) *T,
) (changed *T, err error) {
	var result *T
	err = c.ask(ctx, name, real, func(r *request) error {
		current := in.get(in.name(target))
		switch {
		case current == nil:
			return errNotFound
		case !r.preconditions.metBy(meta(current)):
			return errConflict
		}
		result = effect(r, current)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func errorOf[T any](_ T, err error) error { return err }

func (c store) writeNode(
	ctx context.Context, verb string, node *cluster.Node,
	real func(*datastore.Client) error, effect func(*request, *cluster.Node) *cluster.Node,
) (*cluster.Node, error) {
	return change(ctx, c, verb+" Node "+node.Name, c.nodes, node, func(n *cluster.Node) cluster.Meta { return n.Meta }, real, effect)
}

func (c store) SetFailedOverTaint(ctx context.Context, node *cluster.Node, present bool) (*cluster.Node, error) {
	real := func(to *datastore.Client) error { return errorOf(to.SetFailedOverTaint(ctx, node, present)) }
	if !present {
		return c.writeNode(ctx, "untaint", node, real, func(r *request, n *cluster.Node) *cluster.Node {
			c.checkUnfenced(r, n)
			c.count(taintLifted)
			return c.untaint(n, types.FailedOverTaint)
		})
	}
	return c.writeNode(ctx, "taint", node, real, func(r *request, n *cluster.Node) *cluster.Node {
		// A taint that takes over from our cordon, or that goes with a fence, starts nothing.
		if !n.HasTaint(types.FailedOverTaint) && len(r.pass.read.fences) == 0 {
			c.checkSilent(r, n.Name)
			c.checkNoDryRun(r, slices.ContainsFunc(c.volumes, func(v *volume) bool { return c.taken[placement{v, n.Name}] }))
		}
		return c.taint(n, corev1.Taint{Key: types.FailedOverTaint, Effect: corev1.TaintEffectNoSchedule})
	})
}

func (c store) CordonInsteadOfTaint(ctx context.Context, node *cluster.Node) (*cluster.Node, error) {
	real := func(to *datastore.Client) error { return errorOf(to.CordonInsteadOfTaint(ctx, node)) }
	return c.writeNode(ctx, "cordon", node, real, func(_ *request, n *cluster.Node) *cluster.Node {
		c.count(cordoned)
		return c.taint(n, corev1.Taint{Key: types.FailedOverTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	})
}

func (c store) RelistVolumes(ctx context.Context, node *cluster.Node, volumes []cluster.VolumeName) (*cluster.Node, error) {
	real := func(to *datastore.Client) error { return errorOf(to.RelistVolumes(ctx, node, volumes)) }
	return c.writeNode(ctx, fmt.Sprint("relist ", volumes, " on"), node, real, func(_ *request, n *cluster.Node) *cluster.Node {
		c.count(relisted)
		return c.changeNode(n, func(n *cluster.Node) { n.VolumesInUse = slices.Concat(n.VolumesInUse, volumes) })
	})
}

func (c store) RetryDetach(ctx context.Context, a *cluster.Attachment) error {
	return errorOf(c.writeAttachment(ctx, "retry", a, func(to *datastore.Client) error { return to.RetryDetach(ctx, a) },
		func(_ *request, a *cluster.Attachment) { a.Retried = c.wall() }))
}

func (c store) UnlistVolumes(ctx context.Context, node *cluster.Node, volumes []cluster.VolumeName) (*cluster.Node, error) {
	real := func(to *datastore.Client) error { return errorOf(to.UnlistVolumes(ctx, node, volumes)) }
	return c.writeNode(ctx, fmt.Sprint("unlist ", volumes, " on"), node, real, func(r *request, n *cluster.Node) *cluster.Node {
		c.checkSilent(r, n.Name)
		for _, name := range volumes {
			c.checkNoDryRun(r, c.taken[placement{c.volume(string(name)), n.Name}])
			c.checkUsersAllowed(r, placement{c.volume(string(name)), n.Name})
			c.checkProof(r, placement{c.volume(string(name)), n.Name})
		}
		return c.changeNode(n, func(n *cluster.Node) { n.VolumesInUse = without(n.VolumesInUse, volumes...) })
	})
}

func (c store) writeAttachment(
	ctx context.Context, verb string, a *cluster.Attachment,
	real func(*datastore.Client) error, effect func(*request, *cluster.Attachment),
) (*cluster.Attachment, error) {
	meta := func(a *cluster.Attachment) cluster.Meta { return a.Meta }
	return change(ctx, c, verb+" attachment "+a.PersistentVolume+" on "+a.Node, c.attachments, a, meta, real,
		func(r *request, a *cluster.Attachment) *cluster.Attachment {
			return c.changeAttachment(a, func(a *cluster.Attachment) { effect(r, a) })
		})
}

func (c store) HoldAttachment(ctx context.Context, a *cluster.Attachment) (*cluster.Attachment, error) {
	real := func(to *datastore.Client) error { return errorOf(to.HoldAttachment(ctx, a)) }
	return c.writeAttachment(ctx, "hold", a, real, func(r *request, a *cluster.Attachment) {
		c.checkSilent(r, a.Node)
		at := placement{c.volume(a.PersistentVolume), a.Node}
		c.checkNoDryRun(r, c.taken[at])
		c.checkUsersAllowed(r, at)
		a.Held = a.Held || !a.Deleting
	})
}

func (c store) DeleteAttachment(ctx context.Context, a *cluster.Attachment) error {
	real := func(to *datastore.Client) error { return to.DeleteAttachment(ctx, a) }
	return errorOf(c.writeAttachment(ctx, "delete", a, real, func(r *request, a *cluster.Attachment) {
		at := placement{c.volume(a.PersistentVolume), a.Node}
		c.checkSilent(r, a.Node)
		c.checkUsersAllowed(r, at)
		c.checkNoDryRun(r, c.taken[at])
		c.checkCut(r, at)
		c.witnessed[a.UID] = a.Attached && a.AttacherFinalizer
		if !at.volume.driver.revokes() {
			// This detach cuts nothing off, but lets a waiting replacement attach.
			c.checkProof(r, at)
		}
		a.Deleting = true
	}))
}

func (c store) RemoveHold(ctx context.Context, a *cluster.Attachment) error {
	return errorOf(c.writeAttachment(ctx, "let go of", a, func(to *datastore.Client) error { return to.RemoveHold(ctx, a) },
		func(_ *request, a *cluster.Attachment) { a.Held = false }))
}

func (c store) writePod(
	ctx context.Context, verb string, pod *cluster.Pod,
	real func(*datastore.Client) error, effect func(*request, *cluster.Pod),
) error {
	meta := func(p *cluster.Pod) cluster.Meta { return p.Meta }
	return errorOf(change(ctx, c, verb+" pod "+pod.Name+string(pod.UID), c.pods, pod, meta, real,
		func(r *request, p *cluster.Pod) *cluster.Pod {
			c.checkNoDryRun(r, c.isDeprived(p))
			c.checkPodAllowed(r, p)
			effect(r, p)
			return p
		}))
}

func (c store) MarkPodFailed(ctx context.Context, pod *cluster.Pod) error {
	return c.writePod(ctx, "fail", pod, func(to *datastore.Client) error { return to.MarkPodFailed(ctx, pod) },
		func(r *request, p *cluster.Pod) { c.checkRelease(r, p); c.failPod(p) })
}

func (c store) ForceDeletePod(ctx context.Context, pod *cluster.Pod) error {
	return c.writePod(ctx, "force-delete", pod, func(to *datastore.Client) error { return to.ForceDeletePod(ctx, pod) },
		func(r *request, p *cluster.Pod) { c.checkRelease(r, p); c.deletePod(p, 0) })
}

func (c store) DeletePodGracefully(ctx context.Context, pod *cluster.Pod) error {
	return c.writePod(ctx, "evict", pod, func(to *datastore.Client) error { return to.DeletePodGracefully(ctx, pod) },
		func(r *request, p *cluster.Pod) { c.checkHandBack(r, p); c.deletePod(p, c.owners[p.UID].grace) })
}

func (c store) CreateFence(ctx context.Context, f *cluster.NetworkFence) error {
	return c.ask(ctx, "create fence "+f.Name, func(to *datastore.Client) error { return to.CreateFence(ctx, f) }, func(r *request) error {
		if c.fences.get(f.Name) != nil {
			return errExists
		}
		c.checkNoDryRun(r, slices.ContainsFunc(c.volumes, func(v *volume) bool { return c.taken[placement{v, f.Node}] }))
		c.checkSilent(r, f.Node)
		c.checkFenceAllowed(r, f.Node)
		blockable := slices.DeleteFunc(slices.Clone(c.volumes), func(v *volume) bool { return v.driver != blocking })
		for _, v := range blockable {
			c.checkCut(r, placement{v, f.Node})
		}
		for _, v := range blockable {
			c.takeFromUsers(placement{v, f.Node})
		}
		c.fences.update(f, func(f *cluster.NetworkFence) { f.Meta = c.newMeta(f.Name) })
		c.stir()
		return nil
	})
}

func (c store) writeFence(
	ctx context.Context, verb string, f *cluster.NetworkFence,
	real func(*datastore.Client) error, effect func(*cluster.NetworkFence),
) error {
	return errorOf(change(ctx, c, verb+" fence "+f.Name, c.fences, f, func(f *cluster.NetworkFence) cluster.Meta { return f.Meta }, real,
		func(_ *request, f *cluster.NetworkFence) *cluster.NetworkFence {
			effect(f)
			c.stir()
			return f
		}))
}

func (c store) LiftFence(ctx context.Context, f *cluster.NetworkFence) error {
	return c.writeFence(ctx, "lift", f, func(to *datastore.Client) error { return to.LiftFence(ctx, f) }, func(f *cluster.NetworkFence) {
		c.count(fenceLifted)
		c.fences.update(f, func(f *cluster.NetworkFence) { f.Lifting, f.Done = true, false })
	})
}

// DeleteFence does not unfence.
func (c store) DeleteFence(ctx context.Context, f *cluster.NetworkFence) error {
	return c.writeFence(ctx, "delete", f, func(to *datastore.Client) error { return to.DeleteFence(ctx, f) }, c.fences.remove)
}

// metaOnly is all of a record that the wire needs, and much cheaper to encode.
func metaOnly(record *v1alpha1.NodeFailover) *v1alpha1.NodeFailover {
	return &v1alpha1.NodeFailover{ObjectMeta: record.ObjectMeta}
}

func (c store) SaveRecordSpec(ctx context.Context, record *v1alpha1.NodeFailover) (*v1alpha1.NodeFailover, error) {
	var created *v1alpha1.NodeFailover
	real := func(to *datastore.Client) error { return errorOf(to.SaveRecordSpec(ctx, metaOnly(record))) }
	err := c.ask(ctx, "create record "+record.Name, real, func(*request) error {
		if c.records.get(record.Name) != nil {
			return errExists
		}
		created = c.createRecord(record)
		return nil
	})
	return created, err
}

func (w *world) createRecord(record *v1alpha1.NodeFailover) *v1alpha1.NodeFailover {
	return w.records.put(v1alpha1.NodeFailover{Spec: record.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: record.Name, UID: w.newMeta("").UID, Generation: 1, CreationTimestamp: metav1.NewTime(w.wall().Truncate(time.Second)),
	}})
}

func (c store) writeRecord(
	ctx context.Context, verb string, record *v1alpha1.NodeFailover,
	real func(*datastore.Client) error, effect func(*v1alpha1.NodeFailover),
) error {
	return errorOf(change(ctx, c, verb+" record "+record.Name, c.records, record,
		func(r *v1alpha1.NodeFailover) cluster.Meta {
			return cluster.Meta{UID: r.UID, ResourceVersion: r.ResourceVersion}
		}, real,
		func(_ *request, r *v1alpha1.NodeFailover) *v1alpha1.NodeFailover { effect(r); return r }))
}

func (c store) SaveRecordStatus(ctx context.Context, record *v1alpha1.NodeFailover) error {
	real := func(to *datastore.Client) error { return to.SaveRecordStatus(ctx, metaOnly(record)) }
	return c.writeRecord(ctx, "save", record, real, func(stored *v1alpha1.NodeFailover) {
		c.checkWatchdogProof(&stored.Status, &record.Status)
		c.note("  %s", summary{c.records.update(stored, func(r *v1alpha1.NodeFailover) { r.Status = record.Status })})
	})
}

func (c store) DeleteRecord(ctx context.Context, record *v1alpha1.NodeFailover) error {
	return c.writeRecord(ctx, "delete", record, func(to *datastore.Client) error { return to.DeleteRecord(ctx, record) }, c.records.remove)
}

// summary is a record in one line of a trace.
type summary struct{ record *v1alpha1.NodeFailover }

func (s summary) String() string {
	status := s.record.Status
	parts := []string{string(status.Phase), fmt.Sprint("away=", status.DownAt != nil && status.ReturnedAt == nil)}
	for _, pod := range status.Pods {
		parts = append(parts, fmt.Sprintf("%s%s=%s", pod.Name, pod.UID, pod.Reason))
	}
	for _, v := range status.Volumes {
		parts = append(parts, fmt.Sprintf("%s(proof=%s freed=%t)", v.Name, v.Proof, v.FreedAt != nil))
	}
	return strings.Join(parts, " ")
}
