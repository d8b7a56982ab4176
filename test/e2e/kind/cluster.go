//go:build linux

// Package kind is a Kind cluster with one control plane, on the user's Docker or on
// a private engine that needs no registry.
package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/joho/godotenv"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/constants"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/process"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

// removeNodes is what kind delete cluster does, in a form that can outlive this process.
const removeNodes = `nodes=$(docker ps --all --quiet --filter "label=io.x-k8s.kind.cluster=$1") || exit
[ -z "$nodes" ] || docker rm --force --volumes $nodes`

// Cluster is a running cluster.
type Cluster struct {
	name, dir string
	kind      *cluster.Provider
	client    kubernetes.Interface
	// engine is nil on the user's Docker.
	engine                 *process.Process
	workers                []*worker
	removeNodes, removeDir func() error
}

// Start returns once every worker is Ready. The cluster lasts until Stop, or until
// this program ends. The program must have called Isolate.
func Start(ctx context.Context, options provider.Options) (provider.Provider, error) {
	if options.Workers < 1 || !filepath.IsAbs(options.Storage) {
		return nil, fmt.Errorf("a cluster needs a worker and an absolute storage path, not %+v", options)
	}
	dir, removeDir, err := process.TempDir("unmoor-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{name: filepath.Base(dir), dir: dir, removeDir: removeDir, kind: cluster.NewProvider(cluster.ProviderWithDocker())}
	if err := c.start(ctx, clusterConfig(options)); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, config *v1alpha4.Cluster) error {
	file, err := repo.Path(repo.VersionsFile)
	if err != nil {
		return err
	}
	versions, err := godotenv.Read(file)
	if err != nil {
		return err
	}
	image := versions["KIND_NODE_IMAGE"]
	if offline() {
		image = assembledImage
		adaptToAssembledImage(config, versions["CONDA_ETCD_VERSION"])
		err = c.startEngine(ctx)
	} else {
		err = pullImage(ctx, image)
	}
	if err != nil {
		return err
	}

	if c.removeNodes, err = process.Finally(removeNodes, c.name); err != nil {
		return err
	}
	// Nodes that failed to start are retained until Stop has saved their logs.
	err = c.kind.Create(c.name, cluster.CreateWithV1Alpha4Config(config), cluster.CreateWithNodeImage(image),
		cluster.CreateWithKubeconfigPath(c.Kubeconfig()), cluster.CreateWithRetain(true))
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return fmt.Errorf("creating the cluster: %w:\n%s", err, failed.Output)
	} else if err != nil {
		return fmt.Errorf("creating the cluster: %w", err)
	}
	if err := c.adoptWorkers(); err != nil {
		return err
	}
	return c.awaitReady(ctx)
}

func (c *Cluster) adoptWorkers() error {
	all, err := c.kind.ListNodes(c.name)
	if err != nil {
		return err
	}
	nodes, err := nodeutils.SelectNodesByRole(all, constants.WorkerNodeRoleValue)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		w, err := newWorker(node)
		if err != nil {
			return fmt.Errorf("node %s: %w", node, err)
		}
		c.workers = append(c.workers, w)
	}
	return nil
}

func (c *Cluster) awaitReady(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig())
	if err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	return await.Eventually(ctx, 3*time.Minute, "the workers to be Ready", func(ctx context.Context) error {
		for _, name := range c.Workers() {
			node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if len(node.Spec.Taints) > 0 || !slices.ContainsFunc(node.Status.Conditions, isReady) {
				return fmt.Errorf("%s has taints %v and conditions %v", name, node.Spec.Taints, node.Status.Conditions)
			}
		}
		return nil
	})
}

// Kubeconfig is the path of the administrator's kubeconfig. The user's own is left alone.
func (c *Cluster) Kubeconfig() string { return filepath.Join(c.dir, "kubeconfig") }

// Workers returns the names of the nodes that run pods.
func (c *Cluster) Workers() []string {
	names := make([]string, len(c.workers))
	for i, w := range c.workers {
		names[i] = w.String()
	}
	slices.Sort(names)
	return names
}

// LoadImage does as kind load image-archive. Every worker must be running.
func (c *Cluster) LoadImage(_ context.Context, archive string) error {
	var group errgroup.Group
	for _, name := range c.Workers() {
		group.Go(func() error {
			return c.on(name, func(w *worker) error {
				file, err := os.Open(archive)
				if err != nil {
					return err
				}
				defer file.Close()
				return nodeutils.LoadImageArchive(w.Node, file)
			})
		})
	}
	return group.Wait()
}

// Stop tears the cluster down.
func (c *Cluster) Stop() error {
	var errs []error
	if c.removeNodes != nil {
		if keep := os.Getenv(controlplane.LogsVariable); keep != "" {
			// A node that is off has no logs to give, which is no failure.
			_ = c.kind.CollectLogs(c.name, filepath.Join(keep, c.name))
		}
		if err := c.removeNodes(); err != nil {
			errs = append(errs, fmt.Errorf("removing the nodes; try kind delete cluster --name %s: %w", c.name, err))
		}
	}
	if c.engine != nil {
		errs = append(errs, c.engine.Err())
		c.engine.Kill()
	}
	return errors.Join(append(errs, c.removeDir())...)
}
