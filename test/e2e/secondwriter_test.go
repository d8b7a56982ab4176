//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/journal"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// A partitioned node looks dead to Kubernetes, and goes on writing.
func TestPartition(t *testing.T) {
	s := newScenario(t)
	fenced := &writer{name: "fenced"}
	stuck := &writer{name: "stuck", owner: "Deployment", detach: csidriver.Hangs}
	unfenced := &writer{name: "unfenced", driver: rig.SecondDriver, detach: csidriver.DoesNotRevoke}
	failing := &writer{name: "failing", detach: csidriver.Fails}
	s.start(t, fenced, stuck, unfenced, failing)
	s.strike(t, cluster.Provider.Partition, cluster.Provider.Heal)

	stage(t, "one hand-over and no overlap", func(t *testing.T) {
		fenced.awaitHandOver(t)
		eventually(t, "the old pod to be refused", fenced.fencedOut)
	})
	stage(t, "the same check fails with no revocation and the method none", unfenced.awaitOverlap)
	stage(t, "a pod waits for as long as its detach hangs", func(t *testing.T) {
		eventually(t, "the detach to be asked for", stuck.detaching)
		consistently(t, "the pod to stay", stuck.stays)
		stuck.setDetach(csidriver.Revokes)
		stuck.awaitHandOver(t)
		eventually(t, "the old pod to be refused", stuck.fencedOut)
	})
	stage(t, "a detach that fails is tried again within seconds", failing.awaitRetries)
	stage(t, "the node comes back clean", func(t *testing.T) {
		s.restore(t)
		awaitCleanReturn(t, fenced, stuck, failing)
	})
}

// A frozen node writes again the moment it is thawed, before it can learn anything.
func TestFreeze(t *testing.T) {
	skipIfShort(t)
	s := newScenario(t)
	fenced := &writer{name: "fenced"}
	unfenced := &writer{name: "unfenced", driver: rig.SecondDriver, detach: csidriver.DoesNotRevoke}
	s.start(t, fenced, unfenced)
	s.strike(t, cluster.Provider.Freeze, cluster.Provider.Thaw)

	stage(t, "pods write on another node", func(t *testing.T) {
		fenced.awaitHandOver(t)
		eventually(t, "the unfenced pod to move", unfenced.moved)
		// No harm is done yet, or the node was not really frozen.
		unfenced.checkHandOver(t)
	})
	stage(t, "one hand-over and no overlap after the thaw", func(t *testing.T) {
		s.restore(t)
		eventually(t, "the old pod to be refused", fenced.fencedOut)
		fenced.checkHandOver(t)
	})
	stage(t, "the same check fails with no revocation and the method none", unfenced.awaitOverlap)
	stage(t, "the node comes back clean", func(t *testing.T) { awaitCleanReturn(t, fenced) })
}

// awaitOverlap is the control: it shows that the journal's check can fail.
func (w *writer) awaitOverlap(t *testing.T) {
	var overlap journal.Overlap
	eventually(t, "two writers", w.recorded(reason.Recovered, v1alpha1.ProofAccepted), func(context.Context) error {
		writes := w.history().Writes
		if _, err := writes.Check(); !errors.As(err, &overlap) {
			return fmt.Errorf("the journal has: %s", writes)
		}
		return nil
	})
	t.Logf("as expected, %v", overlap)
}

// awaitRetries lets the detach fail until the attacher's own wait, which starts at 1 s and
// doubles, is over a minute. Then it repairs the storage.
func (w *writer) awaitRetries(t *testing.T) {
	const failures, longestWait = 7, 10 * time.Second
	handle := w.volume.VolumeHandle()
	eventually(t, "the detach to fail again and again", w.recorded(reason.DetachStuck), func(context.Context) error {
		if failed := cluster.CSI.FailedDetaches(handle); len(failed) < failures {
			return fmt.Errorf("it has failed at %v", failed)
		}
		return nil
	})
	must(t, w.stays(t.Context()))
	w.setDetach(csidriver.Revokes)
	w.awaitHandOver(t)

	attempts := append(cluster.CSI.FailedDetaches(handle), w.history().Calls[1].Time)
	var waits []time.Duration
	for i, attempt := range attempts[1:] {
		waits = append(waits, attempt.Sub(attempts[i]).Round(100*time.Millisecond))
	}
	t.Logf("the waits between the attempts were %v", waits)
	if slices.Max(waits) > longestWait {
		t.Errorf("want none above %s", longestWait)
	}
}

// detaching holds while the attachment to the first pod's node is being deleted.
func (w *writer) detaching(ctx context.Context) error {
	name := w.volume.AttachmentName(w.pod.Spec.NodeName)
	attachment, err := cluster.Client.StorageV1().VolumeAttachments().Get(ctx, name, metav1.GetOptions{})
	if err == nil && attachment.DeletionTimestamp == nil {
		return errors.New("the attachment is not being deleted")
	}
	return err
}
