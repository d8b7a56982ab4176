package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
)

// witness keeps every version of every pod, node and attachment. Polling would miss a state that lasts a moment.
type witness struct {
	mu       sync.Mutex
	versions []version
}

type version struct {
	metav1.Object
	gone bool
}

func startWitness(t *testing.T) *witness {
	w := &witness{}
	note := func(object any, gone bool) {
		if o, ok := object.(metav1.Object); ok {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.versions = append(w.versions, version{o, gone})
		}
	}
	factory := informers.NewSharedInformerFactory(shared.Client, 0)
	for _, informer := range []cache.SharedIndexInformer{
		factory.Core().V1().Pods().Informer(), factory.Core().V1().Nodes().Informer(), factory.Storage().V1().VolumeAttachments().Informer(),
	} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { note(object, false) },
			UpdateFunc: func(_, object any) { note(object, false) },
			DeleteFunc: func(object any) { note(object, true) },
		})
		must(t, err)
	}
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	return w
}

// saw holds once the witness has caught up with that version of the object.
func (w *witness) saw(object metav1.Object) await.Condition {
	return func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		return expect(slices.ContainsFunc(w.versions, func(v version) bool {
			return v.GetUID() == object.GetUID() && v.GetResourceVersion() == object.GetResourceVersion()
		}), "it has not seen version %s of %s", object.GetResourceVersion(), object.GetName())
	}
}

// history is in the order of the writes. The test cluster has one etcd, so versions compare across kinds.
func (w *witness) history() []version {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(w.versions), func(a, b version) int {
		order, _ := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion()) // The API server's are well formed.
		return order
	})
}

// moment is a trial's objects after one write.
type moment struct {
	node *corev1.Node
	// old and new are the volume's attachments to the dying node and to the spare one, or nil.
	old, new *storagev1.VolumeAttachment
}

func attached(a *storagev1.VolumeAttachment) bool { return a != nil && a.Status.Attached }

// replay returns the first thing in a trial's history that must never happen.
func (w *witness) replay(tr *trial) error {
	var now moment
	var proven, released bool
	for _, v := range w.history() {
		var fault error
		switch object := v.Object.(type) {
		case *corev1.Node:
			if object.Name == tr.node.Name {
				now.node = object
			}
		case *storagev1.VolumeAttachment:
			if v.gone {
				object = nil
			}
			switch v.GetName() {
			case tr.volume.AttachmentName(tr.node.Name):
				fault = errors.Join(expect(!released || attached(now.old) || !attached(object), "the volume was attached to the dead node again"),
					expect(proven || !tr.method.proofFirst || v.GetDeletionTimestamp() == nil, "the detach began before the proof"))
				now.old = object
			case tr.volume.AttachmentName(tr.spare.Name):
				now.new = object
			}
			fault = errors.Join(fault, expect(!attached(now.old) || !attached(now.new), "the volume was attached to two nodes"))
		case *corev1.Pod:
			ended := v.gone || object.Status.Phase == corev1.PodFailed || ptr.Deref(object.DeletionGracePeriodSeconds, 1) == 0
			switch {
			case object.Namespace != tr.pod.Namespace || object.Name != tr.pod.Name:
			case object.UID != tr.pod.UID:
				fault = expect(!ended && object.DeletionTimestamp == nil, "the replacement was deleted")
			case ended && !released:
				released = true
				fault = errors.Join(expect(proven, "the pod was released before its proof"),
					expect(hasTaintKey(now.node, types.FailedOverTaint), "the pod was released from a node without our taint"),
					expect(beingDetached(now.old), "the pod was released while its attachment was not held and deleted"))
			}
		}
		if fault != nil {
			return fmt.Errorf("at resourceVersion %s, %w", v.GetResourceVersion(), fault)
		}
		proven = proven || tr.method.proven(now)
	}
	return expect(released, "the witness never saw the pod released")
}

func beingDetached(a *storagev1.VolumeAttachment) bool {
	return a != nil && a.DeletionTimestamp != nil && slices.Contains(a.Finalizers, types.HoldFinalizer)
}

func hasTaintKey(node *corev1.Node, key string) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
