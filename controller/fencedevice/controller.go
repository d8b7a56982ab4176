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
	// wakeNode is set before the loop runs.
	wakeNode func(node string)

	mu      sync.Mutex
	devices map[string]*device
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
func New(ctx context.Context, store *datastore.Store, emit func(datastore.Event), log logrus.FieldLogger) *Controller {
	c := &Controller{
		store:   store,
		emit:    emit,
		log:     log,
		metrics: telemetry.MetricsFrom(ctx),
		checks:  semaphore.NewWeighted(checksAtOnce),
		devices: map[string]*device{},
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
	})
	recheck := func(name string) { c.post(name, func(m *mailbox) { m.stale = true }) }
	store.OnCredentialsChange(recheck)
	store.Nodes.OnChange(func(change cache.Change[cluster.Node]) {
		mayBeAnotherMachine := change.Old == nil || change.New == nil || change.Old.SystemUUID != change.New.SystemUUID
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
