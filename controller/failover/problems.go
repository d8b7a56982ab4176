package failover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	// failurePatience is how long a node's reconciles must keep failing to be reported. Write conflicts do not last that long.
	failurePatience = 15 * time.Second
	// These bound what is published on the leader's Lease.
	mostProblemsOfAKind = 10
	longestFailure      = 300
	publishInterval     = time.Second
)

// failures holds, by node, the passes that have failed without a break.
type failures struct {
	mu     sync.Mutex
	byNode map[string]failure
}

type failure struct {
	since time.Time
	cause string
}

func (f *failures) watch(reconcile loop.Reconcile[string]) loop.Reconcile[string] {
	f.byNode = map[string]failure{}
	return func(ctx context.Context, node string) (time.Duration, error) {
		next, err := reconcile(ctx, node)
		f.mu.Lock()
		defer f.mu.Unlock()
		switch run, failing := f.byNode[node]; {
		case err == nil:
			delete(f.byNode, node)
		case failing:
			f.byNode[node] = failure{run.since, err.Error()}
		default:
			f.byNode[node] = failure{time.Now(), err.Error()}
		}
		return next, err
	}
}

func (f *failures) lasting() (messages []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range slices.Sorted(maps.Keys(f.byNode)) {
		if run := f.byNode[node]; time.Since(run.since) > failurePatience {
			messages = append(messages, fmt.Sprintf("The work on node %s keeps failing: %.*s", node, longestFailure, run.cause))
		}
	}
	return messages
}

func (f *failures) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.byNode)
}

// Problems lists what keeps the manager itself from working.
func (c *Controller) Problems() (problems []types.Problem) {
	add := func(kind types.ProblemKind, format string, subjects []string) {
		for _, subject := range subjects[:min(len(subjects), mostProblemsOfAKind)] {
			problems = append(problems, types.Problem{Kind: kind, Message: fmt.Sprintf(format, subject)})
		}
	}
	add(types.WatchBroken, "The manager cannot watch %s, so whatever needs them is held. Its log says why.", c.store.BrokenWatches())
	add(types.ObjectUnreadable, "%s cannot be decoded, and is skipped. Correct or delete it.", c.store.CachedUnreadable())
	add(types.FailoverFailing, "%s", c.failures.lasting())
	return problems
}

// PublishNotices keeps those on the leader's Lease current until the term ends.
func (c *Controller) PublishNotices(term context.Context) {
	defer c.failures.forget()
	ticker := time.NewTicker(publishInterval)
	defer ticker.Stop()
	// The Lease may still have those of the leader before.
	var published cluster.Notices
	for known := false; ; {
		notices := cluster.Notices{Problems: c.Problems(), ForbiddenOwners: c.store.CachedForbiddenOwners()}
		if changed := !known || !notices.Equal(published); changed && c.store.PublishNotices(term, notices) == nil {
			for _, problem := range notices.Problems {
				if !slices.Contains(published.Problems, problem) {
					c.log.WithField("reason", problem.Kind).Warn(problem.Message)
				}
			}
			published, known = notices, true
		}
		select {
		case <-ticker.C:
		case <-term.Done():
			return
		}
	}
}

// checkWatches wakes the nodes when the set of broken watches changes, so that their records say so.
func (c *Controller) checkWatches() {
	if broken := c.store.BrokenWatches(); !slices.Equal(broken, c.brokenWatches) {
		c.brokenWatches = broken
		c.watcher.reconsiderAll()
	}
}
