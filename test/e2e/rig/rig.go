// Package rig sets a cluster up for outages, on any provider: unmoor's image, the
// test CSI driver, and Helm to install the chart with. scripts/e2e-build.sh must
// have run.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/process"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/image"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

// The test driver has two names, so that they can have different fencing methods.
const (
	Driver       = "journal.csi.test"
	SecondDriver = "second.csi.test"
)

// StartFunc starts a provider.
type StartFunc func(context.Context, provider.Options) (provider.Provider, error)

// Rig is a running cluster in which unmoor can be installed.
type Rig struct {
	// API acts as the administrator, with no rate limit.
	controlplane.API
	Provider provider.Provider
	CSI      *csidriver.Driver

	dir       string
	removeDir func() error
}

// Start makes the storage directory, and so overrides options.Storage. ctx bounds
// only the start. drivers are more names for the test driver.
func Start(ctx context.Context, start StartFunc, options provider.Options, drivers ...string) (*Rig, error) {
	dir, removeDir, err := process.TempDir("unmoor-rig-")
	if err != nil {
		return nil, err
	}
	r := &Rig{dir: dir, removeDir: removeDir}
	if err := r.start(ctx, start, options, drivers); err != nil {
		return nil, errors.Join(err, r.Stop())
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context, start StartFunc, options provider.Options, drivers []string) error {
	productImage, err := repo.Path(imageArchive)
	if err != nil {
		return err
	}
	if _, err := os.Stat(productImage); err != nil {
		return fmt.Errorf("%w: run scripts/e2e-build.sh", err)
	}
	testImage := filepath.Join(r.dir, "testbox.tar")
	options.Storage = filepath.Join(r.dir, "storage")
	if err := errors.Join(image.Write(testImage), os.Mkdir(options.Storage, 0o755)); err != nil {
		return err
	}

	started, err := start(ctx, options)
	if err != nil {
		return err
	}
	r.Provider = started
	if err := errors.Join(r.Provider.LoadImage(ctx, testImage), r.Provider.LoadImage(ctx, productImage)); err != nil {
		return fmt.Errorf("loading images: %w", err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", r.Provider.Kubeconfig())
	if err != nil {
		return err
	}
	config.QPS = -1
	if r.API, err = controlplane.Connect(config); err != nil {
		return err
	}
	if err := r.createNamespaces(ctx); err != nil {
		return err
	}
	r.CSI, err = csidriver.Install(ctx, config, csidriver.Options{
		Names:      append([]string{Driver, SecondDriver}, drivers...),
		Kubeconfig: r.Provider.Kubeconfig(), Storage: options.Storage, Nodes: r.Provider.Workers(),
	})
	return err
}

// Stop tears the cluster down.
func (r *Rig) Stop() error {
	if r.CSI != nil {
		r.CSI.Stop()
	}
	var err error
	if r.Provider != nil {
		err = r.Provider.Stop()
	}
	return errors.Join(err, r.removeDir())
}
