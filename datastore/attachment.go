package datastore

import (
	"context"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

var attachmentResource = cache.Resource[*storagev1.VolumeAttachment, cluster.Attachment]{
	Name: "volumeattachments", Essential: true,
	Example: &storagev1.VolumeAttachment{}, Trim: TrimAttachment, Same: cache.SameButForVersion[cluster.Attachment],
	Indexes: []cache.Index[cluster.Attachment]{snapshot.AttachmentsByNode, snapshot.AttachmentsByVolume, snapshot.HeldAttachmentsByNode},
}

// CachedAttachmentCount counts a node's attachments.
func (s *Store) CachedAttachmentCount(node string) int {
	return len(s.Attachments.By(snapshot.AttachmentsByNode, node))
}

// maxDriverError keeps a driver's error from filling the record.
const maxDriverError = 200

// TrimAttachment keeps what decisions read.
func TrimAttachment(va *storagev1.VolumeAttachment) *cluster.Attachment {
	a := &cluster.Attachment{
		Meta: cache.MetaOf(va), Node: cache.Intern(va.Spec.NodeName), PersistentVolume: ptr.Deref(va.Spec.Source.PersistentVolumeName, ""),
		Created: va.CreationTimestamp.Time, Attached: va.Status.Attached, Deleting: va.DeletionTimestamp != nil,
		Held:              slices.Contains(va.Finalizers, types.HoldFinalizer),
		AttacherFinalizer: slices.Contains(va.Finalizers, cluster.AttacherFinalizer(va.Spec.Attacher)),
	}
	// Text that is no time means that there has been no retry.
	a.Retried, _ = time.Parse(time.RFC3339Nano, va.Annotations[types.RetriedAnnotation])
	if failure := va.Status.DetachError; failure != nil {
		a.DetachError = Truncate(failure.Message, maxDriverError)
	}
	return a
}

// LiveAttachment returns nil only if the API server says that there is no such attachment.
func (c *Client) LiveAttachment(ctx context.Context, name string) (*cluster.Attachment, error) {
	va, err := c.kube.StorageV1().VolumeAttachments().Get(ctx, name, metav1.GetOptions{})
	return Trimmed(va, Wrap(err, "reading attachment", name), TrimAttachment)
}

// finalizerPatch changes our finalizer by a strategic merge, which cannot touch another's.
type finalizerPatch struct {
	guard
	Add    []string `json:"finalizers,omitempty"`
	Remove []string `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
}

func (c *Client) patchFinalizer(ctx context.Context, name string, change finalizerPatch) (*storagev1.VolumeAttachment, error) {
	body := patch[finalizerPatch, none, none]{Metadata: change}
	return c.kube.StorageV1().VolumeAttachments().Patch(ctx, name, k8stypes.StrategicMergePatchType, body.bytes(), metav1.PatchOptions{})
}

// HoldAttachment adds our finalizer.
func (c *Client) HoldAttachment(ctx context.Context, a *cluster.Attachment) (*cluster.Attachment, error) {
	return c.AddFinalizer(ctx, a, types.HoldFinalizer)
}

// AddFinalizer fails if the attachment has changed since it was read, and otherwise returns the new version.
func (c *Client) AddFinalizer(ctx context.Context, a *cluster.Attachment, finalizer string) (*cluster.Attachment, error) {
	va, err := c.patchFinalizer(ctx, a.Name, finalizerPatch{guard: guardFor(a.Meta), Add: []string{finalizer}})
	if err != nil {
		return nil, Wrap(err, "holding attachment", a.Name)
	}
	return TrimAttachment(va), nil
}

// DeleteAttachment asks for a detach, unless the attachment has changed since it was read.
func (c *Client) DeleteAttachment(ctx context.Context, a *cluster.Attachment) error {
	return Wrap(c.kube.StorageV1().VolumeAttachments().Delete(ctx, a.Name, ifUnchanged(a.Meta)), "deleting attachment", a.Name)
}

// RetryDetach changes an annotation, unless the attachment has changed since it was read. The
// external-attacher then tries again at once, where it would have backed off for minutes.
func (c *Client) RetryDetach(ctx context.Context, a *cluster.Attachment) error {
	now := c.Now().Server.UTC().Format(time.RFC3339Nano)
	body := patch[annotating, none, none]{Metadata: annotating{guardFor(a.Meta), map[string]*string{types.RetriedAnnotation: &now}}}
	_, err := c.kube.StorageV1().VolumeAttachments().Patch(ctx, a.Name, k8stypes.MergePatchType, body.bytes(), metav1.PatchOptions{})
	return Wrap(err, "asking for another try to detach", a.Name)
}

// RemoveHold removes our finalizer.
func (c *Client) RemoveHold(ctx context.Context, a *cluster.Attachment) error {
	return c.RemoveFinalizer(ctx, a, types.HoldFinalizer)
}

// RemoveFinalizer fails if the attachment has changed since it was read.
func (c *Client) RemoveFinalizer(ctx context.Context, a *cluster.Attachment, finalizer string) error {
	_, err := c.patchFinalizer(ctx, a.Name, finalizerPatch{guard: guardFor(a.Meta), Remove: []string{finalizer}})
	return Wrap(err, "removing our finalizer from attachment", a.Name)
}
