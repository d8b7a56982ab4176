package twins

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/twins/workload"
)

const (
	// briefPatience is for a wait that only sets the scene. If it ends too soon, an outage is shorter, and no pair fails of that.
	briefPatience = 8 * time.Second
	// jobBackOff is how long a Job waits before it replaces a failed pod. A second failure doubles it.
	jobBackOff = 10 * time.Second
)

// homes returns the nodes that fail, each with its outage.
func (b *batch) homes() map[string]outage {
	homes := map[string]outage{}
	for _, p := range b.pairs {
		homes[p.selected.home()], homes[p.vetoed.home()] = p.outage, p.outage
	}
	return homes
}

func (b *batch) takePromises(ctx context.Context) (err error) {
	if err := b.product.awaitManager(ctx); err != nil {
		return err
	}
	if err := b.awaitFences(ctx); err != nil {
		return err
	}
	plans := map[string][]answer{}
	for _, p := range b.pairs {
		home := p.selected.home()
		if _, asked := plans[home]; !asked {
			if plans[home], err = b.product.plan(ctx, home); err != nil {
				return err
			}
		}
		b.notePromise(p, plans[home])
	}
	if *pause {
		_, err = b.product.run(ctx, "settings", "set", "paused", "true")
	}
	return err
}

func (b *batch) notePromise(p *pair, plan []answer) {
	t := p.selected
	for _, pod := range t.pods {
		var moves bool
		if i := slices.IndexFunc(plan, func(a answer) bool { return a.Namespace == pod.Namespace && a.Name == pod.Name }); i >= 0 {
			moves = plan[i].Moves
			p.evidence = append(p.evidence, fmt.Sprintf("plan: %s %s: %s", pod.Name, plan[i].Reason, plan[i].Message))
		}
		if moves {
			p.promise.Pods = append(p.promise.Pods, pod.Name)
		}
		// A pod with no controller has asked to be deleted, and nobody expects a replacement.
		replaced := moves && len(pod.OwnerReferences) > 0 && !t.CannotRegroup()
		if b.works(pod) && (replaced || pod.Spec.NodeName != t.home()) {
			p.promise.Working++
		}
	}
}

// breakNodes returns when the product has done what it is going to do while the nodes are away.
func (b *batch) breakNodes(ctx context.Context) error {
	if err := b.cordonForReboot(ctx, true); err != nil {
		return err
	}
	for name, outage := range b.homes() {
		b.broken.Store(name, true)
		if node := b.Kubelets.Node(name); outage == partition {
			node.Partition()
		} else {
			node.PowerOff()
		}
	}
	down := b.everyHome(outages, func(node *corev1.Node) bool { return !nodeReady(node) })
	if err := await.Eventually(ctx, waitLimit, "the nodes to be missed", down); err != nil {
		return err
	}
	return b.settle(ctx, briefPatience, func(context.Context) error {
		for _, p := range b.pairs {
			stayed := func(pod string) bool { return slices.Contains(b.observe(p.selected, hazards{}).Pods, pod) }
			if slices.ContainsFunc(p.promise.Pods, stayed) && !p.selected.CannotRegroup() {
				return fmt.Errorf("pair %d has not moved", p.number)
			}
		}
		return nil
	})
}

func (b *batch) restoreNodes(ctx context.Context) error {
	for name, outage := range b.homes() {
		switch node := b.Kubelets.Node(name); outage {
		case partition:
			node.Heal()
		case reboot:
			node.PowerOn()
		case loss:
		}
	}
	b.agents.bootAfterReset()
	if err := b.cordonForReboot(ctx, false); err != nil {
		return err
	}
	short := []outage{partition, reboot}
	back, untainted := b.everyHome(short, nodeReady), b.everyHome(short, func(node *corev1.Node) bool { return len(node.Spec.Taints) == 0 })
	if err := await.Eventually(ctx, waitLimit, "the returns and the evictions", await.All(back, b.evicted)); err != nil {
		return err
	}
	if err := b.settle(ctx, briefPatience, untainted); err != nil {
		return err
	}
	return b.eachTwin(ctx, func(ctx context.Context, t *twin) error {
		if !t.Refusal.Lifted {
			return nil
		}
		return b.label(ctx, t, workload.RefusalLabel, "nothing")
	})
}

func (b *batch) everyHome(among []outage, holds func(*corev1.Node) bool) await.Condition {
	return func(context.Context) error {
		for name, outage := range b.homes() {
			node, err := b.nodes.Get(name)
			if err != nil {
				return err
			}
			if slices.Contains(among, outage) && !holds(node) {
				return fmt.Errorf("node %s has Ready %t, and the taints %v", name, nodeReady(node), node.Spec.Taints)
			}
		}
		return nil
	}
}

// evicted looks only at the vetoed twins, whose pods nobody but Kubernetes touches.
func (b *batch) evicted(context.Context) error {
	for _, p := range b.pairs {
		if p.outage != loss || p.vetoed.Refusal.Of == workload.AnyDeletion {
			continue
		}
		for _, pod := range b.replicas(p.vetoed) {
			if pod.Spec.NodeName == p.vetoed.home() && pod.DeletionTimestamp == nil {
				return fmt.Errorf("%s/%s has not been evicted", pod.Namespace, pod.Name)
			}
		}
	}
	return nil
}

// awaitVerdict passes a batch as soon as it is calm and has no fault. It fails one only after patience, which outlasts the retries of
// Kubernetes' controllers.
func (b *batch) awaitVerdict(ctx context.Context) error {
	if err := b.settle(ctx, *patience, await.All(b.judgePairs, b.noJobBacksOff)); err != nil {
		return err
	}
	if faultless := b.judgePairs(ctx) == nil; faultless {
		return nil
	}
	return b.gatherEvidence(ctx)
}

func (b *batch) judgePairs(context.Context) (err error) {
	found := b.hazards()
	for _, p := range b.pairs {
		p.selected.after, p.vetoed.after = b.observe(p.selected, found), b.observe(p.vetoed, found)
		if p.judge(); len(p.faults) > 0 {
			err = fmt.Errorf("pair %d has a fault", p.number)
		}
	}
	return err
}

// noJobBacksOff keeps a selected Job that is down from passing only because the vetoed one has yet to make its replacement.
func (b *batch) noJobBacksOff(context.Context) error {
	for _, p := range b.pairs {
		t, replicas := p.vetoed, len(p.vetoed.Replicas)
		bothShort := t.after.Ready < replicas && p.selected.after.Ready < replicas
		if t.Kind == workload.Job && bothShort && !t.after.Failed && b.quietIn(t.Namespace) < time.Duration(replicas)*jobBackOff+calm {
			return fmt.Errorf("the Job in %s may be backing off", t.Namespace)
		}
	}
	return nil
}
