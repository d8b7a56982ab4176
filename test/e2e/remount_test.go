//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

func TestRemount(t *testing.T) {
	s := newScenario(t)
	detached, asked, future, rolled := &writer{name: "detached"}, &writer{name: "asked"}, &writer{name: "future"}, &writer{name: "rolled"}
	reattached := &writer{name: "reattached"}
	all := []*writer{detached, reattached, asked, future, rolled}
	s.start(t, all...)
	namespace := detached.volume.Namespace

	// On its old node the detached one would wait up to a minute, for Kubernetes to miss the attachment.
	cordon := func(on bool) fault {
		return func(ctx context.Context, node string) error { return cluster.Cordon(ctx, []string{node}, on) }
	}
	s.strike(t, cordon(true), cordon(false))
	// When remounting is turned on, all that is left of this detach is a newer attachment.
	reattached.detachAndAttach(t)
	override(t, settings.NameRemount, "true", "false")
	attachment := detached.volume.AttachmentName(s.victim)
	must(t, cluster.Client.StorageV1().VolumeAttachments().Delete(t.Context(), attachment, metav1.DeleteOptions{}))
	for w, at := range map[*writer]string{asked: strconv.FormatInt(time.Now().Unix(), 10), future: "2099-01-01T00:00:00+02:00"} {
		_, err := cluster.Client.CoreV1().PersistentVolumeClaims(namespace).Patch(t.Context(), w.name, k8stypes.MergePatchType,
			fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, types.RemountRequestedAnnotation, at), metav1.PatchOptions{})
		must(t, err)
	}
	_, err := cluster.Client.AppsV1().StatefulSets(namespace).Patch(t.Context(), rolled.name, k8stypes.MergePatchType,
		[]byte(`{"spec":{"template":{"metadata":{"annotations":{"version":"2"}}}}}`), metav1.PatchOptions{})
	must(t, err)

	var settled []await.Condition
	stage(t, "each pod is replaced, and writes again", func(t *testing.T) {
		for _, w := range all {
			eventually(t, w.name+" to write on another node", w.moved, w.findPod)
			if _, err := w.history().Writes.Check(); err != nil {
				t.Errorf("%s: %v", w.name, err)
			}
			settled = append(settled, w.keepsPod(w.pod.UID))
		}
	})
	stage(t, "once, and not for a rollout", func(t *testing.T) {
		// A second remount that only waited for its back-off would have an Event too.
		settled = append(settled, detached.remounts(reason.VolumeDetached), reattached.remounts(reason.VolumeDetached),
			asked.remounts(reason.RemountRequested), future.remounts(reason.RemountRequested), rolled.remounts())
		consistently(t, "the replacements to stay", settled...)
	})
}

// detachAndAttach does at once what Kubernetes does within a minute of a deleted attachment.
func (w *writer) detachAndAttach(t *testing.T) {
	t.Helper()
	seen := time.Now()
	eventually(t, w.name+" to run for longer than the API server's stamps can blur", w.writesSince(seen.Add(2*time.Second)))
	attachments := cluster.Client.StorageV1().VolumeAttachments()
	old, err := attachments.Get(t.Context(), w.volume.AttachmentName(w.pod.Spec.NodeName), metav1.GetOptions{})
	must(t, err)
	must(t, attachments.Delete(t.Context(), old.Name, metav1.DeleteOptions{}))
	eventually(t, "a new attachment", func(ctx context.Context) error {
		live, err := attachments.Get(ctx, old.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			replacement := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: old.Name}, Spec: old.Spec}
			live, err = attachments.Create(ctx, replacement, metav1.CreateOptions{})
		}
		if err == nil && (live.UID == old.UID || !live.Status.Attached) {
			return fmt.Errorf("attachment %s has the status %+v", live.UID, live.Status)
		}
		return err
	})
}

func (w *writer) keepsPod(uid k8stypes.UID) await.Condition {
	return func(ctx context.Context) error {
		err := w.findPod(ctx)
		if err == nil && w.pod.UID != uid {
			return fmt.Errorf("%s was replaced again", w.pod.Name)
		}
		return err
	}
}

// remounts holds while those are the reasons of all remount Events about the writer's pods.
func (w *writer) remounts(want ...reason.Reason) await.Condition {
	return func(ctx context.Context) error {
		aboutPod := metav1.ListOptions{FieldSelector: "regarding.name=" + w.pod.Name}
		events, err := cluster.Client.EventsV1().Events(w.pod.Namespace).List(ctx, aboutPod)
		if err != nil {
			return err
		}
		var got []reason.Reason
		for _, event := range events.Items {
			if event.Action == "Remount" {
				got = append(got, reason.Reason(event.Reason))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has the Events %v, want %v", w.pod.Name, got, want)
		}
		return nil
	}
}
