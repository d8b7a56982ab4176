package datastore

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// These annotations on the leader Lease hold the leader's Notices, as JSON.
const (
	problemsAnnotation        = "unmoor.io/problems"
	forbiddenOwnersAnnotation = "unmoor.io/forbidden-owners"
)

// LeaderLock is the lock that the acting manager holds.
func (c *Client) LeaderLock(identity string) resourcelock.Interface {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: c.namespace, Name: types.LeaderLease},
		Client:     c.urgent.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}
}

// Ping succeeds if the API server can read from its storage, as it must for a kubelet to renew.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.urgent.CoordinationV1().Leases(c.namespace).Get(ctx, types.LeaderLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// LiveLeader reads the managers' Lease.
func (c *Client) LiveLeader(ctx context.Context) (cluster.Leader, error) {
	return c.leaderIn(ctx, c.namespace)
}

func (c *Client) leaderIn(ctx context.Context, namespace string) (cluster.Leader, error) {
	lease, err := c.kube.CoordinationV1().Leases(namespace).Get(ctx, types.LeaderLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return cluster.Leader{}, nil
	}
	if err != nil {
		return cluster.Leader{}, Wrap(err, "reading Lease", types.Key(namespace, types.LeaderLease))
	}
	l := trimLease(lease)
	// Written is cut to the second.
	until := cmp.Or(l.Written, l.Renewed).Add(l.Duration + time.Second)
	return cluster.Leader{Identity: ptr.Deref(lease.Spec.HolderIdentity, ""), Until: until, Notices: noticesOf(lease)}, nil
}

// LiveNamespace finds the namespace that unmoor is installed in by its Settings, and is empty if it
// cannot. Those of an earlier installation may remain, so the latest leader decides between several.
func (c *Client) LiveNamespace(ctx context.Context) string {
	list, err := c.metadata.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.SettingsResource)).List(ctx, metav1.ListOptions{})
	if err != nil {
		return ""
	}
	var found string
	var latest time.Time
	for i, setting := range list.Items {
		if i > 0 && setting.Namespace == list.Items[i-1].Namespace {
			continue
		}
		// One that cannot be read has no claim to be the latest.
		leader, _ := c.leaderIn(ctx, setting.Namespace)
		if found == "" || leader.Until.After(latest) {
			found, latest = setting.Namespace, leader.Until
		}
	}
	return found
}

// PublishNotices puts them on the leader's Lease, where the commands find them.
func (c *Client) PublishNotices(ctx context.Context, notices cluster.Notices) error {
	leases := c.urgent.CoordinationV1().Leases(c.namespace)
	lease, err := leases.Get(ctx, types.LeaderLease, metav1.GetOptions{})
	if err == nil && !noticesOf(lease).Equal(notices) {
		annotateList(&lease.ObjectMeta, problemsAnnotation, notices.Problems)
		annotateList(&lease.ObjectMeta, forbiddenOwnersAnnotation, notices.ForbiddenOwners)
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return Wrap(err, "listing the manager's problems on Lease", types.LeaderLease)
}

func annotateList[T any](object *metav1.ObjectMeta, key string, items []T) {
	if delete(object.Annotations, key); len(items) > 0 {
		text, _ := json.Marshal(items) // Plain values always encode.
		metav1.SetMetaDataAnnotation(object, key, string(text))
	}
}

func noticesOf(lease metav1.Object) (notices cluster.Notices) {
	// An annotation that is missing lists nothing.
	_ = json.Unmarshal([]byte(lease.GetAnnotations()[problemsAnnotation]), &notices.Problems)
	_ = json.Unmarshal([]byte(lease.GetAnnotations()[forbiddenOwnersAnnotation]), &notices.ForbiddenOwners)
	return notices
}
