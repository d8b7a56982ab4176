package attacher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

func (a *Attacher) sync(ctx context.Context, name string) error {
	attachment, err := a.attachments.Get(name)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	handle, err := a.handleOf(attachment)
	if err != nil {
		return err
	}
	a.mu.Lock()
	mode := a.modes[handle]
	a.mu.Unlock()
	if attachment.DeletionTimestamp == nil {
		return a.attach(ctx, attachment.DeepCopy(), mode)
	}
	return a.detach(ctx, attachment.DeepCopy(), mode)
}

// handleOf returns "" for a volume that has no handle, or is gone.
func (a *Attacher) handleOf(attachment *storagev1.VolumeAttachment) (string, error) {
	spec := attachment.Spec.Source.InlineVolumeSpec
	if name := attachment.Spec.Source.PersistentVolumeName; name != nil {
		pv, err := a.volumes.Get(*name)
		// The real attacher keeps a PV with a finalizer until it is detached. This one does not, so the PV may be gone.
		if apierrors.IsNotFound(err) && attachment.DeletionTimestamp != nil {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		spec = &pv.Spec
	}
	if spec == nil || spec.CSI == nil {
		return "", nil
	}
	return spec.CSI.VolumeHandle, nil
}

func (a *Attacher) attach(ctx context.Context, attachment *storagev1.VolumeAttachment, mode Mode) (err error) {
	if attachment.Status.Attached {
		return nil
	}
	if name := attachment.Spec.Source.PersistentVolumeName; name != nil {
		if pv, err := a.volumes.Get(*name); err == nil && pv.DeletionTimestamp != nil {
			return fmt.Errorf("PersistentVolume %s is marked for deletion", pv.Name)
		}
	}
	client, finalizer := a.client.StorageV1().VolumeAttachments(), Finalizer(attachment.Spec.Attacher)
	if mode != NoFinalizer && !slices.Contains(attachment.Finalizers, finalizer) {
		attachment.Finalizers = append(attachment.Finalizers, finalizer)
		if attachment, err = client.Update(ctx, attachment, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	attachment.Status.Attached = true
	_, err = client.UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
	return err
}

func (a *Attacher) backsOff(attachment *storagev1.VolumeAttachment) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.failures[attachment.UID]
	return time.Since(last.at) < BackOff && maps.Equal(last.annotations, attachment.Annotations)
}

func (a *Attacher) detach(ctx context.Context, attachment *storagev1.VolumeAttachment, mode Mode) error {
	client := a.client.StorageV1().VolumeAttachments()
	i := slices.Index(attachment.Finalizers, Finalizer(attachment.Spec.Attacher))
	if i < 0 || mode == DetachHangs || a.backsOff(attachment) {
		return nil
	}
	if mode == DetachFails {
		attachment.Status.DetachError = &storagev1.VolumeError{Time: metav1.Now(), Message: "the storage system is unreachable"}
		_, err := client.UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
		if err == nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.failures[attachment.UID] = failure{time.Now(), attachment.Annotations}
			a.queue.AddAfter(attachment.Name, BackOff)
		}
		return err
	}

	attachment.Finalizers = slices.Delete(attachment.Finalizers, i, i+1)
	if _, err := client.Update(ctx, attachment, metav1.UpdateOptions{}); err != nil || mode == StatusNeverFollows {
		return err
	}
	// With the finalizer gone there is no second pass, so conflicts are settled here.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := client.Get(ctx, attachment.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil || live.UID != attachment.UID {
			return err
		}
		live.Status = storagev1.VolumeAttachmentStatus{Attached: false}
		_, err = client.UpdateStatus(ctx, live, metav1.UpdateOptions{})
		return err
	})
}
