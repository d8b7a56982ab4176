// Package fencedevice is the loop that talks to the FenceDevices. It checks each one while all is well, asks
// it often when the failover loop wants to know, and sends it the commands that that loop allows.
package fencedevice

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	// workers mostly wait for devices. Routine checks may take only a few, so dead devices cannot keep an outage waiting.
	workers      = 256
	checksAtOnce = 16
)

// Controller is the loop. Its keys are the devices' names.
type Controller struct {
	loop    *loop.Loop[string]
	store   *datastore.Store
	emit    func(datastore.Event)
	log     logrus.FieldLogger
	metrics *telemetry.Metrics
	checks  *semaphore.Weighted
	pool    *pool.Pool
	// wakeNode is set before the loop runs.
	wakeNode func(node string)

	mu      sync.Mutex
	devices map[string]*device
	// deletedNodes holds the last version of those that still have a device. A standby keeps it too.
	deletedNodes map[string]*cluster.Node
}

// device is what the manager keeps of one FenceDevice.
type device struct {
	// mailbox is guarded by the Controller's mutex. The rest belongs to the one worker that has the device's key.
	mailbox
	connection
	history
}

// mailbox is how the failover loop and a device's worker reach each other.
type mailbox struct {
	reading cluster.DeviceReading
	// askBy is when the failover loop wants the next question, or zero.
	askBy time.Time
	// stale is true if the Secret or the Node has changed since the last question.
	stale   bool
	command command
}

// New wires a controller to a store that has not been started.
func New(
	ctx context.Context, store *datastore.Store, connections *pool.Pool, emit func(datastore.Event), log logrus.FieldLogger,
) *Controller {
	c := &Controller{
		store:   store,
		emit:    emit,
		log:     log,
		metrics: telemetry.MetricsFrom(ctx),
		checks:  semaphore.NewWeighted(checksAtOnce),
		pool:    connections,
		devices: map[string]*device{},

		deletedNodes: map[string]*cluster.Node{},
	}
	c.loop = loop.New(ctx, loop.Config[string]{
		Name: "fencedevice", Workers: workers, Reconcile: c.reconcile, Routine: datastore.IsStale, Log: log,
	})
	c.metrics.ExportDevices(c.counts)
	store.Devices.OnChange(func(change cache.Change[v1alpha1.FenceDevice]) {
		change.Each(func(d *v1alpha1.FenceDevice) {
			for _, concerned := range append(store.CachedDuplicateDevices(d), d) {
				c.loop.Wake(concerned.Name)
			}
		})
		if before := change.Old; before != nil && len(store.CachedDevicesOf(before.Spec.NodeName)) == 0 {
			c.setDeletedNode(before.Spec.NodeName, nil)
		}
	})
	recheck := func(name string) { c.post(name, func(m *mailbox) { m.stale = true }) }
	store.OnSecretChange(func(secret string) {
		connections.SecretChanged(secret)
		for _, d := range store.CachedDevicesWithSecret(secret) {
			recheck(d.Name)
		}
	})
	store.Nodes.OnChange(func(change cache.Change[cluster.Node]) {
		if name := change.Either().Name; change.New != nil {
			c.setDeletedNode(name, nil)
		} else if len(store.CachedDevicesOf(name)) > 0 {
			c.setDeletedNode(name, change.Old)
		}
		mayBeAnotherMachine := !change.Old.SameMachine(change.New)
		becameReady := !change.Old.IsReady() && change.New.IsReady()
		if mayBeAnotherMachine || becameReady {
			for _, d := range store.CachedDevicesOf(change.Either().Name) {
				// A Node that flaps must not get a wrong password sent again and again.
				if d.Readiness().Reason != string(bmc.Unauthorized) {
					recheck(d.Name)
				}
			}
		}
	})
	return c
}

// Run works until the term ends, and then forgets all: another leader may be switching the machines.
func (c *Controller) Run(term context.Context) {
	for _, d := range c.store.CachedDevices() {
		c.loop.Wake(d.Name)
	}
	c.loop.Run(term)
	c.mu.Lock()
	devices := c.devices
	c.devices = map[string]*device{}
	c.mu.Unlock()
	var closing sync.WaitGroup
	for _, d := range devices {
		closing.Go(d.close)
	}
	closing.Wait()
	c.pool.Close()
}

// setDeletedNode forgets the node if last is nil.
func (c *Controller) setDeletedNode(name string, last *cluster.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deletedNodes[name] = last; last == nil {
		delete(c.deletedNodes, name)
	}
}

// nodeOf returns the device's Node, or nil. A cloud deletes the Node of an instance that it has terminated, so until the outage
// is over, a deleted one is as it was last seen. That takes a device whose identity is checked, since no probe can bear it out.
func (c *Controller) nodeOf(object *v1alpha1.FenceDevice) *cluster.Node {
	name := object.Spec.NodeName
	if node := c.store.CachedNode(name); node != nil || !object.Spec.VerifiesIdentity() || !c.store.CachedAnythingLeftOn(name) {
		return node
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deletedNodes[name]
}

// withMailbox runs fn under the mutex, and returns the device that the mailbox belongs to.
func (c *Controller) withMailbox(name string, fn func(*mailbox)) *device {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.devices[name] == nil {
		c.devices[name] = &device{}
	}
	fn(&c.devices[name].mailbox)
	return c.devices[name]
}

func (c *Controller) post(name string, fn func(*mailbox)) {
	c.withMailbox(name, fn)
	c.loop.Wake(name)
}

// OnReading implements failover.Devices.
func (c *Controller) OnReading(wake func(node string)) { c.wakeNode = wake }

// DeviceReading implements failover.Devices.
func (c *Controller) DeviceReading(node string) (reading cluster.DeviceReading) {
	if devices := c.store.CachedDevicesOf(node); len(devices) > 0 {
		c.withMailbox(devices[0].Name, func(m *mailbox) { reading = m.reading })
	}
	return reading
}

// AskDevice implements failover.Devices.
func (c *Controller) AskDevice(node string, within time.Duration) {
	if devices := c.store.CachedDevicesOf(node); len(devices) > 0 {
		c.post(devices[0].Name, func(m *mailbox) {
			// With no reading yet, this is long past.
			m.askBy = m.reading.Asked.Add(within)
		})
	}
}

// SetPower implements failover.Devices.
func (c *Controller) SetPower(ctx context.Context, allowed cluster.PowerCommand) {
	c.post(allowed.Device.Name, func(m *mailbox) { m.command = command{allowed, time.Now(), datastore.StartDeadline(ctx)} })
}

func (c *Controller) counts() (counts telemetry.Devices) {
	for _, d := range c.store.CachedDevices() {
		if d.Ready() {
			counts.Ready++
		} else {
			counts.NotReady++
		}
	}
	for _, record := range c.store.CachedOpenRecords() {
		if record.Status.PoweredOff() {
			counts.PoweredOff++
		}
	}
	return counts
}
