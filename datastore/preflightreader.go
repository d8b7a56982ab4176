package datastore

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// preflightReader reads the preflights of some pods, and what several of them need only once.
type preflightReader struct {
	*Client
	store *Store
	// shared holds a function for each sharedRead.
	shared sync.Map
}

// sharedRead identifies a request by the type of its answer, and by what it names.
type sharedRead[T any] struct{ namespace, name string }

func once[T any](r *preflightReader, namespace, name string, read func() (T, error)) (T, error) {
	first, _ := r.shared.LoadOrStore(sharedRead[T]{namespace, name}, sync.OnceValues(read))
	return first.(func() (T, error))()
}

type getter[T any] interface {
	Get(context.Context, string, metav1.GetOptions) (*T, error)
}

// getOnce returns nil for an object that does not exist.
func getOnce[T any](ctx context.Context, r *preflightReader, from getter[T], namespace, name string) (*T, error) {
	return once(r, namespace, name, func() (*T, error) {
		object, err := from.Get(ctx, name, metav1.GetOptions{})
		return Trimmed(object, err, unchanged)
	})
}

func unchanged[T any](object *T) *T { return object }

func (r *preflightReader) read(ctx context.Context, pod cluster.Workload, timeout time.Duration) *cluster.Preflight {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	p := &cluster.Preflight{}
	var err error
	if p.Pod, err = r.kube.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
		p.Pod.ManagedFields = nil
		// Each part sets fields of its own.
		var parts errgroup.Group
		for _, part := range []func(context.Context, cluster.Workload, *cluster.Preflight) error{
			r.tryRelease, r.readController, r.readLimits, r.readWebhooks, r.readDependencies, r.readAttacherLeaders,
		} {
			parts.Go(func() error { return part(ctx, pod, p) })
		}
		err = parts.Wait()
	}
	if err != nil {
		return &cluster.Preflight{Failure: Truncate(err.Error(), maxDriverError)}
	}
	return p
}

func (r *preflightReader) tryRelease(ctx context.Context, pod cluster.Workload, p *cluster.Preflight) error {
	dryRun := []string{metav1.DryRunAll}
	var marked error
	var marking sync.WaitGroup
	marking.Go(func() { marked = r.markFailed(ctx, p.Pod, guard{UID: pod.UID}, dryRun) })
	deleted := r.forceDelete(ctx, pod.Pod, dryRun)
	marking.Wait()
	err := cmp.Or(deleted, marked)
	// Admission can refuse with almost any code.
	if answer := apierrors.APIStatus(nil); errors.As(err, &answer) && !IsStale(err) && !isServersTrouble(answer.Status()) {
		p.Refusal = Truncate(answer.Status().Message, maxRefusal)
		return nil
	}
	return err
}

// isServersTrouble reports whether the API server itself failed or throttled the request. It is false for
// a webhook that cannot be called, although that gives the same code as etcd's errors do.
func isServersTrouble(status metav1.Status) bool {
	return status.Code >= http.StatusTooManyRequests && !strings.Contains(status.Message, "webhook")
}

// maxRefusal leaves room for the names of a policy and its binding, and for its own message after them.
const maxRefusal = 400

func (r *preflightReader) readController(ctx context.Context, pod cluster.Workload, p *cluster.Preflight) (err error) {
	if pod.Controller == nil {
		return nil
	}
	switch namespace, name := pod.Namespace, pod.Controller.Name; snapshot.KindOf(pod.Controller) {
	case schema.GroupKind{Group: appsv1.GroupName, Kind: cluster.KindStatefulSet}:
		p.StatefulSet, err = getOnce[appsv1.StatefulSet](ctx, r, r.kube.AppsV1().StatefulSets(namespace), namespace, name)
	case schema.GroupKind{Group: appsv1.GroupName, Kind: cluster.KindReplicaSet}:
		p.ReplicaSet, err = getOnce[appsv1.ReplicaSet](ctx, r, r.kube.AppsV1().ReplicaSets(namespace), namespace, name)
	case schema.GroupKind{Group: batchv1.GroupName, Kind: cluster.KindJob}:
		p.Job, err = getOnce[batchv1.Job](ctx, r, r.kube.BatchV1().Jobs(namespace), namespace, name)
	}
	return err
}

func (r *preflightReader) readLimits(ctx context.Context, pod cluster.Workload, p *cluster.Preflight) error {
	quotas, err := once(r, pod.Namespace, "", func() (*corev1.ResourceQuotaList, error) {
		return r.kube.CoreV1().ResourceQuotas(pod.Namespace).List(ctx, metav1.ListOptions{})
	})
	if err != nil {
		return err
	}
	ranges, err := once(r, pod.Namespace, "", func() (*corev1.LimitRangeList, error) {
		return r.kube.CoreV1().LimitRanges(pod.Namespace).List(ctx, metav1.ListOptions{})
	})
	if err == nil {
		p.Quotas, p.LimitRanges = quotas.Items, ranges.Items
	}
	return err
}

func (r *preflightReader) readAttacherLeaders(ctx context.Context, pod cluster.Workload, p *cluster.Preflight) error {
	isAttacher := func(other *cluster.Pod) bool { return other.Role == v1alpha1.RoleAttacher }
	if !slices.ContainsFunc(r.store.Pods.By(snapshot.PodsByNode, pod.Node), isAttacher) {
		return nil
	}
	p.AttacherLeaders = map[string]string{}
	for _, mount := range pod.Mounts {
		name := cluster.AttacherLease(mount.Driver)
		leases, err := once(r, "", name, func() (*coordinationv1.LeaseList, error) {
			return r.kube.CoordinationV1().Leases(metav1.NamespaceAll).
				List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
		})
		if err != nil {
			return err
		}
		for _, lease := range leases.Items {
			p.AttacherLeaders[mount.Driver] = ptr.Deref(lease.Spec.HolderIdentity, "")
		}
	}
	return nil
}
