package sandbox

import (
	"context"
	"errors"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// cleanUp asks for every deletion and waits for none. No later test uses these
// names, so what a finalizer keeps does no harm.
func (s *Sandbox) cleanUp() {
	ctx, cancel := context.WithTimeout(context.Background(), s.Timeout)
	defer cancel()
	if s.t.Failed() {
		s.t.Logf("the sandbox at the end of the test:\n%s", s.describe(ctx))
	}

	client := s.Cluster.Client
	// The namespace goes first, so that nothing replaces the pods.
	errs := []error{
		client.CoreV1().Namespaces().Delete(ctx, s.Namespace, metav1.DeleteOptions{}),
		client.CoreV1().Pods(s.Namespace).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}),
	}
	for _, node := range s.Nodes {
		errs = append(errs, s.Cluster.Kubelets.Remove(ctx, node.Name))
	}
	attachments, err := s.attachments(ctx)
	errs = append(errs, err)
	for _, attachment := range attachments {
		errs = append(errs, ignoreNotFound(s.Cluster.Delete(ctx, &attachment)))
	}
	for _, object := range s.clusterScoped {
		errs = append(errs, ignoreNotFound(s.Cluster.Delete(ctx, object)))
	}
	if err := errors.Join(errs...); err != nil {
		s.t.Errorf("cleaning up the sandbox: %v", err)
	}
}

func (s *Sandbox) attachments(ctx context.Context) ([]storagev1.VolumeAttachment, error) {
	list, err := s.Cluster.Client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(a storagev1.VolumeAttachment) bool { return !s.hasNode(a.Spec.NodeName) }), nil
}
