//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/e2e/hosting"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
)

const (
	namespace = "bench"
	// patience outlasts Kubernetes' own timers, so that a slow outage gives a figure and not a failure.
	patience = 15 * time.Minute
	// pace keeps the waits from loading the API server whose speed is being measured.
	// No figure of unmoor's depends on it.
	pace = 250 * time.Millisecond
)

// cluster has unmoor installed.
type cluster struct {
	*rig.Rig
	nodes *namespaces.Cluster
	seen  *watcher
	// period is that of the kubelets' Lease renewals and status updates.
	period time.Duration
	bmcs   []*namespaces.BMC
	// platform is nil unless the nodes are its machines.
	platform *hosting.Platform
	// pastCommands counts the commands that the BMCs or the platform had got by the end of the last run.
	pastCommands int
	// pastResets is the same for the watchdogs.
	pastResets int
	// timeout is self-fence-timeout, or zero in a cluster with no watchdogs.
	timeout time.Duration
	values  rig.Settings
}

func startCluster(ctx context.Context, s scenario, dice *rand.Rand) (_ *cluster, err error) {
	c := &cluster{period: 10 * time.Second, timeout: s.timeout}
	if s.options.TunedKubelets {
		c.period = 2 * time.Second
	}
	c.Rig, err = rig.Start(ctx, func(ctx context.Context, options provider.Options) (_ provider.Provider, err error) {
		c.nodes, err = namespaces.Start(ctx, options)
		return c.nodes, err
	}, s.options, s.drivers...)
	if err != nil {
		return nil, err
	}
	if err := c.prepare(ctx, s, dice); err != nil {
		return nil, errors.Join(err, c.stop())
	}
	return c, nil
}

func (c *cluster) prepare(ctx context.Context, s scenario, dice *rand.Rand) (err error) {
	// Kubelets that started together would renew and report in step.
	var restarts errgroup.Group
	for _, node := range c.nodes.Workers() {
		delay := upTo(dice, c.period)
		restarts.Go(func() error { return c.restartKubelet(node, delay) })
	}
	if err := errors.Join(restarts.Wait(), c.CreateNamespace(ctx, namespace)); err != nil {
		return err
	}

	c.values = rig.Settings{
		settings.NamePolicy:        string(settings.DeleteBoth),
		settings.NameDriverFencing: rig.Driver + "=detach, " + rig.SecondDriver + "=node-off",
	}
	if !s.defaultTrigger {
		c.values[settings.NameTrigger] = string(settings.HeartbeatLost)
	}
	if s.maxDown != "" {
		c.values[settings.NameMaxDownNodes] = s.maxDown
	}
	if s.timeout > 0 && s.timeout != autoTimeout {
		c.values[settings.NameSelfFenceTimeout] = s.timeout.String()
	}
	c.nodes.BootAfterReset(bootDelay)
	if s.platform != nil {
		err = c.installOn(ctx, s.platform)
	} else {
		err = c.install(ctx)
	}
	if err != nil {
		return err
	}
	if s.devices {
		if err := c.addDevices(ctx); err != nil {
			return err
		}
	}
	if c.seen, err = watch(ctx, c.Client); err != nil {
		return err
	}
	return eventually(ctx, "the settings", func(ctx context.Context) error { return c.SettingsApplied(ctx, c.values) })
}

func (c *cluster) install(ctx context.Context, flags ...string) error {
	if c.timeout > 0 {
		flags = append(flags, rig.WatchdogFlags(namespaces.WatchdogDevice)...)
	}
	return c.Install(ctx, c.values, flags...)
}

func (c *cluster) restartKubelet(node string, delay time.Duration) error {
	time.Sleep(delay)
	return errors.Join(c.nodes.StopKubelet(node), c.nodes.StartKubelet(node))
}

func (c *cluster) stop() (err error) {
	if c.seen != nil {
		c.seen.stop()
	}
	for _, bmc := range c.bmcs {
		err = errors.Join(err, bmc.Stop())
	}
	if c.platform != nil {
		err = errors.Join(err, c.platform.Stop())
	}
	return errors.Join(err, c.Stop())
}

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(limit)))
}

// eventually waits until all the conditions hold together.
func eventually(ctx context.Context, what string, conditions ...await.Condition) error {
	return await.Eventually(ctx, patience, what, paced(await.All(conditions...)))
}

// paced repeats a condition's last answer until it is time to ask again.
func paced(condition await.Condition) await.Condition {
	var asked time.Time
	var answer error
	return func(ctx context.Context) error {
		if time.Since(asked) >= pace {
			answer, asked = condition(ctx), time.Now()
		}
		return answer
	}
}
