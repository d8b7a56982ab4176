//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
)

// watcher notes what polling would time badly, or miss.
type watcher struct {
	stop func()

	mu sync.Mutex
	// These hold, by an attachment's name, when it was first seen, and when it was first seen held or being deleted.
	created, touched map[string]time.Time
	// tainted is when a node was last seen with unmoor's taint.
	tainted time.Time
	// nodeDeleted is when a Node was last seen to go.
	nodeDeleted time.Time
	renewals    map[string][]time.Time
}

func watch(ctx context.Context, client kubernetes.Interface) (*watcher, error) {
	ctx, cancel := context.WithCancel(ctx)
	factory := informers.NewSharedInformerFactory(client, 0)
	w := &watcher{created: map[string]time.Time{}, touched: map[string]time.Time{}, renewals: map[string][]time.Time{}}
	w.stop = func() {
		cancel()
		factory.Shutdown()
	}
	var errs []error
	for _, informer := range []cache.SharedIndexInformer{
		factory.Storage().V1().VolumeAttachments().Informer(),
		factory.Core().V1().Nodes().Informer(),
		factory.Coordination().V1().Leases().Informer(),
	} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: w.see, UpdateFunc: func(_, object any) { w.see(object) }, DeleteFunc: w.seeDeleted,
		})
		errs = append(errs, err)
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return w, errors.Join(errs...)
}

func (w *watcher) see(object any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	switch o := object.(type) {
	case *storagev1.VolumeAttachment:
		if w.created[o.Name].IsZero() {
			w.created[o.Name] = now
		}
		if w.touched[o.Name].IsZero() && (o.DeletionTimestamp != nil || slices.Contains(o.Finalizers, types.HoldFinalizer)) {
			w.touched[o.Name] = now
		}
	case *corev1.Node:
		if hasTaint(o, types.FailedOverTaint) {
			w.tainted = now
		}
	case *coordinationv1.Lease:
		if o.Namespace == corev1.NamespaceNodeLease && o.Spec.RenewTime != nil {
			w.renewals[o.Name] = append(w.renewals[o.Name], o.Spec.RenewTime.Time)
		}
	}
}

func (w *watcher) seeDeleted(object any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, isNode := object.(*corev1.Node); isNode {
		w.nodeDeleted = time.Now()
	}
}

func (w *watcher) lastNodeDeletion() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.nodeDeleted
}

// attachment returns when one was created, and when it was held or deleted. Either may be zero.
func (w *watcher) attachment(name string) (created, touched time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.created[name], w.touched[name]
}

func (w *watcher) taintedSince(moment time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tainted.After(moment)
}

// renewedSince holds once the watch has brought a renewal of the node's Lease from after a moment.
func (w *watcher) renewedSince(node string, moment time.Time) await.Condition {
	return func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !slices.ContainsFunc(w.renewals[node], moment.Before) {
			return errors.New("the watch has brought no renewal since the fault")
		}
		return nil
	}
}

// longestSilence looks at the pauses in a node's renewals that ended after a moment.
func (w *watcher) longestSilence(node string, since time.Time) (longest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	renewals := w.renewals[node]
	for i := 1; i < len(renewals); i++ {
		if renewals[i].After(since) {
			longest = max(longest, renewals[i].Sub(renewals[i-1]))
		}
	}
	return longest
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}
