//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/test/e2e/storage"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// trial is a run in progress.
type trial struct {
	*cluster
	result.Run
	dice *rand.Rand

	// leader and standby are the managers as they were before the fault.
	leader, standby *corev1.Pod
	// spares are the nodes that have no manager.
	spares []string
	// writers begins with the one that is left to unmoor.
	writers []*writer
	// wantCommands are those that the power devices must get, in order.
	wantCommands []provider.PowerCommand
	// harmless is true if the fault must cause no failover.
	harmless bool
	// mayStay is true if it may end before a failover does, or before one begins.
	mayStay bool
	// mayReset are the nodes whose watchdogs may fire.
	mayReset []string
}

func (t *trial) perform(ctx context.Context, s scenario) error {
	err := eventually(ctx, "a healthy cluster", t.clean, t.CSI.Ready, t.noWriters, func(ctx context.Context) (err error) {
		t.leader, t.standby, err = t.ReadyManagers(ctx)
		return err
	})
	if err == nil && (s.devices || s.platform != nil) {
		err = eventually(ctx, "the devices", t.DevicesReady)
	}
	if err != nil {
		return err
	}
	t.spares = t.workersBut(t.leader.Spec.NodeName, t.standby.Spec.NodeName)

	if err = s.run(t, ctx); err == nil {
		err = eventually(ctx, "the nodes to be clean", t.clean)
	}
	// The journals are read last, so that they cover the node's return.
	for _, w := range t.writers {
		if err == nil {
			err = eventually(ctx, w.volume.Name+" to go on writing", w.writesAfter(time.Now()))
		}
	}
	err = errors.Join(err, t.commandsAsWanted(ctx), t.resetsAsAllowed(ctx))
	// These volumes move more than once, which that scenario checks for itself.
	if t.Scenario != result.Partitions {
		err = errors.Join(err, t.collect(ctx))
	}
	t.pastCommands += len(t.Commands)
	t.pastResets += len(t.Resets)
	for _, w := range t.writers {
		if err == nil {
			err = t.Client.AppsV1().StatefulSets(namespace).Delete(ctx, w.volume.Name, metav1.DeleteOptions{})
		}
	}
	return err
}

func (t *trial) clean(ctx context.Context) error {
	return await.All(t.WorkersHealthy, t.NoMarks, t.RecordsClosed)(ctx)
}

func (t *trial) workersBut(nodes ...string) []string {
	return slices.DeleteFunc(t.nodes.Workers(), func(node string) bool { return slices.Contains(nodes, node) })
}

// collect fills the result in from the storage and from unmoor's records.
func (t *trial) collect(ctx context.Context) error {
	t.Volumes = map[result.Method]result.Volume{}
	var errs []error
	for _, w := range t.writers {
		history := w.history()
		volume := result.Volume{Overlaps: len(history.Writes.Overlaps()), Refused: len(history.Refused), Calls: history.Calls}
		if changes := history.Writes.HandOvers(); len(changes) > 0 {
			volume.LastWrite, volume.FirstWrite = changes[0].Last.Time, changes[0].First.Time
		}
		if volume.Overlaps > 0 {
			errs = append(errs, fmt.Errorf("%s had two writers: %s", w.volume.Name, history.Writes))
		}
		// Of several writers with one method only the last is kept, with the overlaps of them all.
		volume.Overlaps += t.Volumes[w.method].Overlaps
		t.Volumes[w.method] = volume
		// A pod that never started has no record, and nor has one that nothing happened to.
		if w.pod != nil && !t.harmless {
			errs = append(errs, t.collectSteps(ctx, w))
		}
	}
	return errors.Join(errs...)
}

func (t *trial) collectSteps(ctx context.Context, w *writer) error {
	record, entry, err := t.RecordOf(ctx, w.pod)
	if w.method != result.Unmoor {
		if err == nil && entry.StartedAt != nil {
			return fmt.Errorf("unmoor had a hand in the baseline %s", w.method)
		}
		return nil
	}
	if t.mayStay && errors.Is(err, rig.ErrNoRecord) && len(w.history().Writes.HandOvers()) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	t.Steps = result.Steps{
		LastRenewal: moment(record.Status.LeaseRenewTime), DownAt: moment(record.Status.DownAt), ReturnedAt: moment(record.Status.ReturnedAt),
		StartedAt: moment(entry.StartedAt), FencedAt: moment(entry.FencedAt),
		ReleasedAt: moment(entry.ReleasedAt), FreedAt: moment(entry.FreedAt),
	}
	for _, call := range w.history().Calls {
		if call.Operation == storage.Attach && call.Node != w.node {
			t.Steps.AttachedAt = call.Time
			t.Steps.AttachmentAt, _ = t.seen.attachment(w.volume.AttachmentName(call.Node))
			break
		}
	}
	want := v1alpha1.ProofNodeOff
	if t.timeout > 0 {
		want = v1alpha1.ProofWatchdog
	}
	// A pod needs no proof if it stayed, or if its node was back in time to stop it.
	releasedDuringFault := !t.Steps.ReleasedAt.IsZero() && t.Steps.ReleasedAt.Before(t.HealedAt)
	if (!t.mayStay || releasedDuringFault) && w.nodeOff && !slices.Equal(entry.Proofs, []v1alpha1.Proof{want}) {
		return fmt.Errorf("%s has the proofs %v", w.volume.Name, entry.Proofs)
	}
	return t.collectWatchdog(record)
}

func moment(t *metav1.MicroTime) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}

func (t *trial) summary() string {
	if t.Scenario == result.Partitions {
		return fmt.Sprintf("the taints outlasted the partitions by %v", t.TaintOutlasted)
	}
	parts := []string{strings.TrimSpace(t.Fault + " " + t.Healing)}
	for _, w := range t.writers {
		if volume := t.Volumes[w.method]; volume.Moved() {
			parts = append(parts, fmt.Sprintf("%s %.1f s", w.method, volume.Pause().Seconds()))
		} else {
			parts = append(parts, "the pod stayed")
		}
	}
	if len(t.Commands) > 0 {
		parts = append(parts, fmt.Sprint("commands ", t.Commands))
	}
	if len(t.Resets) > 0 {
		parts = append(parts, fmt.Sprint("resets ", t.Resets))
	}
	return strings.Join(parts, "; ")
}
