// Fleet measures how long a FenceDeviceSet takes to enrol a platform's machines, and what it then asks of the platform.
// The API server and the manager are real. The platforms are vcsim and moto, and the Nodes have no kubelets.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/cluster/process"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/install"
	"github.com/unmoor-io/unmoor/test/platforms"
)

const patience = 5 * time.Minute

var (
	machines = flag.Int("machines", 1000, "how many machines each platform has")
	idle     = flag.Duration("idle", 4*time.Minute, "for how long the requests are counted afterwards")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	vcenter, err := platforms.StartVCenter(ctx, "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer vcenter.Close()
	moto, err := platforms.StartEC2(ctx, "127.0.0.1:0", os.Stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, moto.Close()) }()
	if err := moto.RedirectProcess(); err != nil {
		return err
	}
	// With no controller manager, a Node stays Ready though it has no kubelet.
	plane, err := controlplane.Start(ctx, controlplane.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	dir, remove, err := process.TempDir("unmoor-fleet")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	manager, err := startManager(ctx, plane, dir)
	if err != nil {
		return err
	}
	defer manager.Kill()

	fleets := []fleet{onVCenter(vcenter), onEC2(moto)}
	for _, f := range fleets {
		if err := f.enrol(ctx, plane); err != nil {
			return fmt.Errorf("%s: %w; the manager's log ends:\n%s", f.name, err, manager.LogTail())
		}
	}
	return errors.Join(countIdleRequests(ctx, fleets), manager.Err())
}

func startManager(ctx context.Context, plane *controlplane.ControlPlane, dir string) (*process.Process, error) {
	binary, err := repo.Build(ctx, dir)
	if err != nil {
		return nil, err
	}
	config, err := install.Unmoor(ctx, plane)
	if err != nil {
		return nil, err
	}
	kubeconfig, log := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "manager.log")
	if err := controlplane.WriteKubeconfig(config, kubeconfig); err != nil {
		return nil, err
	}
	manager, err := process.Start(exec.CommandContext(ctx, binary, "manager", "--kubeconfig", kubeconfig), log)
	if err != nil {
		return nil, err
	}
	err = await.Eventually(ctx, time.Minute, "the manager to start", func(context.Context) error {
		if text, _ := os.ReadFile(log); !strings.Contains(string(text), "Watching the cluster") {
			return fmt.Errorf("its log ends with: %s", manager.LogTail())
		}
		return nil
	})
	if err != nil {
		manager.Kill()
	}
	return manager, err
}

func countIdleRequests(ctx context.Context, fleets []fleet) error {
	before := make([]map[string]int, len(fleets))
	for i, f := range fleets {
		before[i] = f.requests()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(*idle):
	}
	for i, f := range fleets {
		requests, sum := f.requests(), 0
		for operation := range requests {
			requests[operation] -= before[i][operation]
			sum += requests[operation]
		}
		maps.DeleteFunc(requests, func(_ string, count int) bool { return count == 0 })
		fmt.Printf("%s: %.1f requests a minute over %s of idling: %v\n", f.name, float64(sum)/idle.Minutes(), *idle, requests)
	}
	return nil
}
