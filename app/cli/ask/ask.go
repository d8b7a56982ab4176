// Package ask reads as much of a cluster as one report needs.
package ask

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/app/cli/diagnosis"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// Reader reads a cluster for the reports.
type Reader struct {
	*datastore.Excerpt
	Installed bool
	// Supposed holds values that are tried in place of the stored ones.
	Supposed settings.File
}

// ForStatus returns a cluster that is good for report.NewStatus.
func (r Reader) ForStatus(ctx context.Context) (report.Cluster, error) {
	return r.read(ctx, func() datastore.Question { return datastore.Question{} })
}

// ForPod returns a cluster that is good for report.NewExplanation.
func (r Reader) ForPod(ctx context.Context, name cluster.PodName) (report.Cluster, error) {
	return r.read(ctx, func() datastore.Question { return r.aboutPods(name) })
}

// ForNode returns a cluster that is good for report.NewNodeExplanation.
func (r Reader) ForNode(ctx context.Context, node string) (report.Cluster, error) {
	return r.read(ctx, func() datastore.Question {
		if r.CachedNode(node).IsReady() {
			return datastore.Question{Placed: []string{node}}
		}
		// A node that is not Ready gets no forecast, so less has to be read.
		return datastore.Question{Nodes: []string{node}}
	})
}

func (r Reader) aboutPods(names ...cluster.PodName) datastore.Question {
	q := datastore.Question{Pods: names}
	for _, name := range names {
		if pod, exists := r.CachedWorkload(name); exists && pod.Node != "" {
			q.Placed = append(q.Placed, pod.Node)
		}
	}
	return q
}

// Plan also returns the cluster that the plan was made from.
func (r Reader) Plan(ctx context.Context, node string) (report.Plan, report.Cluster, error) {
	c, err := r.read(ctx, func() datastore.Question { return datastore.Question{Placed: []string{node}} }, node)
	if err != nil {
		return report.Plan{}, c, err
	}
	plan, err := report.NewPlan(c, node)
	return plan, c, err
}

// read adds the unhealthy nodes to the question, since every report counts those.
// The planned nodes get a forecast even in an outage.
func (r Reader) read(ctx context.Context, ask func() datastore.Question, planned ...string) (report.Cluster, error) {
	leader, err := r.LiveLeader(ctx)
	if err != nil {
		return report.Cluster{}, err
	}
	// The Leases are read next. At any later time, a slow read would make their nodes look silent.
	c := report.Cluster{Caches: r.Excerpt, Installed: r.Installed, Leader: leader, Now: r.Now(), Supposed: len(r.Supposed) > 0}
	var q datastore.Question
	err = r.Read(ctx, func() datastore.Question {
		c.Settings = settings.Suppose(r.CachedSettings(), r.Supposed)
		q = ask()
		for _, node := range r.CachedNodeSummaries() {
			switch {
			case !diagnosis.NeedsDiagnosis(node, c.Settings, c.Now):
			case leader.Acting(c.Now) && diagnosis.HasPlaces(r.CachedOpenRecord(node.Name)):
				q.Nodes = append(q.Nodes, node.Name)
			default:
				q.Placed = append(q.Placed, node.Name)
			}
		}
		return q
	})
	if err != nil {
		return c, err
	}
	// In an outage the manager's record has its answers, and a dry run could wait for a webhook that is down.
	forecast := slices.DeleteFunc(ask().Placed, func(node string) bool {
		record := r.CachedOpenRecord(node)
		return leader.Acting(c.Now) && record != nil && record.Status.NodeLost()
	})
	if err := r.ReadPreflights(ctx, NeedingPreflight(r, append(forecast, planned...), c.Settings)); err != nil {
		c.NoPreflights = err.Error()
	}
	return c, r.readDestinations(ctx, c, sets.List(sets.New(q.Placed...)))
}

// NeedingPreflight returns those pods of the nodes that a manager would ask about before it stopped them.
func NeedingPreflight(c report.Caches, nodes []string, cfg settings.Settings) (pods []cluster.Workload) {
	for _, node := range sets.List(sets.New(nodes...)) {
		for _, pod := range c.CachedPodsOn(node) {
			if selection.MayBeStoppedEarly(pod, cfg) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// readDestinations reads the pods of further nodes, in rounds, until the plans for these nodes can tell where there is room.
func (r Reader) readDestinations(ctx context.Context, c report.Cluster, nodes []string) error {
	for rounds := 0; ; rounds++ {
		for _, node := range nodes {
			// The plan is made only to find out which other nodes' pods it needs.
			_, _ = report.NewPlan(c, node)
		}
		missed := r.TakeMissedNodes()
		if len(missed) == 0 {
			return nil
		}
		if rounds == mostRounds {
			missed = r.CachedNodeNames()
		}
		if err := r.Read(ctx, func() datastore.Question { return datastore.Question{UsageOf: missed} }); err != nil {
			return err
		}
	}
}

// mostRounds is the number of rounds after which the cluster is taken to be so full that reading every node's pods is quicker.
const mostRounds = 8
