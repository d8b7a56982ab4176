package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file hands one request of `unmoor fence` to the manager, and waits for its result.

// resultPatience is longer than an acting manager can take to give a request its result.
const resultPatience = plan.RequestPatience + fencing.ReturnPatience + 5*time.Minute

// requestFence returns the record once it has the result. A request with no BootID is about the node's present boot.
func (k console) requestFence(client *datastore.Client, node string, request v1alpha1.FenceRequest) (*v1alpha1.NodeFailover, error) {
	request.By = client.LiveUser(k.ctx())
	record, err := saveRequest(k.ctx(), client, node, request)
	if err != nil {
		return nil, err
	}
	defer k.err.Progress("Waiting for the %s of %s", request.Fence, node)()
	err = wait.PollUntilContextTimeout(k.ctx(), 250*time.Millisecond, resultPatience, true, func(ctx context.Context) (bool, error) {
		current, err := rereadRecord(ctx, client, record)
		if current == nil {
			return false, err
		}
		record = current
		return record.RequestResult() != nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("the request in NodeFailover %s stands, but its result is unknown: %w\nSee: unmoor history %s",
			record.Name, err, node)
	}
	if request.Test {
		// The manager notes the result on the fence, where check reads it, before it closes the record.
		_, err = k.awaitManager(client, appliedPatience, func(ctx context.Context) (bool, error) {
			current, err := rereadRecord(ctx, client, record)
			return current != nil && !current.Open(), err
		})
	}
	return record, err
}

// rereadRecord returns nil and no error if the API server does not answer, since it may have run on the machine that has stopped.
func rereadRecord(ctx context.Context, client *datastore.Client, record *v1alpha1.NodeFailover) (*v1alpha1.NodeFailover, error) {
	records, unanswered := client.LiveRecords(ctx, record.Spec.NodeName)
	i := slices.IndexFunc(records, func(r *v1alpha1.NodeFailover) bool { return r.UID == record.UID })
	switch {
	case i >= 0 && records[i].Spec.Request != nil && records[i].Spec.Request.At.Equal(&record.Spec.Request.At):
		return records[i], nil
	case unanswered == nil:
		return nil, errors.New("someone has deleted or replaced it")
	default:
		return nil, ctx.Err()
	}
}

func saveRequest(
	ctx context.Context, client *datastore.Client, node string, request v1alpha1.FenceRequest,
) (saved *v1alpha1.NodeFailover, _ error) {
	err := retry.OnError(retry.DefaultBackoff, datastore.IsStale, func() error {
		current, err := readNode(ctx, client, node)
		if err != nil || current.Node == nil {
			return cmp.Or(err, noSuchNode(node))
		}
		record, err := recordToWrite(current)
		if err != nil {
			return err
		}
		if other := record.PendingRequest(); other != nil {
			return fmt.Errorf("%s is fencing node %s already; see: unmoor history %[2]s", cmp.Or(other.By, "someone"), node)
		}
		request.At, request.BootID = metav1.NewMicroTime(client.Now().Server), cmp.Or(request.BootID, current.Node.BootID)
		record.Spec.Request = &request
		saved, err = client.SaveRecordSpec(ctx, record)
		return err
	})
	if err == nil && saved.Spec.Request == nil {
		err = errors.New("the request was not stored, because the cluster's CRDs are older than this command")
	}
	return saved, err
}
