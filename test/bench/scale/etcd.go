package main

import (
	"bytes"
	"context"
	"fmt"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
)

// etcd stores objects as the API server would, at a small part of the cost. The API server
// cannot tell the difference, and its watchers get the same events.
type etcd struct {
	*clientv3.Client
	// batch is how many objects share a transaction, and so a resourceVersion. That confuses a
	// watch, so it must be 1 while the API server runs.
	batch int
}

// mostOperations is etcd's limit for one transaction.
const mostOperations = 128

var encoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func keyOf(object controlplane.Object) string {
	var resource string
	switch object.(type) {
	case *corev1.Node:
		resource = "minions"
	case *corev1.Pod:
		resource = "pods"
	case *corev1.PersistentVolume:
		resource = "persistentvolumes"
	case *corev1.PersistentVolumeClaim:
		resource = "persistentvolumeclaims"
	case *coordinationv1.Lease:
		resource = "leases"
	case *appsv1.ReplicaSet:
		resource = "replicasets"
	case *appsv1.StatefulSet:
		resource = "statefulsets"
	case *storagev1.VolumeAttachment:
		resource = "volumeattachments"
	default:
		panic(fmt.Sprintf("no key for %T", object))
	}
	return path.Join("/registry", resource, object.GetNamespace(), object.GetName())
}

func (e etcd) put(ctx context.Context, objects ...controlplane.Object) error {
	var puts []clientv3.Op
	for i, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return err
		}
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		object.SetResourceVersion("")
		var value bytes.Buffer
		if err := encoder.Encode(object, &value); err != nil {
			return err
		}
		if puts = append(puts, clientv3.OpPut(keyOf(object), value.String())); len(puts) >= e.batch || i == len(objects)-1 {
			if _, err := e.Txn(ctx).Then(puts...).Commit(); err != nil {
				return err
			}
			puts = nil
		}
	}
	return nil
}

func (e etcd) remove(ctx context.Context, objects ...controlplane.Object) error {
	for _, object := range objects {
		if _, err := e.Delete(ctx, keyOf(object)); err != nil {
			return err
		}
	}
	return nil
}
