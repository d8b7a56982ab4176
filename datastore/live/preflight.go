package live

import (
	"context"
	"fmt"
	"time"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// preflightTimeout outlasts a webhook that is given up on after its default 10 s.
const preflightTimeout = 15 * time.Second

// CachedPreflight implements snapshot.Source. It gives all that has been read, however old, and nil for any other pod.
func (r *Reader) CachedPreflight(pod *cluster.Pod) *cluster.Preflight {
	last, _ := r.LastPreflight(pod)
	return last
}

// ReadPreflights comes before a forecast. It fails, and reads nothing, if the caller lacks the rights.
func (r *Reader) ReadPreflights(ctx context.Context, pods []cluster.Workload) error {
	if len(pods) == 0 {
		return nil
	}
	client, err := r.preflightClient(ctx)
	if err == nil {
		r.Store.ReadPreflights(ctx, client, pods, preflightTimeout, func() {})
	}
	return err
}

// preflightClient prefers to speak as the manager, since admission can answer each user differently.
func (r *Reader) preflightClient(ctx context.Context) (*datastore.Client, error) {
	if account := r.manager(); account != nil {
		if manager, err := r.Impersonating(account.User); err == nil && manager.CheckPermitted(ctx, rbac.Preflight()) == nil {
			return manager, nil
		}
	}
	if denied, err := r.Denied(ctx, rbac.Preflight(), r.MayCaller); err != nil || len(denied) == 0 {
		return r.Client, err
	}
	return nil, fmt.Errorf("%s may neither impersonate the manager nor make the requests of a preflight", r.LiveUser(ctx))
}
