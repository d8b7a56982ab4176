package recreate

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/unmoor-io/unmoor/internal/telemetry"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// counting counts a request when the write that completes it succeeds, which only one can.
type counting struct {
	Cluster
	metrics *telemetry.Metrics
}

func (c counting) SaveRequestStatus(ctx context.Context, request *v1alpha1.ContainerRecreateRequest) error {
	err := c.Cluster.SaveRequestStatus(ctx, request)
	if err == nil && !request.Open() {
		c.metrics.CountRequest(reason.Reason(meta.FindStatusCondition(request.Status.Conditions, v1alpha1.RecreateSucceeded).Reason))
	}
	return err
}
