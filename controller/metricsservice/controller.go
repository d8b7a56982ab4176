// Package metricsservice keeps the Service in front of the managers' metrics in shape.
// It is a loop of its own, so that nothing about that Service can delay a failover.
package metricsservice

import (
	"context"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
)

// ForeignOwner is the reason of the Event about a Service that belongs to someone else.
const ForeignOwner = "ForeignOwner"

// Controller is the metrics Service's loop.
type Controller struct {
	*loop.Loop[string]
	store *datastore.Store
	emit  func(datastore.Event)
	log   logrus.FieldLogger
	// reported is the foreign Service that was last reported.
	reported k8stypes.UID
}

// New wires a controller to a store that has not been started.
func New(ctx context.Context, store *datastore.Store, emit func(datastore.Event), log logrus.FieldLogger) *Controller {
	c := &Controller{store: store, emit: emit, log: log.WithField("service", types.MetricsService)}
	c.Loop = loop.New(ctx, loop.Config[string]{
		Name: "metrics-service", Workers: 1, Reconcile: c.reconcile, Routine: datastore.IsStale, Log: log,
	})
	wake := func() { c.Wake(types.MetricsService) }
	store.OnSettingsChange(wake)
	store.OnMetricsServiceChange(wake)
	wake()
	return c
}

// reconcile can work from the cache, since each write is refused if the Service has changed.
func (c *Controller) reconcile(ctx context.Context, _ string) (time.Duration, error) {
	cfg, service := settings.Load(c.store.CachedSettings()), c.store.CachedMetricsService()
	switch {
	case cfg.Invalid(settings.NameMetricsService):
		return 0, nil
	case !cfg.MetricsService:
		if !Deletable(service) {
			return 0, nil
		}
		return 0, c.store.DeleteService(ctx, service)
	case foreignOwner(service) != nil:
		c.report(service, cfg)
		return 0, nil
	}
	wanted := inShape(service)
	if equality.Semantic.DeepEqual(wanted, service) {
		return 0, nil
	}
	if err := c.store.SaveService(ctx, wanted); err != nil {
		return 0, err
	}
	c.log.Info("Put the metrics Service in shape")
	return 0, nil
}

func (c *Controller) report(service *corev1.Service, cfg settings.Settings) {
	if c.reported == service.UID {
		return
	}
	c.reported = service.UID
	owner := foreignOwner(service)
	event := datastore.Event{
		About:   corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: service.Namespace, Name: service.Name, UID: service.UID},
		Warning: true, Reason: ForeignOwner, Action: "KeepMetricsService",
		Message: fmt.Sprintf("The Service belongs to %s %s, so unmoor leaves it alone, and its metrics may go unscraped. "+
			"Rename that Service, or run: %s",
			owner.Kind, owner.Name, cfg.SetCommand(settings.NameMetricsService, "false")),
	}
	c.emit(event)
	event.Log(c.log)
}
