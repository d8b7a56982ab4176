//go:build linux

// Package namespaces is a cluster whose workers are real kubelets and containerd,
// each in Linux namespaces of its own. It needs root, and no container engine,
// registry or network.
package namespaces

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/e2e/image"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

// Cluster is a running cluster.
type Cluster struct {
	options     provider.Options
	cgroups     cgroups
	dir         string
	kubeletPath string
	// serviceRule is the nftables rule that leads from the API server's Service to it.
	serviceRule string
	plane       *controlplane.ControlPlane
	nodes       []*node
	resets      resets
}

var _ provider.Provider = (*Cluster)(nil)

// Start returns once every worker is Ready and has the test image. ctx bounds only
// the start. The program must have called Isolate.
func Start(ctx context.Context, options provider.Options) (_ *Cluster, err error) {
	c := &Cluster{options: options, cgroups: filepath.SplitList(os.Getenv(cgroupsVariable))}
	switch {
	case len(c.cgroups) == 0:
		return nil, errors.New("call namespaces.Isolate before namespaces.Start")
	case options.Workers < 1 || options.Workers > maxWorkers:
		return nil, fmt.Errorf("a cluster has 1 to %d workers, not %d", maxWorkers, options.Workers)
	case !filepath.IsAbs(options.Storage):
		return nil, fmt.Errorf("the storage directory %q is not an absolute path", options.Storage)
	}
	if c.kubeletPath, err = binaries.FindKubelet(ctx, os.Stderr); err != nil {
		return nil, err
	}
	if err := createBridge(ctx); err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.dir, err = os.MkdirTemp("", "unmoor-nodes-"); err != nil {
		return err
	}
	sandboxImage := filepath.Join(c.dir, "sandbox.tar")
	if err := image.Write(sandboxImage); err != nil {
		return err
	}
	planeOptions := controlplane.Options{Address: controlPlaneAddress, Flags: controlPlaneFlags(c.options)}
	if c.plane, err = controlplane.Start(ctx, planeOptions); err != nil {
		return err
	}
	service, err := c.plane.Client.CoreV1().Services(corev1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return err
	}
	c.serviceRule = fmt.Sprintf("ip daddr %s tcp dport %d dnat to %s",
		service.Spec.ClusterIP, service.Spec.Ports[0].Port, strings.TrimPrefix(c.plane.Config().Host, "https://"))

	logDir := filepath.Join(c.dir, "logs")
	if keep := os.Getenv(controlplane.LogsVariable); keep != "" {
		logDir = filepath.Join(keep, filepath.Base(c.dir))
	}
	for i := 1; i <= c.options.Workers; i++ {
		name := fmt.Sprint("worker-", i)
		c.nodes = append(c.nodes, &node{
			cluster: c, name: name, link: link(i), uuid: uuid.New(), dir: filepath.Join(c.dir, name), logDir: filepath.Join(logDir, name),
		})
	}
	return c.onEach(func(n *node) error {
		if err := errors.Join(n.writeConfig(), n.startWatchdog()); err != nil {
			return err
		}
		if err := n.boot(ctx); err != nil {
			return err
		}
		if err := n.loadImage(ctx, sandboxImage); err != nil {
			return err
		}
		return n.register(ctx)
	})
}

func (n *node) register(ctx context.Context) error {
	if err := n.startKubelet(); err != nil {
		return err
	}
	if err := n.await(ctx, "it to be Ready", n.ready); err != nil {
		return err
	}
	return n.publishPodRange(ctx)
}

func (n *node) ready(ctx context.Context) error {
	live, err := n.cluster.plane.Client.CoreV1().Nodes().Get(ctx, n.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if len(live.Spec.Taints) > 0 || !slices.ContainsFunc(live.Status.Conditions, isReady) {
		return fmt.Errorf("it has taints %v and conditions %v", live.Spec.Taints, live.Status.Conditions)
	}
	return nil
}

// Kubeconfig is the path of the administrator's kubeconfig.
func (c *Cluster) Kubeconfig() string { return c.plane.Kubeconfig() }

// Address is where the nodes reach a server that runs beside this program.
func (c *Cluster) Address() netip.Addr { return controlPlaneAddress }

// Workers returns the names of the nodes. The control plane is not one.
func (c *Cluster) Workers() []string {
	names := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		names[i] = n.name
	}
	return names
}

// LoadImage imports an image archive on every worker. All must be running.
func (c *Cluster) LoadImage(ctx context.Context, archive string) error {
	return c.onEach(func(n *node) error {
		if n.init == nil || n.frozen {
			return errors.New("it is off or frozen")
		}
		return n.loadImage(ctx, archive)
	})
}

func (n *node) loadImage(ctx context.Context, archive string) error {
	// The archive goes in on standard input, since a mount of the node's may hide its directory.
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd := n.command(ctx, "ctr", "--namespace", "k8s.io", "images", "import", "-")
	cmd.Stdin = file
	return run(cmd)
}

// Stop tears the cluster down. The error reports any program that had crashed.
func (c *Cluster) Stop() error {
	err := errors.Join(c.resets.end(), c.onEach(func(n *node) (err error) {
		if n.init != nil {
			err = n.powerOff()
		}
		if n.watchdog != nil {
			err = errors.Join(err, n.watchdog.Close())
		}
		return err
	}))
	if c.plane != nil {
		err = errors.Join(err, c.plane.Stop())
	}
	return errors.Join(err, removeBridge(), os.RemoveAll(c.dir))
}

func (c *Cluster) onEach(do func(*node) error) error {
	var group errgroup.Group
	for _, n := range c.nodes {
		group.Go(func() error { return c.on(n.name, do) })
	}
	return group.Wait()
}

// on calls do with the node locked.
func (c *Cluster) on(name string, do func(*node) error) error {
	i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == name })
	if i < 0 {
		return fmt.Errorf("there is no node %q, only %v", name, c.Workers())
	}
	c.nodes[i].mu.Lock()
	defer c.nodes[i].mu.Unlock()
	if err := do(c.nodes[i]); err != nil {
		return fmt.Errorf("node %s: %w", name, err)
	}
	return nil
}
