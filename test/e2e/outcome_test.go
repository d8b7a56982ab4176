//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/storage"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// moved holds once another node has written for a second, in which the old one
// would have written too if it could.
func (w *writer) moved(context.Context) error {
	writes := w.history().Writes
	changes := writes.HandOvers()
	if len(changes) == 0 || len(writes.Since(changes[0].First.Time.Add(time.Second))) == 0 {
		return fmt.Errorf("the journal of %s has: %s", w.name, writes)
	}
	return nil
}

func (w *writer) writesSince(moment time.Time) await.Condition {
	return func(context.Context) error {
		if writes := w.history().Writes; len(writes.Since(moment)) == 0 {
			return fmt.Errorf("its journal has: %s", writes)
		}
		return nil
	}
}

// evicted holds while the first pod is Terminating, and nobody has declared it ended.
func (w *writer) evicted(ctx context.Context) error {
	pod, err := cluster.Client.CoreV1().Pods(w.pod.Namespace).Get(ctx, w.pod.Name, metav1.GetOptions{})
	if err == nil && (pod.UID != w.pod.UID || pod.DeletionTimestamp == nil || pod.Status.Phase != w.pod.Status.Phase) {
		return fmt.Errorf("%s is %s, with UID %s and deadline %v", pod.Name, pod.Status.Phase, pod.UID, pod.DeletionTimestamp)
	}
	return err
}

// stays is evicted with the volume still attached to that pod's node, and to no other.
func (w *writer) stays(ctx context.Context) error {
	return await.All(w.keepsItsVolume, w.evicted)(ctx)
}

func (w *writer) keepsItsVolume(context.Context) error {
	if calls := w.history().Calls; len(calls) != 1 {
		return fmt.Errorf("the storage of %s has served %v", w.name, calls)
	}
	return nil
}

// fencedOut holds once the old pod has tried to write after the new one did, and
// was refused. Without that, a clean journal might only mean that it had stopped.
func (w *writer) fencedOut(context.Context) error {
	history := w.history()
	changes := history.Writes.HandOvers()
	if len(changes) == 0 || len(history.Refused.Since(changes[0].First.Time)) == 0 {
		return fmt.Errorf("accepted: %s; refused: %s", history.Writes, history.Refused)
	}
	return nil
}

// recorded holds while the record gives that reason for the first pod, and those proofs.
func (w *writer) recorded(want reason.Reason, proofs ...v1alpha1.Proof) await.Condition {
	return func(ctx context.Context) error {
		_, entry, err := cluster.RecordOf(ctx, w.pod)
		if err == nil && (entry.Reason != want || !slices.Equal(entry.Proofs, proofs)) {
			return fmt.Errorf("%s is recorded as %s with proofs %v: %s", entry.Name, entry.Reason, entry.Proofs, entry.Message)
		}
		return err
	}
}

// awaitHandOver waits until the writer has moved on the proof of a detach, and checks how.
func (w *writer) awaitHandOver(t *testing.T) {
	t.Helper()
	eventually(t, w.name+" to write on another node", w.moved, w.recorded(reason.Recovered, v1alpha1.ProofDetach))
	t.Logf("%s paused for %s", w.name, w.checkHandOver(t).Round(100*time.Millisecond))
}

// checkHandOver returns the pause, having checked that there was one hand-over with
// no overlap, and that the storage was never attached to both nodes.
func (w *writer) checkHandOver(t *testing.T) time.Duration {
	t.Helper()
	history := w.history()
	handOver, err := history.Writes.Check()
	if err != nil {
		t.Fatalf("%s: %v", w.name, err)
	}
	want := []storage.Call{
		{Operation: storage.Attach, Node: w.pod.Spec.NodeName},
		{Operation: storage.Detach, Node: w.pod.Spec.NodeName},
		{Operation: storage.Attach, Node: handOver.First.Node},
	}
	if !slices.EqualFunc(history.Calls, want, func(a, b storage.Call) bool { return a.Operation == b.Operation && a.Node == b.Node }) {
		t.Fatalf("the storage of %s served %v, want an attach, a detach and an attach to %s", w.name, history.Calls, handOver.First.Node)
	}
	return handOver.Pause()
}

// awaitCleanReturn waits until the outage has left nothing behind but its record,
// and checks that the node's return has not disturbed the writers that moved.
func awaitCleanReturn(t *testing.T, moved ...*writer) {
	t.Helper()
	eventually(t, "the node to be back and clean", cluster.WorkersHealthy, cluster.NoMarks, func(ctx context.Context) error {
		record, _, err := cluster.RecordOf(ctx, moved[0].pod)
		if err == nil && record.Status.Phase != v1alpha1.PhaseCompleted {
			return fmt.Errorf("record %s is %s", record.Name, record.Status.Phase)
		}
		return err
	})
	back := time.Now()
	for _, w := range moved {
		eventually(t, w.name+" to go on writing", w.writesSince(back))
		w.checkHandOver(t)
	}
}
