//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
)

// watchdogNearMisses take turns.
var watchdogNearMisses = []struct {
	name   string
	strike strike
}{
	{"CPU and memory full for 60 s", func(t *trial, ctx context.Context, node string) error {
		return t.nodes.Saturate(ctx, node, time.Minute)
	}},
	{"10 rollouts of the agent", (*trial).rollAgents},
	{"helm uninstall", func(t *trial, ctx context.Context, _ string) error { return t.reinstall(ctx) }},
	{"helm uninstall with no cleanup", func(t *trial, ctx context.Context, _ string) error {
		if err := t.install(ctx, "--set", "cleanup.enabled=false"); err != nil {
			return err
		}
		return t.reinstall(ctx)
	}},
}

func (t *trial) watchdogNearMiss(ctx context.Context) error {
	miss := watchdogNearMisses[(t.Number-1)%len(watchdogNearMisses)]
	return t.surviveArmed(ctx, miss.name, miss.strike, aftermath)
}

func (t *trial) watchdogAPIOutage(ctx context.Context) error {
	return t.surviveArmed(ctx, "API server stopped for 10 minutes", stopAPIServer(10*time.Minute), time.Minute)
}

// surviveArmed strikes while every node is armed.
func (t *trial) surviveArmed(ctx context.Context, fault string, strike strike, watched time.Duration) error {
	t.Fault, t.harmless = fault, true
	var writers []*writer
	for _, node := range t.nodes.Workers() {
		writers = append(writers, &writer{method: result.Unmoor, name: node, node: node, nodeOff: true})
	}
	if err := t.start(ctx, writers...); err != nil {
		return err
	}
	t.StruckAt = time.Now()
	if err := errors.Join(strike(t, ctx, t.spares[0]), t.resetsAsAllowed(ctx)); err != nil {
		return err
	}
	t.HealedAt = time.Now()
	renewed := t.seen.renewedSince(t.spares[0], t.HealedAt)
	if err := eventually(ctx, "the cluster to be at work again", t.leaderRenewed, renewed, t.armed); err != nil {
		return err
	}
	return await.Consistently(ctx, watched, "no reset and no failover", paced(await.All(t.resetsAsAllowed, t.untouched)))
}

// rollAgents lets the agents arm again between rollouts, so that each one begins on armed nodes.
func (t *trial) rollAgents(ctx context.Context, _ string) error {
	for range 10 {
		if err := t.RestartAgents(ctx); err != nil {
			return err
		}
		if err := eventually(ctx, "the rollout", t.AgentsRolledOut, t.armed); err != nil {
			return err
		}
	}
	return nil
}

// reinstall uninstalls while the nodes are armed. It installs again only once every watchdog has stopped,
// since a new agent could feed one that was left running.
func (t *trial) reinstall(ctx context.Context) error {
	if err := eventually(ctx, "armed nodes", t.armed); err != nil {
		return err
	}
	if err := t.Uninstall(ctx); err != nil {
		return err
	}
	if err := eventually(ctx, "the agents and their watchdogs to stop", t.NoAgents, t.noneCounts); err != nil {
		return err
	}
	return t.install(ctx)
}

func (c *cluster) noneCounts(context.Context) error {
	for _, node := range c.nodes.Workers() {
		if c.nodes.Watchdog(node).Counting {
			return fmt.Errorf("the watchdog of %s counts", node)
		}
	}
	return nil
}
