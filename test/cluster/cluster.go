// Package cluster runs a real Kubernetes control plane on loopback, with simulated
// kubelets and a test attacher. Kubernetes' own controllers do the tainting,
// eviction, replacement and attaching.
//
// Tests share one Cluster, and each takes a sandbox.Sandbox in it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/informers"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
)

// Options configure a cluster. The zero value has the short timers that suit tests.
type Options struct {
	// StockTimers keeps Kubernetes' own timers and eviction limits, as a benchmark must.
	StockTimers bool
	// Toleration is how long, in whole seconds, a pod stays on a node that is not
	// Ready before it is evicted: 1 s unless set. StockTimers overrides it.
	Toleration   time.Duration
	ControlPlane controlplane.Options
}

// Cluster is a running cluster. It starts with no nodes.
type Cluster struct {
	*controlplane.ControlPlane
	Kubelets *kubelet.Fleet
	Attacher *attacher.Attacher

	stopSimulation func()
}

// Start returns a cluster that runs until Stop, or until this program ends. ctx
// bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.ControlPlane.Flags = options.flags()
	plane, err := controlplane.Start(ctx, options.ControlPlane)
	if err != nil {
		return nil, err
	}
	c := &Cluster{ControlPlane: plane, stopSimulation: func() {}}
	if err := c.startSimulation(ctx, options.kubeletConfig()); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) startSimulation(ctx context.Context, config kubelet.Config) (err error) {
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	if c.Kubelets, err = kubelet.NewFleet(c.Config(), factory, config); err != nil {
		return err
	}
	if c.Attacher, err = attacher.New(c.Config(), factory); err != nil {
		return err
	}

	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	c.stopSimulation = func() {
		c.Kubelets.Stop()
		cancel()
		running.Wait()
		factory.Shutdown()
	}
	factory.Start(lifetime.Done())
	running.Go(func() { c.Attacher.Run(lifetime) })
	for kind, synced := range factory.WaitForCacheSync(ctx.Done()) {
		if !synced {
			return fmt.Errorf("listing %s: %w", kind, ctx.Err())
		}
	}
	return nil
}

// Stop tears the cluster down. The error reports any program that had crashed.
func (c *Cluster) Stop() error {
	c.stopSimulation()
	return c.ControlPlane.Stop()
}
