package datastore

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	csitranslation "k8s.io/csi-translation-lib"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// drillName is that of the drill's pod and claim.
const drillName = "drill"

// Drill makes the reads and writes of one drill. It has a namespace of its own, and a copy of the StorageClass
// under the same name. So its claim can be bound to no volume but a new one, and that is deleted with it.
type Drill struct {
	client    *Client
	Namespace string
}

// NewDrill picks the namespace's name, so that it can be removed even if the answer to its creation is lost.
func (c *Client) NewDrill() *Drill {
	return &Drill{client: c, Namespace: "unmoor-drill-" + rand.String(8)}
}

// LiveClass returns nil if there is no such StorageClass.
func (d *Drill) LiveClass(ctx context.Context, name string) (*cluster.DrillClass, error) {
	class, err := d.client.kube.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	found, err := trimmed(class, wrap(err, "reading StorageClass", name), trimDrillClass)
	if found == nil {
		return nil, err
	}
	// A provisioner's name need not be a valid object name, so the CSIDriver is found by a list and not by a get.
	err = errors.Join(
		eachListed(ctx, d.client.kube.StorageV1().CSIDrivers().List, func(driver *storagev1.CSIDriver) {
			if driver.Name == found.Driver && driverResource.Trim(driver).SkipsAttach {
				found.SkipsAttach = true
			}
		}),
		eachListed(ctx, d.client.kube.StorageV1().CSINodes().List, func(node *storagev1.CSINode) {
			isDriver := func(d storagev1.CSINodeDriver) bool { return d.Name == found.Driver }
			found.Registered = found.Registered || slices.ContainsFunc(node.Spec.Drivers, isDriver)
		}),
		eachListed(ctx, d.client.kube.CoreV1().PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
			volume := TrimPersistentVolume(pv).Volume
			if volume.Class.Name == name && volume.MultiNode {
				found.MultiNode = true
			}
		}),
	)
	return found, wrap(err, "looking at the driver and the volumes of StorageClass", name)
}

func trimDrillClass(class *storagev1.StorageClass) *cluster.DrillClass {
	migrated, _ := csitranslation.New().GetCSINameFromInTreeName(class.Provisioner) // It is empty for all but the in-tree names.
	volume := cluster.Volume{
		Driver: cmp.Or(migrated, class.Provisioner),
		Class:  cluster.StorageClass{Name: class.Name, Fencing: fencingOf(class)},
	}
	return &cluster.DrillClass{Mount: cluster.Mount{Volume: withProfile(volume, class.Parameters)}}
}

// LivePod returns nil if there is no pod.
func (d *Drill) LivePod(ctx context.Context) (*cluster.DrillPod, error) {
	pod, err := d.client.kube.CoreV1().Pods(d.Namespace).Get(ctx, drillName, metav1.GetOptions{})
	return trimmed(pod, wrap(err, "reading", "the drill's pod"), func(pod *corev1.Pod) *cluster.DrillPod {
		trim := TrimPod(pod)
		return &cluster.DrillPod{Node: trim.Node, Started: trim.Started, Ended: !trim.Live()}
	})
}

// LiveLastLine returns the last line of the pod's log.
func (d *Drill) LiveLastLine(ctx context.Context) ([]byte, error) {
	line, err := d.client.kube.CoreV1().Pods(d.Namespace).GetLogs(drillName, &corev1.PodLogOptions{TailLines: new(int64(1))}).DoRaw(ctx)
	return line, wrap(err, "reading", "the log of the drill's pod")
}

// LiveWarnings returns the messages of the Warning Events in the namespace.
func (d *Drill) LiveWarnings(ctx context.Context) (messages []string, err error) {
	err = eachListed(ctx, d.client.kube.CoreV1().Events(d.Namespace).List, func(event *corev1.Event) {
		// A claim that waits for its provisioner says so in a Normal Event.
		if event.Type == corev1.EventTypeWarning || event.Reason == "ExternalProvisioning" {
			messages = types.AppendNew(messages, event.Message)
		}
	})
	return messages, wrap(err, "listing the Events in", d.Namespace)
}

// LiveVolumes returns the PersistentVolumes that a provisioner made for the drill. They outlive its claim.
func (d *Drill) LiveVolumes(ctx context.Context) (volumes []*cluster.PersistentVolume, err error) {
	err = eachListed(ctx, d.client.kube.CoreV1().PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
		if pv.Spec.StorageClassName == d.Namespace {
			volumes = append(volumes, TrimPersistentVolume(pv))
		}
	})
	return volumes, wrap(err, "listing", "the PersistentVolumes")
}

// LiveAttachment returns nil if there is none.
func (d *Drill) LiveAttachment(ctx context.Context, name string) (*cluster.Attachment, error) {
	return d.client.liveAttachment(ctx, name)
}

// Detach holds the attachment and deletes it, unless it has changed since it was read.
func (d *Drill) Detach(ctx context.Context, a *cluster.Attachment) error {
	held, err := d.client.patchFinalizer(ctx, a.Name, finalizerPatch{guard: guardFor(a.Meta), Add: []string{types.DrillMark}})
	if err != nil {
		return wrap(err, "holding attachment", a.Name)
	}
	return d.client.DeleteAttachment(ctx, TrimAttachment(held))
}

// Now is Client.Now.
func (d *Drill) Now() types.Now { return d.client.Now() }

// RetryDetach is Client.RetryDetach.
func (d *Drill) RetryDetach(ctx context.Context, a *cluster.Attachment) error {
	return d.client.RetryDetach(ctx, a)
}

// RemoveHold takes the drill's finalizer off the attachment, unless that has changed since it was read.
func (d *Drill) RemoveHold(ctx context.Context, a *cluster.Attachment) error {
	_, err := d.client.patchFinalizer(ctx, a.Name, finalizerPatch{guard: guardFor(a.Meta), Remove: []string{types.DrillMark}})
	return wrap(err, "removing the drill's finalizer from attachment", a.Name)
}

// DeleteClass deletes the copy of the class, if there is one.
func (d *Drill) DeleteClass(ctx context.Context) error {
	if err := d.client.kube.StorageV1().StorageClasses().Delete(ctx, d.Namespace, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return wrap(err, "deleting StorageClass", d.Namespace)
	}
	return nil
}

// Delete deletes the namespace, and reports whether it is gone.
func (d *Drill) Delete(ctx context.Context) (gone bool, err error) {
	err = d.client.kube.CoreV1().Namespaces().Delete(ctx, d.Namespace, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return false, wrap(err, "deleting namespace", d.Namespace)
}
