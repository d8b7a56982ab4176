//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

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
	s.start(t, fenced, stuck, unfenced)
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
	stage(t, "the node comes back clean", func(t *testing.T) {
		s.restore(t)
		awaitCleanReturn(t, fenced, stuck)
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

// detaching holds while the attachment to the first pod's node is being deleted.
func (w *writer) detaching(ctx context.Context) error {
	attachment, err := cluster.Client.StorageV1().VolumeAttachments().Get(ctx, w.volume.AttachmentName(w.pod.Spec.NodeName), metav1.GetOptions{})
	if err == nil && attachment.DeletionTimestamp == nil {
		return errors.New("the attachment is not being deleted")
	}
	return err
}
