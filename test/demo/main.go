// Command demo loses a node in a local cluster and shows its pod move.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"

	"github.com/unmoor-io/unmoor/app/daemon"
	"github.com/unmoor-io/unmoor/app/manager"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/install"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	namespace = "demo"
	driver    = "demo.csi.test"
	// stuckFor lets node-down-delay pass, so that what follows is unmoor's own speed.
	stuckFor = 15 * time.Second
)

const introduction = `unmoor demo

  Real:       etcd, kube-apiserver, kube-controller-manager, kube-scheduler, and unmoor.
  Simulated:  the kubelets and the storage driver's attacher. No container runs.
  Shortened:  Kubernetes notices a dead node in 6 s, not 50, and evicts 1 s later, not 300.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	klog.SetLogger(logr.Discard())
	fmt.Print(introduction)
	err := run(ctx)
	if ctx.Err() != nil {
		fmt.Println("Interrupted.")
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	step("Starting a cluster on loopback, with two nodes")
	c, err := cluster.Start(ctx)
	if err != nil {
		return err
	}
	defer func() {
		step("Cleaning up")
		err = errors.Join(err, c.Stop())
	}()
	stopManager, err := startManager(ctx, c)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopManager()) }()
	return play(ctx, c)
}

func startManager(ctx context.Context, c *cluster.Cluster) (stop func() error, err error) {
	config, err := install.Unmoor(ctx, c.ControlPlane)
	if err != nil {
		return nil, err
	}
	client, err := datastore.NewClient(config, types.DefaultNamespace)
	if err != nil {
		return nil, err
	}
	log := logrus.New()
	log.SetOutput(io.Discard)
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- manager.Run(ctx, &daemon.Daemon{Client: client, Log: log}, manager.Options{}) }()
	return func() error {
		cancel()
		return <-done
	}, nil
}

func play(ctx context.Context, c *cluster.Cluster) error {
	nodes, err := c.Kubelets.Add(ctx, "node-a", "node-b")
	if err != nil {
		return err
	}
	volume := objects.Volume{Namespace: namespace, Name: "data", Driver: driver}
	db := objects.Workload{Namespace: namespace, Name: "db", Nodes: []string{"node-a", "node-b"}, Claims: []string{volume.Name}}
	if err := c.CreateNamespace(ctx, namespace); err != nil {
		return err
	}
	if err := c.CreateBound(ctx, volume.PV(), volume.Claim()); err != nil {
		return err
	}
	if err := c.Create(ctx, objects.CSIDriver(driver, true), db.StatefulSet()); err != nil {
		return err
	}
	t, err := newTimeline(c)
	if err != nil {
		return err
	}

	step("Running a StatefulSet with one volume. unmoor is installed, with its defaults")
	if err := t.until(ctx, "the pod to run", func(v view) bool { return v.pod == "Running on node-a" }); err != nil {
		return err
	}

	step("Cutting node-a's power")
	nodes[0].PowerOff()
	t.restart()
	if err := t.until(ctx, "the eviction", func(v view) bool { return v.pod == "Terminating on node-a" }); err != nil {
		return err
	}
	step("The pod is stuck, and would be for ever: only its dead kubelet could confirm that it has stopped")
	stuck := time.Now()
	if err := t.until(ctx, "time to pass", func(view) bool { return time.Since(stuck) > stuckFor }); err != nil {
		return err
	}
	t.show("pod db-0", "still "+t.last.pod)

	if err := set(ctx, c, settings.NamePolicy, string(settings.DeleteStatefulSetPod)); err != nil {
		return err
	}
	if err := t.until(ctx, "the hold", func(v view) bool { return v.entry.Reason == reason.NoFencing }); err != nil {
		return err
	}
	step("unmoor holds the pod: it does not know that this driver's detach stops a writer. This one's does")
	if err := set(ctx, c, settings.NameDriverFencing, driver+"=detach"); err != nil {
		return err
	}
	if err := t.until(ctx, "the recovery", func(v view) bool { return v.entry.Reason == reason.Recovered }); err != nil {
		return err
	}
	summarise(t.last.entry)
	return nil
}

func set(ctx context.Context, c *cluster.Cluster, name settings.Name, value string) error {
	step(fmt.Sprintf("Setting %s to %s", name, value))
	return install.Set(ctx, c.ControlPlane, name, settings.JSON(value))
}

func summarise(e v1alpha1.PodRecord) {
	step("The record, counted from the start of the failover")
	for _, s := range []struct {
		what string
		at   time.Time
	}{
		{fmt.Sprintf("fenced, with the proof %v", e.Proofs), e.FencedAt.Time},
		{"pod released", e.ReleasedAt.Time},
		{"volume freed", e.FreedAt.Time},
		{"replacement running on " + e.Replacement.NodeName, e.RecoveredAt.Time},
	} {
		fmt.Printf("  %5.2f s  %s\n", s.at.Sub(e.StartedAt.Time).Seconds(), s.what)
	}
}

func step(text string) { fmt.Printf("\n== %s\n", text) }
