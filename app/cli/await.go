package cli

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unmoor-io/unmoor/datastore"
)

// appliedPatience is how long an acting manager is given to read what a command has written.
const appliedPatience = 10 * time.Second

// awaitManager waits for something that only a manager brings about, and reports whether it came. If none is acting, it looks once.
func (k console) awaitManager(client *datastore.Client, patience time.Duration, done wait.ConditionWithContextFunc) (came bool, err error) {
	deadline := time.Now().Add(patience)
	// Someone who may not read the Lease waits all the same.
	if leader, err := client.LiveLeader(k.ctx()); err == nil && !leader.Acting(client.Now()) {
		deadline = time.Now()
	}
	err = wait.PollUntilContextCancel(k.ctx(), 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		came, err = done(ctx)
		return came || !time.Now().Before(deadline), err
	})
	return came, err
}
