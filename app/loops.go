package app

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/unmoor-io/unmoor/controller/metricsservice"
	"github.com/unmoor-io/unmoor/controller/recreate"
	"github.com/unmoor-io/unmoor/controller/remount"
	"github.com/unmoor-io/unmoor/controller/setting"
	"github.com/unmoor-io/unmoor/datastore"
)

// siblingLoops returns the loops that the leader runs beside the failover controller.
func siblingLoops(ctx context.Context, store *datastore.Store, emit func(datastore.Event), log logrus.FieldLogger) []func(context.Context) {
	return []func(context.Context){
		recreate.New(ctx, store, emit, log).Run,
		remount.New(ctx, store, emit, log).Run,
		setting.New(ctx, store, emit, log).Run,
		metricsservice.New(ctx, store, emit, log).Run,
	}
}
