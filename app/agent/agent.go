// Package agent wires up the two processes of the agent: one stops containers on its node, and the other has the watchdog.
package agent

import (
	"context"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/unmoor-io/unmoor/app/daemon"
	controller "github.com/unmoor-io/unmoor/controller/agent"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/internal/cri"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const workers = 4

// Run serves the node's ContainerRecreateRequests until the context ends.
func Run(ctx context.Context, d *daemon.Daemon, node string, runtime *cri.Client) error {
	return d.UntilStopped(ctx, rbac.Agent, func(ctx context.Context, background *sync.WaitGroup) error {
		a := &controller.Agent{Node: node, Cluster: d.Client, Runtime: runtime, Log: d.Log}
		l := loop.New(ctx, loop.Config[cluster.PodName]{
			Name: "agent", Workers: workers, Reconcile: a.Reconcile, Routine: datastore.IsStale, Log: d.Log,
		})
		a.Wake, a.Go = l.Wake, func(stop func(context.Context)) { background.Go(func() { stop(ctx) }) }
		caches := d.Client.WatchRequestsOn(node, l.Wake)
		background.Go(func() { caches.Run(ctx) })
		if err := caches.WaitForSync(ctx); err != nil {
			return err
		}
		d.SetReady()
		d.Log.WithFields(logrus.Fields{"version": d.Version, "node": node}).Info("Watching this node's requests")
		l.Run(ctx)
		return nil
	})
}
