// Package drill makes the requests of `unmoor drill`.
package drill

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// drillName is that of the drill's pod and claim.
const drillName = "drill"

// Client makes the reads and writes of one drill. It has a namespace of its own, and a copy of the StorageClass
// under the same name. So its claim can be bound to no volume but a new one, and that is deleted with it.
type Client struct {
	*datastore.Client
	Namespace string
}

// New picks the namespace's name, so that it can be removed even if the answer to its creation is lost.
func New(c *datastore.Client) *Client {
	return &Client{Client: c, Namespace: "unmoor-drill-" + rand.String(8)}
}

// LiveClass returns nil if there is no such StorageClass.
func (d *Client) LiveClass(ctx context.Context, name string) (*cluster.DrillClass, error) {
	class, err := d.Kube().StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	found, err := datastore.Trimmed(class, datastore.Wrap(err, "reading StorageClass", name), datastore.TrimDrillClass)
	if found == nil {
		return nil, err
	}
	// A provisioner's name need not be a valid object name, so the CSIDriver is found by a list and not by a get.
	err = errors.Join(
		datastore.EachListed(ctx, d.Kube().StorageV1().CSIDrivers().List, func(driver *storagev1.CSIDriver) {
			if driver.Name == found.Driver && !ptr.Deref(driver.Spec.AttachRequired, true) {
				found.SkipsAttach = true
			}
		}),
		datastore.EachListed(ctx, d.Kube().StorageV1().CSINodes().List, func(node *storagev1.CSINode) {
			isDriver := func(d storagev1.CSINodeDriver) bool { return d.Name == found.Driver }
			found.Registered = found.Registered || slices.ContainsFunc(node.Spec.Drivers, isDriver)
		}),
		datastore.EachListed(ctx, d.Kube().CoreV1().PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
			volume := datastore.TrimPersistentVolume(pv).Volume
			if volume.Class.Name == name && volume.MultiNode {
				found.MultiNode = true
			}
		}),
	)
	return found, datastore.Wrap(err, "looking at the driver and the volumes of StorageClass", name)
}

// LivePod returns nil if there is no pod.
func (d *Client) LivePod(ctx context.Context) (*cluster.DrillPod, error) {
	pod, err := d.Kube().CoreV1().Pods(d.Namespace).Get(ctx, drillName, metav1.GetOptions{})
	return datastore.Trimmed(pod, datastore.Wrap(err, "reading", "the drill's pod"), func(pod *corev1.Pod) *cluster.DrillPod {
		trim := datastore.TrimPod(pod)
		return &cluster.DrillPod{Node: trim.Node, Started: trim.Started, Ended: !trim.Live()}
	})
}

// LiveLastLine returns the last line of the pod's log.
func (d *Client) LiveLastLine(ctx context.Context) ([]byte, error) {
	line, err := d.Kube().CoreV1().Pods(d.Namespace).GetLogs(drillName, &corev1.PodLogOptions{TailLines: new(int64(1))}).DoRaw(ctx)
	return line, datastore.Wrap(err, "reading", "the log of the drill's pod")
}

// LiveWarnings returns the messages of the Warning Events in the namespace.
func (d *Client) LiveWarnings(ctx context.Context) (messages []string, err error) {
	err = datastore.EachListed(ctx, d.Kube().CoreV1().Events(d.Namespace).List, func(event *corev1.Event) {
		// A claim that waits for its provisioner says so in a Normal Event.
		if event.Type == corev1.EventTypeWarning || event.Reason == "ExternalProvisioning" {
			messages = types.AppendNew(messages, event.Message)
		}
	})
	return messages, datastore.Wrap(err, "listing the Events in", d.Namespace)
}

// LiveVolumes returns the PersistentVolumes that a provisioner made for the drill. They outlive its claim.
func (d *Client) LiveVolumes(ctx context.Context) (volumes []*cluster.PersistentVolume, err error) {
	err = datastore.EachListed(ctx, d.Kube().CoreV1().PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
		if pv.Spec.StorageClassName == d.Namespace {
			volumes = append(volumes, datastore.TrimPersistentVolume(pv))
		}
	})
	return volumes, datastore.Wrap(err, "listing", "the PersistentVolumes")
}

// Detach holds the attachment and deletes it, unless it has changed since it was read.
func (d *Client) Detach(ctx context.Context, a *cluster.Attachment) error {
	held, err := d.AddFinalizer(ctx, a, types.DrillMark)
	if err != nil {
		return err
	}
	return d.DeleteAttachment(ctx, held)
}

// RemoveHold takes the drill's finalizer off the attachment, unless that has changed since it was read.
func (d *Client) RemoveHold(ctx context.Context, a *cluster.Attachment) error {
	return d.RemoveFinalizer(ctx, a, types.DrillMark)
}

// DeleteClass deletes the copy of the class, if there is one.
func (d *Client) DeleteClass(ctx context.Context) error {
	if err := d.Kube().StorageV1().StorageClasses().Delete(ctx, d.Namespace, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return datastore.Wrap(err, "deleting StorageClass", d.Namespace)
	}
	return nil
}

// Delete deletes the namespace, and reports whether it is gone.
func (d *Client) Delete(ctx context.Context) (gone bool, err error) {
	err = d.Kube().CoreV1().Namespaces().Delete(ctx, d.Namespace, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return false, datastore.Wrap(err, "deleting namespace", d.Namespace)
}
