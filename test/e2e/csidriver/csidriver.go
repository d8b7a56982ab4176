// Package csidriver installs the test CSI driver in any cluster with real kubelets.
// Its node plugin is a DaemonSet. Its attacher and its storage run in this
// process, where no outage of a node can reach them.
package csidriver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/e2e/storage"
)

const installTimeout = 2 * time.Minute

// Detach is what a volume's detach does.
type Detach int

const (
	// Revokes takes the node's access away before it reports success.
	Revokes Detach = iota
	// DoesNotRevoke reports success, and the node can go on writing.
	DoesNotRevoke
	// Hangs does and reports nothing, until the volume is switched again.
	Hangs
	// Fails reports an error, until the volume is switched again.
	Fails
)

// Options configure the driver.
type Options struct {
	// Names are those that the driver goes by. With several, each can have another
	// fencing method.
	Names []string
	// Storage is the provider's Options.Storage.
	Storage string
	// Nodes run the node plugin. They must have the test image.
	Nodes []string
}

// Driver is an installed driver. Any volume handle names a volume, at first empty.
type Driver struct {
	options  Options
	api      controlplane.API
	storage  *storage.Server
	attacher *attacher.Attacher
	stop     func()
}

// Install returns once every node has registered the driver. ctx bounds only that.
func Install(ctx context.Context, config *rest.Config, options Options) (*Driver, error) {
	api, err := controlplane.Connect(config)
	if err != nil {
		return nil, err
	}
	d := &Driver{options: options, api: api, storage: storage.NewServer(options.Storage)}
	factory := informers.NewSharedInformerFactory(api.Client, 0)
	if d.attacher, err = attacher.New(config, factory); err != nil {
		return nil, err
	}
	d.attacher.Backend = d.storage

	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	factory.Start(lifetime.Done())
	running.Go(func() { d.attacher.Run(lifetime) })
	d.stop = func() {
		cancel()
		running.Wait()
		factory.Shutdown()
		d.storage.Stop()
	}

	if err = d.createNodePlugin(ctx); err == nil {
		err = await.Eventually(ctx, installTimeout, "the node plugins", d.Ready)
	}
	if err != nil {
		d.Stop()
		return nil, fmt.Errorf("installing the CSI driver: %w", err)
	}
	return d, nil
}

// Stop ends the attacher and the storage. The node plugin goes with the cluster.
func (d *Driver) Stop() { d.stop() }

// SetDetach switches a volume. A detach that hangs or fails is then tried again.
func (d *Driver) SetDetach(handle string, detach Detach) {
	mode := attacher.Normal
	switch detach {
	case Hangs:
		mode = attacher.DetachHangs
	case Fails:
		mode = attacher.DetachFails
	case Revokes, DoesNotRevoke:
	}
	d.storage.SetRevokes(handle, detach != DoesNotRevoke)
	d.attacher.SetMode(handle, mode)
}

// History returns a volume's journal, and when each attach and detach was served.
func (d *Driver) History(handle string) storage.History { return d.storage.History(handle) }

// SetFenced cuts a node off from the storage, as a network fence does, or lets it in again.
func (d *Driver) SetFenced(node string, fenced bool) { d.storage.SetFenced(node, fenced) }

// Fenced returns the nodes that are cut off.
func (d *Driver) Fenced() []string { return d.storage.Fenced() }
