// Package ask reads as much of a cluster as one report needs.
package ask

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/datastore/live"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Reader reads a cluster for the reports.
type Reader struct {
	*live.Reader
	Installed bool
	// Supposed holds values that are tried in place of the stored ones.
	Supposed settings.File
}

// Status looks at every node.
func (r Reader) Status(ctx context.Context) (report.Status, error) {
	return answer(ctx, r, "", func(c report.Cluster) (report.Status, error) { return report.NewStatus(c), nil })
}

// Plan makes a forecast even for a node in an outage.
func (r Reader) Plan(ctx context.Context, node string) (report.Plan, error) {
	noPreflights, err := r.preflight(ctx, func(report.Cluster) []string { return []string{node} })
	if err != nil {
		return report.Plan{}, err
	}
	return answer(ctx, r, noPreflights, func(c report.Cluster) (report.Plan, error) { return report.NewPlan(c, node) })
}

// answer builds a report over and over, until all that it looks up has been read.
func answer[R any](ctx context.Context, r Reader, noPreflights string, build func(report.Cluster) (R, error)) (result R, err error) {
	unread := r.Look(ctx, func(c report.Cluster) {
		c.NoPreflights = noPreflights
		result, err = build(c)
	})
	return result, cmp.Or(unread, err)
}

// Look is live.Reader's Read, with the cluster as a report takes it.
func (r Reader) Look(ctx context.Context, at func(report.Cluster)) error {
	// At any later time, a watch of the Leases that lags behind a slow read would make their nodes look silent.
	now := r.Now()
	return r.Read(ctx, func() {
		at(report.Cluster{
			Caches: r.Reader, Installed: r.Installed, Leader: r.Leader, Now: now, UnreadOwners: r.UnreadOwners(),
			Settings: settings.Suppose(r.CachedSettings(), r.Supposed), Supposed: len(r.Supposed) > 0,
		})
	})
}

// mostPreflights is as many as the client's rate limit allows in about ten seconds.
const mostPreflights = 2000

// preflight reads those that a manager would ask for before it stopped the pods of some nodes. It says why it has not, if so.
func (r Reader) preflight(ctx context.Context, nodes func(report.Cluster) []string) (noPreflights string, _ error) {
	var pods []cluster.Workload
	if err := r.Look(ctx, func(c report.Cluster) {
		pods = nil
		for _, node := range sets.List(sets.New(nodes(c)...)) {
			pods = append(pods, c.CachedPodsOn(node)...)
		}
		pods = slices.DeleteFunc(pods, func(pod cluster.Workload) bool { return !selection.MayBeStoppedEarly(pod, c.Settings) })
	}); err != nil {
		return "", err
	}
	if len(pods) > mostPreflights {
		noPreflights = fmt.Sprintf("check stops after %d of the %d pods, where plan asks about all of a node's", mostPreflights, len(pods))
	}
	if refused := r.ReadPreflights(ctx, pods[:min(len(pods), mostPreflights)]); refused != nil {
		noPreflights = refused.Error()
	}
	return noPreflights, nil
}
