//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/bench/result"
)

// move makes the method's API calls, and returns once the pod writes on another node.
func (w *writer) move(ctx context.Context) (err error) {
	switch w.method {
	case result.Unmoor, result.Kubernetes:
	case result.OutOfService:
		if err = eventually(ctx, "Ready=Unknown", w.nodeUnknown); err == nil {
			err = w.SetOutOfService(ctx, w.node, true)
		}
	case result.AttachmentThenPod:
		if err = eventually(ctx, "Ready=Unknown", w.nodeUnknown); err == nil {
			err = w.deleteAttachmentThenPod(ctx)
		}
	case result.Longhorn:
		err = w.replayLonghorn(ctx)
	}
	if err == nil {
		err = eventually(ctx, w.volume.Name+" to write on another node", w.moved)
	}
	if err == nil && w.method == result.OutOfService {
		err = w.SetOutOfService(ctx, w.node, false)
	}
	return err
}

// nodeUnknown waits for the taint that follows Ready=Unknown at once. Without it
// a replacement could be scheduled to the dead node.
func (w *writer) nodeUnknown(ctx context.Context) error {
	node, err := w.Client.CoreV1().Nodes().Get(ctx, w.node, metav1.GetOptions{})
	if err == nil && !hasTaint(node, corev1.TaintNodeUnreachable) {
		return fmt.Errorf("%s has the taints %v", w.node, node.Spec.Taints)
	}
	return err
}

func (w *writer) replayLonghorn(ctx context.Context) error {
	var deadline time.Time
	err := eventually(ctx, "the pod to be Terminating", func(ctx context.Context) error {
		pod, err := w.livePod(ctx)
		if err != nil {
			return err
		}
		if pod.DeletionTimestamp == nil {
			return errors.New("it is not")
		}
		deadline = pod.DeletionTimestamp.Time
		return nil
	})
	if err != nil {
		return err
	}
	if err := w.deleteAttachment(ctx); err != nil {
		return err
	}
	time.Sleep(time.Until(deadline))
	// Kubernetes may have attached the volume there again, which would cost the baseline 6 minutes.
	return w.deleteAttachmentThenPod(ctx)
}

func (w *writer) deleteAttachmentThenPod(ctx context.Context) error {
	if err := w.deleteAttachment(ctx); err != nil {
		return err
	}
	return w.Client.CoreV1().Pods(namespace).Delete(ctx, w.pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(w.pod.UID)),
	})
}

func (w *writer) deleteAttachment(ctx context.Context) error {
	return eventually(ctx, "the attachment to be gone", func(ctx context.Context) error {
		err := w.Client.StorageV1().VolumeAttachments().Delete(ctx, w.volume.AttachmentName(w.node), metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, errors.New("it is still there"))
	})
}
