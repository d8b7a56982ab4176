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

	"k8s.io/client-go/informers"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
)

// Cluster is a running cluster. It starts with no nodes.
type Cluster struct {
	*controlplane.ControlPlane
	Kubelets *kubelet.Fleet
	Attacher *attacher.Attacher
	// Informers are those of the kubelets and the attacher. Call SyncInformers after adding to them.
	Informers informers.SharedInformerFactory

	stopped        <-chan struct{}
	stopSimulation func()
}

// Options configure a cluster.
type Options struct {
	ControlPlane controlplane.Options
	Kubelets     kubelet.Config
}

// Start returns a cluster that runs until Stop, or until this program ends. ctx
// bounds only the start.
func Start(ctx context.Context) (*Cluster, error) { return StartWith(ctx, DefaultOptions()) }

// StartWith is Start for a test that has changed DefaultOptions.
func StartWith(ctx context.Context, options Options) (*Cluster, error) {
	plane, err := controlplane.Start(ctx, options.ControlPlane)
	if err != nil {
		return nil, err
	}
	c := &Cluster{ControlPlane: plane, stopSimulation: func() {}}
	if err := c.startSimulation(ctx, options.Kubelets); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) startSimulation(ctx context.Context, kubelets kubelet.Config) (err error) {
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	if c.Kubelets, err = kubelet.NewFleet(c.Config(), factory, kubelets); err != nil {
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
	c.Informers, c.stopped = factory, lifetime.Done()
	running.Go(func() { c.Attacher.Run(lifetime) })
	return c.SyncInformers(ctx)
}

// SyncInformers starts the informers that are new, and waits until they have listed their objects.
func (c *Cluster) SyncInformers(ctx context.Context) error {
	c.Informers.Start(c.stopped)
	for kind, synced := range c.Informers.WaitForCacheSync(ctx.Done()) {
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
