//go:build e2e && linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// These are values of self-fence-timeout.
const (
	// autoTimeout is what the default comes to under heartbeat-lost.
	autoTimeout     = time.Minute
	shortTimeout    = 15 * time.Second
	shortestTimeout = 5 * time.Second
)

// bootDelay is far shorter than a real machine's, so that a node is back while its failover is still under way.
const bootDelay = time.Second

// loseArmedNode cuts the power. A partitioned pod would write until the reset, and so have a shorter pause.
func (t *trial) loseArmedNode(ctx context.Context) error {
	return t.cutPower(ctx, t.period, &writer{method: result.Unmoor, node: t.spares[0], nodeOff: true})
}

func (c *cluster) setTimeout(ctx context.Context, timeout time.Duration) error {
	c.timeout = timeout
	return c.Set(ctx, settings.NameSelfFenceTimeout, timeout.String())
}

// armed holds while the agent of every writer's first node says so, and the device counts.
func (t *trial) armed(ctx context.Context) error {
	for _, w := range t.writers {
		if err := t.Armed(w.node, t.timeout)(ctx); err != nil {
			return err
		}
		if !t.nodes.Watchdog(w.node).Counting {
			return fmt.Errorf("the watchdog of %s does not count", w.node)
		}
	}
	return nil
}

// outOfDanger holds once the node's watchdog is stopped, or is fed under a lease that is not revoked.
func (t *trial) outOfDanger(node string) await.Condition {
	return func(ctx context.Context) error {
		switch device := t.nodes.Watchdog(node); {
		case !device.Counting:
			return t.WatchdogsAre(v1alpha1.WatchdogDisarmed, node)(ctx)
		case device.FedAt.Before(t.HealedAt):
			return fmt.Errorf("the watchdog of %s has not been fed since the fault", node)
		}
		return t.Armed(node, t.timeout)(ctx)
	}
}

// newResets returns those that no earlier run has accounted for, so one between two runs counts too.
func (c *cluster) newResets() []provider.Reset { return c.nodes.Resets()[c.pastResets:] }

func (t *trial) resetOf(node string) (provider.Reset, bool) {
	resets := t.newResets()
	if i := slices.IndexFunc(resets, func(r provider.Reset) bool { return r.Node == node }); i >= 0 {
		return resets[i], true
	}
	return provider.Reset{}, false
}

// resetsAsAllowed holds while only the nodes in mayReset have been reset, and none twice.
func (t *trial) resetsAsAllowed(context.Context) error {
	t.Resets = t.newResets()
	for _, reset := range t.Resets {
		if first, _ := t.resetOf(reset.Node); first != reset || !slices.Contains(t.mayReset, reset.Node) {
			return fmt.Errorf("the resets were %v, and only %v may have one each", t.Resets, t.mayReset)
		}
	}
	return nil
}

// collectWatchdog checks that a node which still had power was reset before the proof of that was taken.
func (t *trial) collectWatchdog(record *v1alpha1.NodeFailover) error {
	fence := record.Status.Watchdog
	if fence == nil {
		return nil
	}
	t.Steps.RevokedAt = fence.RevokedAt.Time
	if !slices.ContainsFunc(record.Status.OffEvidence, func(e v1alpha1.OffEvidence) bool { return e.Source == v1alpha1.WatchdogSource }) {
		return nil
	}
	t.Steps.ProvedAt = moment(fence.ExpiredAt)
	if reset, found := t.resetOf(record.Spec.NodeName); t.Fault != powerCut && (!found || reset.Time.After(t.Steps.ProvedAt)) {
		return fmt.Errorf("%s counted as reset at %s, and the resets were %v", record.Spec.NodeName, t.Steps.ProvedAt, t.newResets())
	}
	return nil
}
