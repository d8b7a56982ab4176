// Package controlplane runs etcd, kube-apiserver, kube-controller-manager and
// kube-scheduler as child processes. It needs no root, and has no nodes.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/binaries"
	"github.com/unmoor-io/unmoor/test/cluster/process"
)

// startTimeout allows for an API server that has 150,000 pods to read. An empty one takes seconds.
const startTimeout = 10 * time.Minute

// ControlPlane is a running control plane.
type ControlPlane struct {
	// API acts as the administrator, with no rate limit.
	API

	options   Options
	paths     binaries.Paths
	dir       string
	logDir    string
	removeDir func() error
	ports     ports
	authority *authority
	admin     *rest.Config

	mu      sync.Mutex
	running map[binaries.Program]*process.Process
}

// Start returns once the API server is ready and the controllers are at work.
// ctx bounds only the start: the control plane runs until Stop, or until this
// program ends.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	if !options.Address.IsValid() {
		options.Address = loopback
	}
	paths, err := binaries.Find(ctx, os.Stderr)
	if err != nil {
		return nil, err
	}
	dir, removeDir, err := process.TempDir("unmoor-cluster-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{
		options: options, paths: paths, dir: dir, logDir: dir, removeDir: sync.OnceValue(removeDir),
		running: map[binaries.Program]*process.Process{},
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

var loopback = netip.MustParseAddr("127.0.0.1")

func (c *ControlPlane) start(ctx context.Context) (err error) {
	if keep := os.Getenv(LogsVariable); keep != "" {
		c.logDir = filepath.Join(keep, filepath.Base(c.dir))
		if err := os.MkdirAll(c.logDir, 0o755); err != nil {
			return err
		}
	}
	if c.ports, err = freePorts(); err != nil {
		return err
	}
	if err := c.writeCredentials(); err != nil {
		return fmt.Errorf("making credentials: %w", err)
	}
	if c.API, err = Connect(c.admin); err != nil {
		return err
	}
	if err := c.run(binaries.Etcd); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil || c.options.NoControllers {
		return err
	}
	return c.awaitProgram(ctx, binaries.ControllerManager, c.hasDefaultServiceAccount(corev1.NamespaceDefault))
}

// StartAPIServer undoes StopAPIServer, on the same address and with the same
// data. It returns once the API server is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	if err := c.run(binaries.APIServer); err != nil {
		return err
	}
	err := c.awaitProgram(ctx, binaries.APIServer, func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil || c.options.NoControllers {
		return err
	}
	if err := c.run(binaries.ControllerManager); err != nil || c.options.LateScheduler {
		return err
	}
	return c.StartScheduler()
}

// StartScheduler is for a control plane with Options.LateScheduler. It does not wait.
func (c *ControlPlane) StartScheduler() error { return c.run(binaries.Scheduler) }

// StopAPIServer kills the API server. The controller manager and the scheduler go
// with it, as in a real cluster, where they exit on losing their leader's lease.
// The error reports any of them that had already ended by itself.
func (c *ControlPlane) StopAPIServer() error {
	return c.kill(binaries.Scheduler, binaries.ControllerManager, binaries.APIServer)
}

// Stop kills every program and removes their files. The error reports any that
// had already ended by itself.
func (c *ControlPlane) Stop() error {
	return errors.Join(c.StopAPIServer(), c.kill(binaries.Etcd), c.removeDir())
}

func (c *ControlPlane) run(program binaries.Program) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[program] != nil {
		return fmt.Errorf("%s is already running", program)
	}
	cmd := exec.Command(c.paths[program], append(c.flags(program), c.options.Flags[program]...)...)
	cmd.Env = append(os.Environ(), c.options.Env...)
	p, err := process.Start(cmd, c.LogPath(string(program)))
	if err != nil {
		return fmt.Errorf("starting %s: %w", program, err)
	}
	c.running[program] = p
	return nil
}

// LogPath returns where a program's log goes, to be kept or removed with the control plane's.
func (c *ControlPlane) LogPath(program string) string { return filepath.Join(c.logDir, program+".log") }

func (c *ControlPlane) kill(programs ...binaries.Program) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var crashes []error
	for _, program := range programs {
		if p := c.running[program]; p != nil {
			crashes = append(crashes, p.Err())
			p.Kill()
			delete(c.running, program)
		}
	}
	return errors.Join(crashes...)
}

// awaitProgram waits for ready, but not past the end of any of the programs.
func (c *ControlPlane) awaitProgram(ctx context.Context, program binaries.Program, ready await.Condition) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return await.Eventually(ctx, startTimeout, string(program), func(ctx context.Context) error {
		for name, p := range c.running {
			if p.Err() != nil {
				cancel(fmt.Errorf("%s ended", name))
			}
		}
		return ready(ctx)
	})
}

func (c *API) hasDefaultServiceAccount(namespace string) await.Condition {
	return func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
		return err
	}
}
