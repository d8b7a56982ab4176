//go:build linux

package namespaces

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/unmoor-io/unmoor/test/e2e/devices"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

// watchdogDir is in the part of a node's disk that it sees as /mnt.
const watchdogDir = "/mnt/watchdog"

// WatchdogDevice is where each node has its watchdog. This program serves it, so it counts on while its node is frozen.
const WatchdogDevice = watchdogDir + "/watchdog"

// WatchdogState is that of a node's watchdog in its present boot.
type WatchdogState struct {
	Counting bool
	// FedAt is zero until the device is opened.
	FedAt time.Time
}

// resets is what the cluster's watchdogs have done, and are to do next.
type resets struct {
	inProgress sync.WaitGroup

	mu   sync.Mutex
	done []provider.Reset
	errs []error
	// bootDelay is nil while a node that is reset stays off.
	bootDelay *time.Duration
	// ended is true once the cluster has begun to stop.
	ended bool
}

// Watchdog reads a node's watchdog, also while the node boots. It panics for an unknown node.
func (c *Cluster) Watchdog(name string) WatchdogState {
	device := c.nodes[slices.Index(c.Workers(), name)].watchdog
	return WatchdogState{Counting: device.Running(), FedAt: device.LastPing()}
}

// Resets returns every firing of a watchdog, oldest first.
func (c *Cluster) Resets() []provider.Reset {
	c.resets.mu.Lock()
	defer c.resets.mu.Unlock()
	return slices.Clone(c.resets.done)
}

// BootAfterReset makes a node boot that long after its watchdog has ended it.
func (c *Cluster) BootAfterReset(delay time.Duration) { c.resets.setBootDelay(&delay) }

// StayOffAfterReset leaves such a node off until PowerOn, which is the default.
func (c *Cluster) StayOffAfterReset() { c.resets.setBootDelay(nil) }

func (r *resets) setBootDelay(delay *time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bootDelay = delay
}

func (n *node) startWatchdog() (err error) {
	n.watchdog, err = devices.StartWatchdog(n.file(watchdogDir), devices.WatchdogOptions{Fire: func() {
		n.cluster.resets.begin(func() error { return n.cluster.on(n.name, (*node).reset) })
	}})
	return err
}

// reset keeps the node's lock until it has booted, so that no fault comes in between.
func (n *node) reset() error {
	// The node may have lost power since its watchdog fired.
	if !n.watchdog.Fired() {
		return nil
	}
	end := n.powerOff
	if n.dud.Load() {
		end = n.awaitRestart
	}
	err := end()
	bootDelay := n.cluster.resets.count(n.name)
	if bootDelay == nil {
		return err
	}
	time.Sleep(*bootDelay)
	return errors.Join(err, n.powerOn(context.Background()))
}

// BreakWatchdog makes the node's watchdog count down and reset nothing. If its agent then restarts the node, that counts as a reset.
// mend also removes what the agent has noted on the node's disk.
func (c *Cluster) BreakWatchdog(name string) (mend func() error) {
	n := c.nodes[slices.Index(c.Workers(), name)]
	n.dud.Store(true)
	return func() error {
		n.dud.Store(false)
		return os.RemoveAll(n.file("lib/unmoor/watchdog-failure.json"))
	}
}

// awaitRestart waits for reboot(2), which inside the node's PID namespace ends only that namespace.
func (n *node) awaitRestart() error {
	select {
	case <-n.init.Done():
		// The error would only say that the node's programs and its network device are gone, as expected after a reboot.
		_ = n.powerOff()
		return nil
	case <-time.After(time.Minute):
		return errors.Join(errors.New("its agent has not restarted it"), n.powerOff())
	}
}

func (r *resets) begin(reset func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	r.inProgress.Go(func() {
		if err := reset(); err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.errs = append(r.errs, fmt.Errorf("resetting %w", err))
		}
	})
}

func (r *resets) count(node string) (bootDelay *time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done = append(r.done, provider.Reset{Time: time.Now(), Node: node})
	return r.bootDelay
}

// end lets no further reset begin, and reports those that have failed.
func (r *resets) end() error {
	r.mu.Lock()
	r.ended = true
	r.mu.Unlock()
	r.inProgress.Wait()
	return errors.Join(r.errs...)
}
