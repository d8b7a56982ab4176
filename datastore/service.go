package datastore

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types"
)

// The Service is kept whole, because it is written back with other people's fields in it.
var serviceResource = cache.Resource[*corev1.Service, corev1.Service]{
	Name:          "services",
	Example:       &corev1.Service{},
	FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, types.MetricsService).String(),
	Trim:          func(s *corev1.Service) *corev1.Service { return s },
	Same:          func(a, b *corev1.Service) bool { return a.ResourceVersion == b.ResourceVersion },
}

// CachedMetricsService returns the Service that has the metrics Service's name, or nil.
func (s *Store) CachedMetricsService() *corev1.Service {
	return s.services.Get(types.Key(s.namespace, types.MetricsService))
}

// OnMetricsServiceChange calls fn when that Service changes.
func (s *Store) OnMetricsServiceChange(fn func()) {
	s.services.OnChange(func(cache.Change[corev1.Service]) { fn() })
}

// SaveService creates a Service that has no resourceVersion, and otherwise updates that version.
func (c *Client) SaveService(ctx context.Context, service *corev1.Service) (err error) {
	if services := c.kube.CoreV1().Services(c.namespace); service.ResourceVersion == "" {
		_, err = services.Create(ctx, service, metav1.CreateOptions{})
	} else {
		_, err = services.Update(ctx, service, metav1.UpdateOptions{})
	}
	return Wrap(err, "writing Service", service.Name)
}

// DeleteService deletes that version of the Service.
func (c *Client) DeleteService(ctx context.Context, service *corev1.Service) error {
	err := c.kube.CoreV1().Services(c.namespace).Delete(ctx, service.Name, ifUnchanged(cache.MetaOf(service)))
	return Wrap(err, "deleting Service", service.Name)
}
