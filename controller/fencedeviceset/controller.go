// Package fencedeviceset is the loop that keeps a FenceDevice for each node whose machine a FenceDeviceSet finds.
package fencedeviceset

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	writesAtOnce = 4
	// outageRecheck is how often a set looks whether a deleted node's outage is over.
	outageRecheck = 10 * time.Second
)

// Controller has one loop for the sets, and one for their addresses, so that a dead address keeps no other waiting.
// A third follows the chart's values.
type Controller struct {
	chart     *loop.Loop[string]
	declared  cache.Lister[cluster.ConfigMap]
	sets      *loop.Loop[string]
	addresses *loop.Loop[target]
	store     *datastore.Store
	objects   cache.Lister[v1alpha1.FenceDeviceSet]
	pool      *pool.Pool
	emit      func(datastore.Event)
	log       logrus.FieldLogger

	mu    sync.Mutex
	scans map[string]*scans
}

// New wires a controller to a store that has not been started.
func New(
	ctx context.Context, store *datastore.Store, connections *pool.Pool, emit func(datastore.Event), log logrus.FieldLogger,
) *Controller {
	c := &Controller{
		store: store, objects: store.WatchDeviceSets(), declared: store.WatchDeclaredSets(),
		pool: connections, emit: emit, log: log, scans: map[string]*scans{},
	}
	c.chart = loop.New(ctx, loop.Config[string]{
		Name: "declaredsets", Workers: 1, Reconcile: c.applyDeclared, Routine: datastore.IsStale, Log: log,
	})
	c.sets = loop.New(ctx, loop.Config[string]{
		Name: "fencedeviceset", Workers: 1, Reconcile: c.reconcile, Routine: datastore.IsStale, Log: log,
	})
	c.addresses = loop.New(ctx, loop.Config[target]{
		Name: "fencedevicescan", Workers: scansAtOnce, Reconcile: c.scan, Routine: datastore.IsStale, Log: log,
	})
	c.declared.OnChange(func(cache.Change[cluster.ConfigMap]) { c.wakeChart() })
	c.objects.OnChange(func(change cache.Change[v1alpha1.FenceDeviceSet]) {
		c.sets.Wake(change.Either().Name)
		if change.Old == nil || change.New == nil || change.Old.Generation != change.New.Generation {
			c.wakeChart()
		}
	})
	store.Nodes.OnChange(func(change cache.Change[cluster.Node]) {
		before, after := change.Old, change.New
		if !before.SameMachine(after) || before.Ready != after.Ready || !maps.Equal(before.Labels, after.Labels) {
			c.wakeAll()
		}
	})
	store.Devices.OnChange(func(change cache.Change[v1alpha1.FenceDevice]) {
		before, after := change.Old, change.New
		if before == nil || after == nil || before.Generation != after.Generation || leadsElsewhere(after) {
			c.wakeAll()
		}
	})
	store.OnSecretChange(func(secret string) {
		for _, set := range c.objects.All() {
			if set.Spec.CredentialsSecretName == secret {
				c.withScans(set.Name, (*scans).askAgainAtOnce)
				c.sets.Wake(set.Name)
			}
		}
	})
	return c
}

func (c *Controller) wakeChart() {
	c.chart.Wake(types.Key(c.store.Namespace(), types.DeviceSetsConfigMap))
}

func (c *Controller) wakeAll() {
	for _, set := range c.objects.All() {
		c.sets.Wake(set.Name)
	}
}

// withScans does nothing for a set that is gone.
func (c *Controller) withScans(set string, fn func(*scans)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.scans[set]; s != nil {
		fn(s)
	}
}

// Run works until the term ends, and then forgets what it has found.
func (c *Controller) Run(term context.Context) {
	c.wakeAll()
	c.wakeChart()
	var running sync.WaitGroup
	running.Go(func() { c.chart.Run(term) })
	running.Go(func() { c.sets.Run(term) })
	running.Go(func() { c.addresses.Run(term) })
	running.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.scans)
}

func (c *Controller) reconcile(ctx context.Context, name string) (next time.Duration, _ error) {
	set := c.objects.Get(types.Key(c.store.Namespace(), name))
	gone := set == nil || set.DeletionTimestamp != nil
	c.mu.Lock()
	if gone {
		delete(c.scans, name)
	} else if c.scans[name] == nil {
		c.scans[name] = &scans{byAddress: map[bmc.Address]*scan{}}
	}
	c.mu.Unlock()
	if gone {
		// Kubernetes deletes its devices.
		return 0, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&set.Spec.NodeSelector)
	if err != nil {
		message := fmt.Sprintf("The nodeSelector cannot be read, so no device is changed: %.300v.", err)
		return 0, c.saveStatus(ctx, set, withReady(set, InvalidSelector, message))
	}
	if broken := cmp.Or(c.store.Nodes.BrokenWatch(), c.store.Devices.BrokenWatch(), c.objects.BrokenWatch()); broken != "" {
		// What is missing from a cache would be taken for deleted.
		return outageRecheck, nil
	}

	v := view{
		set: set, addresses: parseAddresses(set.Spec.Addresses), selector: selector,
		nodes: c.store.CachedNodes(), devices: c.store.CachedDevices(), inOutage: c.store.CachedAnythingLeftOn,
	}
	c.withScans(name, func(s *scans) { v.findings = s.sync(v) })
	e := enrol(v)
	c.withScans(name, func(s *scans) { next = s.queue(e, c.addresses.Wake) })
	if e.outlivesNode {
		next = min(next, outageRecheck)
	}
	if err := c.write(ctx, e); err != nil {
		return next, err
	}
	return next, c.saveStatus(ctx, set, e.status())
}

func (c *Controller) write(ctx context.Context, e *enrolment) error {
	var writes errgroup.Group
	writes.SetLimit(writesAtOnce)
	each := func(devices []*v1alpha1.FenceDevice, write func(context.Context, *v1alpha1.FenceDevice) error) {
		for _, device := range devices {
			writes.Go(func() error { return write(ctx, device) })
		}
	}
	each(e.remove, c.store.DeleteDevice)
	each(e.update, c.store.SaveDeviceSpec)
	each(e.create, c.store.CreateDevice)
	return writes.Wait()
}

func (c *Controller) saveStatus(ctx context.Context, set *v1alpha1.FenceDeviceSet, status v1alpha1.FenceDeviceSetStatus) error {
	if equality.Semantic.DeepEqual(set.Status, status) {
		return nil
	}
	updated := set.DeepCopy()
	updated.Status = status
	if err := c.store.SaveDeviceSetStatus(ctx, updated); err != nil {
		return err
	}
	if ready := updated.Readiness(); ready.Reason != set.Readiness().Reason {
		about := corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.DeviceSetKind, Namespace: set.Namespace, Name: set.Name, UID: set.UID,
		}
		// Every node that joins is unmatched for a moment, so that is no warning.
		c.tell(about, ready.Reason == InvalidSelector, ready.Reason, ready.Message)
	}
	return nil
}

func (c *Controller) tell(about corev1.ObjectReference, warning bool, why, message string) {
	event := datastore.Event{About: about, Warning: warning, Reason: why, Action: "MatchMachines", Message: message}
	c.emit(event)
	event.Log(c.log.WithField("set", about.Name))
}
