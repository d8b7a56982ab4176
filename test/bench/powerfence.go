//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

// losePower leaves the device answering, so unmoor has nothing to switch.
func (t *trial) losePower(ctx context.Context) error {
	return t.cutPower(ctx, t.period, &writer{method: result.Unmoor, node: t.spares[0], nodeOff: true})
}

// stopMachine has the platform's administrator stop a machine and start it again. Those must be its only commands.
func (t *trial) stopMachine(ctx context.Context) error {
	t.wantCommands = []provider.PowerCommand{{Node: t.spares[0]}, {Node: t.spares[0], On: true}}
	return t.losePower(ctx)
}

// powerFence partitions a node whose pod goes on writing until unmoor powers the machine off.
func (t *trial) powerFence(ctx context.Context) error {
	t.Fault = "partition"
	w := &writer{method: result.Unmoor, node: t.spares[t.Number%len(t.spares)], nodeOff: true}
	t.wantCommands = []provider.PowerCommand{{Node: w.node}, {Node: w.node, On: true}}
	// The third power fence of a node within an hour would leave it off.
	if err := t.DeleteRecords(ctx); err != nil {
		return err
	}
	// unmoor chose the moment of the node's last boot, and so the phase of its Lease.
	if err := t.restartKubelet(w.node, upTo(t.dice, t.period)); err != nil {
		return err
	}
	if err := t.start(ctx, w); err != nil {
		return err
	}
	if err := t.awaitPhase(ctx, t.period); err != nil {
		return err
	}
	t.StruckAt = time.Now()
	if err := t.nodes.Partition(ctx, w.node); err != nil {
		return err
	}
	cutOff := time.Now()
	if err := w.move(ctx); err != nil {
		return err
	}
	if !w.history().Writes.HandOvers()[0].Last.Time.After(cutOff) {
		return errors.New("the old pod did not write during the partition, so the run shows nothing")
	}
	if err := t.nodes.Heal(ctx, w.node); err != nil {
		return err
	}
	t.HealedAt = time.Now()
	return eventually(ctx, w.node+" to run its pods again", t.podsStarted(w.node, t.StruckAt))
}
