//go:build e2e && linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
)

// cut is one way to partition armed nodes, in a cluster with five voters.
type cut struct {
	name string
	// nodes is how many are cut off together.
	nodes int
	// timeout is self-fence-timeout, if that is not to be the shortest.
	timeout time.Duration
	// harmless is true if no node may be reset.
	harmless bool
	// lasts returns when the cut is to end.
	lasts func(*trial, context.Context) error
}

// cuts take turns, and each round has the next of the directions.
var cuts = []cut{
	{name: "healed after the move", nodes: 1, lasts: (*trial).untilMoved},
	{name: "healed after the proof", nodes: 1, lasts: (*trial).untilProved},
	{name: "healed after the reset", nodes: 1, lasts: (*trial).untilReset},
	{name: "healed after the feeder has stopped", nodes: 1, lasts: (*trial).untilStarved},
	// With the shortest timeout, the feeder has stopped by the time of the revocation.
	{name: "healed after the revocation", nodes: 1, timeout: shortTimeout, lasts: (*trial).untilRevoked},
	{name: "healed before the revocation", nodes: 1, harmless: true, lasts: (*trial).briefly},
	{name: "two nodes, healed after the move", nodes: 2, lasts: (*trial).untilMoved},
	{name: "three nodes, a majority of the voters", nodes: 3, lasts: (*trial).untilProofIsOverdue},
	// These two race the node's return against the proof, so they come twice.
	{name: "healed after the reset", nodes: 1, lasts: (*trial).untilReset},
	{name: "healed after the feeder has stopped", nodes: 1, lasts: (*trial).untilStarved},
}

var directions = []struct {
	name string
	namespaces.Direction
}{{"both ways", namespaces.BothWays}, {"outbound", namespaces.Outbound}, {"inbound", namespaces.Inbound}}

// cutArmedNodes leaves each old pod writing for as long as its node runs.
func (t *trial) cutArmedNodes(ctx context.Context) error {
	c, direction := cuts[(t.Number-1)%len(cuts)], directions[(t.Number-1)/len(cuts)%len(directions)]
	t.Fault, t.Healing, t.mayStay = direction.name, c.name, true
	group := t.spares[:c.nodes]
	if !c.harmless {
		t.mayReset = group
	}
	var writers []*writer
	for _, node := range group {
		writers = append(writers, &writer{method: result.Unmoor, name: node, node: node, nodeOff: true})
	}
	if err := errors.Join(t.setTimeout(ctx, cmp.Or(c.timeout, shortestTimeout)), t.start(ctx, writers...)); err != nil {
		return err
	}
	time.Sleep(upTo(t.dice, t.period))
	t.StruckAt = time.Now()
	if err := t.nodes.Cut(ctx, direction.Direction, group...); err != nil {
		return err
	}
	if err := errors.Join(c.lasts(t, ctx), t.nodes.Mend(ctx)); err != nil {
		return err
	}
	t.HealedAt = time.Now()
	for _, node := range group {
		renewed := t.seen.renewedSince(node, t.HealedAt)
		if err := eventually(ctx, node+" to be back", renewed, t.outOfDanger(node), t.backFromReset(node)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) backFromReset(node string) await.Condition {
	return func(ctx context.Context) error {
		if reset, found := t.resetOf(node); found {
			return t.podsStarted(node, reset.Time)(ctx)
		}
		return nil
	}
}

// briefly is shorter than both the lease and the probes that must fail before a revocation.
func (t *trial) briefly(context.Context) error {
	time.Sleep(time.Second + upTo(t.dice, 2*time.Second))
	return nil
}

func (t *trial) untilRevoked(ctx context.Context) error {
	return await.Eventually(ctx, patience, "the revocation", func(ctx context.Context) error {
		watchdog, err := t.Watchdog(ctx, t.writers[0].node)
		if err == nil && !watchdog.Revoked() {
			return errors.New("the lease stands")
		}
		return err
	})
}

// untilStarved ends in the last 3 s before the reset.
func (t *trial) untilStarved(ctx context.Context) error {
	err := await.Eventually(ctx, patience, "the feeder to stop", func(context.Context) error {
		if fed := t.nodes.Watchdog(t.writers[0].node).FedAt; fed.IsZero() || time.Since(fed) < 2*time.Second {
			return fmt.Errorf("it last fed at %s", fed)
		}
		return nil
	})
	time.Sleep(upTo(t.dice, 2500*time.Millisecond))
	return err
}

// untilReset ends at some moment between the reset and the proof.
func (t *trial) untilReset(ctx context.Context) error {
	err := await.Eventually(ctx, patience, "the reset", func(context.Context) error {
		if _, found := t.resetOf(t.writers[0].node); !found {
			return errors.New("the node runs")
		}
		return nil
	})
	time.Sleep(upTo(t.dice, 7*time.Second))
	return err
}

func (t *trial) untilProved(ctx context.Context) error {
	return await.Eventually(ctx, patience, "the proof", func(ctx context.Context) error {
		record, _, err := t.RecordOf(ctx, t.writers[0].pod)
		if err == nil && !record.Status.ResetByWatchdog() {
			return errors.New("the record has none")
		}
		return err
	})
}

func (t *trial) untilMoved(ctx context.Context) error {
	for _, w := range t.writers {
		if err := eventually(ctx, w.volume.Name+" to move", w.moved); err != nil {
			return err
		}
		if !w.history().Writes.HandOvers()[0].Last.Time.After(t.StruckAt.Add(time.Second)) {
			return errors.New("the old pod did not write during the partition, so the run shows nothing")
		}
	}
	return nil
}

// untilProofIsOverdue outlasts the wait of the voters outside the cut, whose word alone must prove nothing. Afterwards
// a node may be reset: the voters inside may learn of the revocation before it is withdrawn.
func (t *trial) untilProofIsOverdue(ctx context.Context) error {
	return await.Consistently(ctx, 30*time.Second, "no reset", func(context.Context) error {
		if resets := t.newResets(); len(resets) > 0 {
			return fmt.Errorf("there were %v", resets)
		}
		return nil
	})
}
