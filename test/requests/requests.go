// Package requests makes ContainerRecreateRequests in tests, and has conditions to wait on.
package requests

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Request is one that has been created.
type Request struct {
	Namespace, Name string
	client          *datastore.Client
}

// Create asks for a pod's containers to be recreated.
func Create(
	ctx context.Context, client *datastore.Client, pod *corev1.Pod, containers []string, edits ...func(*v1alpha1.RecreateSpec),
) (Request, error) {
	r := &v1alpha1.ContainerRecreateRequest{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, GenerateName: "request-"}}
	r.Spec.PodName = pod.Name
	for _, name := range containers {
		r.Spec.Containers = append(r.Spec.Containers, v1alpha1.RecreateContainer{Name: name})
	}
	for _, edit := range edits {
		edit(&r.Spec)
	}
	r, err := client.CreateRequest(ctx, r)
	return Request{Namespace: r.Namespace, Name: r.Name, client: client}, err
}

// Get reads it.
func (r Request) Get(ctx context.Context) (*v1alpha1.ContainerRecreateRequest, error) {
	return r.client.LiveRequest(ctx, r.Namespace, r.Name)
}

// Delete deletes it, whatever is being written to it.
func (r Request) Delete(ctx context.Context) error {
	for {
		current, err := r.Get(ctx)
		if err == nil {
			err = r.client.DeleteRequest(ctx, current)
		}
		if !apierrors.IsConflict(err) {
			return err
		}
	}
}

// Is holds while it has the reason, and its message has all the parts.
func (r Request) Is(why reason.Reason, parts ...string) await.Condition {
	return func(ctx context.Context) error {
		current, err := r.Get(ctx)
		if err != nil {
			return err
		}
		status := current.Status
		matches := len(status.Conditions) > 0 && status.Conditions[0].Reason == string(why)
		for _, part := range parts {
			matches = matches && strings.Contains(status.Message, part)
		}
		if !matches {
			return fmt.Errorf("%s has the status %+v", r.Name, status)
		}
		return nil
	}
}

// Gone holds once it has been deleted.
func (r Request) Gone(ctx context.Context) error {
	_, err := r.Get(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return errors.Join(err, fmt.Errorf("%s still exists", r.Name))
}
