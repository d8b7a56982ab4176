// Package recreate is the manager's loop for ContainerRecreateRequests. Its queue is
// keyed by pod, so that whatever happens to one request wakes the next.
package recreate

import (
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/recreate/recreation"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	workers          = 8
	reconcileTimeout = 30 * time.Second
)

// New wires the loop to a store that has not been started.
func New(ctx context.Context, store *datastore.Store, emit func(datastore.Event), log logrus.FieldLogger) *loop.Loop[cluster.PodName] {
	metrics := telemetry.MetricsFrom(ctx)
	metrics.ExportOpenRequests(store.CachedOpenRequestCount)
	r := &Reconciler{Cluster: counting{store, metrics}, Emit: emit, Log: log}
	l := loop.New(ctx, loop.Config[cluster.PodName]{
		Name: "recreate", Workers: workers, Reconcile: r.Reconcile, Routine: datastore.IsStale, Log: log,
	})
	store.OnRequestInputChange(l.Wake)
	return l
}

// Cluster is what a Reconciler needs of the datastore.
type Cluster interface {
	Now() types.Now
	CachedSettings() cluster.StoredSettings
	LiveRequestSnapshot(ctx context.Context, pod cluster.PodName) (cluster.RequestSnapshot, error)
	SaveRequestStatus(ctx context.Context, request *v1alpha1.ContainerRecreateRequest) error
	DeleteRequest(ctx context.Context, request *v1alpha1.ContainerRecreateRequest) error
	SetGate(ctx context.Context, pod *cluster.Pod, gate cluster.Gate) error
}

// Reconciler takes one pod's requests one step further.
type Reconciler struct {
	Cluster Cluster
	Emit    func(datastore.Event)
	Log     logrus.FieldLogger
}

// Reconcile reads live: a cache that lacked the running request would let a second one start.
func (r *Reconciler) Reconcile(ctx context.Context, pod cluster.PodName) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	snapshot, err := r.Cluster.LiveRequestSnapshot(ctx, pod)
	if err != nil {
		return 0, err
	}
	decision := recreation.Decide(snapshot, settings.Load(r.Cluster.CachedSettings()), r.Cluster.Now().Server)
	for _, request := range decision.Updates {
		if err := r.Cluster.SaveRequestStatus(ctx, request); err != nil {
			return 0, err
		}
		if !request.Open() {
			r.announce(request)
		}
	}
	var errs []error
	if decision.Gate != cluster.GateUndeclared {
		errs = append(errs, r.Cluster.SetGate(ctx, snapshot.Pod.Pod, decision.Gate))
	}
	for _, request := range decision.Expired {
		errs = append(errs, r.Cluster.DeleteRequest(ctx, request))
	}
	return time.Duration(decision.NextCheck), errors.Join(errs...)
}

// announce tells the pod too, since the request may soon be deleted.
func (r *Reconciler) announce(request *v1alpha1.ContainerRecreateRequest) {
	outcome := meta.FindStatusCondition(request.Status.Conditions, v1alpha1.RecreateSucceeded)
	event := datastore.Event{
		About: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "ContainerRecreateRequest",
			Namespace: request.Namespace, Name: request.Name, UID: request.UID,
		},
		Warning: outcome.Status != metav1.ConditionTrue, Reason: outcome.Reason, Action: "RecreateContainers", Message: outcome.Message,
	}
	r.Emit(event)
	event.Log(r.Log.WithFields(logrus.Fields{"request": request.Name, "pod": cluster.PodOf(request).String()}))
	if request.Status.PodUID != "" {
		event.About = corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: request.Namespace, Name: request.Spec.PodName, UID: request.Status.PodUID,
		}
		event.Message = "Request " + request.Name + ": " + event.Message
		r.Emit(event)
	}
}
