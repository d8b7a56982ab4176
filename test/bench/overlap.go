//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
)

// The moments at which a fault ends. They take turns, each with both faults.
const (
	afterTheMove     = "healed after the move"
	asTheFenceBegins = "healed as the fence begins"
	whileDetachHangs = "healed while the detach hangs"
)

var healings = []string{afterTheMove, asTheFenceBegins, whileDetachHangs}

// overlap leaves the old pod alive, and trying to write whenever it can run.
func (t *trial) overlap(ctx context.Context) error {
	strike, heal := t.nodes.Partition, t.nodes.Heal
	t.Fault, t.Healing = "partition", healings[(t.Number-1)%len(healings)]
	if t.Number%2 == 0 {
		t.Fault, strike, heal = "freeze", t.nodes.Freeze, t.nodes.Thaw
	}
	w := &writer{method: result.Unmoor, node: t.spares[0]}
	if err := t.start(ctx, w); err != nil {
		return err
	}
	if t.Healing == whileDetachHangs {
		t.CSI.SetDetach(w.volume.VolumeHandle(), csidriver.Hangs)
	}
	time.Sleep(upTo(t.dice, t.period))
	t.StruckAt = time.Now()
	if err := strike(ctx, w.node); err != nil {
		return err
	}

	until := w.fenceBegun
	if t.Healing == afterTheMove {
		until = w.moved
	}
	// This polls at full speed: neither condition calls the API server, and the fence is soon over.
	if err := await.Eventually(ctx, patience, "the failover", until); err != nil {
		return err
	}
	if t.Healing == whileDetachHangs {
		// A manager that did not wait for its proof would have a second writer by the end of this.
		time.Sleep(upTo(t.dice, 3*t.period))
	}
	if err := heal(ctx, w.node); err != nil {
		return err
	}
	t.HealedAt = time.Now()
	if t.Healing == whileDetachHangs {
		// The detach may end before the kubelet is heard from again, or after.
		time.Sleep(upTo(t.dice, 5*t.period))
		t.CSI.SetDetach(w.volume.VolumeHandle(), csidriver.Revokes)
	}
	// A node that is back before the detach is asked for keeps its pod, so no move is required.
	return nil
}

func (w *writer) fenceBegun(context.Context) error {
	if _, touched := w.seen.attachment(w.volume.AttachmentName(w.node)); touched.IsZero() {
		return errors.New("the attachment is untouched")
	}
	return nil
}
