package datastore

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

type nodeWatchdog = v1alpha1.NodeWatchdog

var watchdogResource = cache.Resource[*nodeWatchdog, nodeWatchdog]{
	Name: v1alpha1.WatchdogsResource, Example: &nodeWatchdog{},
	Trim: func(w *nodeWatchdog) *nodeWatchdog {
		w.ManagedFields = nil
		return w
	},
	Same: func(a, b *nodeWatchdog) bool { return a.ResourceVersion == b.ResourceVersion },
}

// LiveWatchdog returns nil only if the API server says that the node has no NodeWatchdog.
func (c *Client) LiveWatchdog(ctx context.Context, node string) (*nodeWatchdog, error) {
	w, err := c.nodeWatchdogs.Get(ctx, node, metav1.GetOptions{})
	switch {
	case err == nil:
		return watchdogResource.Trim(w), nil
	case saysNoWatchdog(err, node):
		return nil, nil
	default:
		return nil, Wrap(err, "reading NodeWatchdog", node)
	}
}

// saysNoWatchdog is false for the 404 of a proxy, or of a server that does not serve the resource yet.
// The client makes a NotFound of those too, and fills in the name that it asked for.
func saysNoWatchdog(err error, node string) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) || !errors.As(err, &status) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == node && details.Kind == v1alpha1.WatchdogsResource
}

// CreateWatchdog creates a NodeWatchdog.
func (c *Client) CreateWatchdog(ctx context.Context, w *nodeWatchdog) error {
	_, err := c.nodeWatchdogs.Create(ctx, w, metav1.CreateOptions{})
	return Wrap(err, "creating NodeWatchdog", w.Name)
}

// SaveWatchdogSpec updates the spec of that version of the NodeWatchdog.
func (c *Client) SaveWatchdogSpec(ctx context.Context, w *nodeWatchdog) error {
	_, err := c.nodeWatchdogs.Update(ctx, w, metav1.UpdateOptions{})
	return Wrap(err, "updating NodeWatchdog", w.Name)
}

// SaveWatchdogStatus updates the status of that version of the NodeWatchdog, and returns the new one.
func (c *Client) SaveWatchdogStatus(ctx context.Context, w *nodeWatchdog) (*nodeWatchdog, error) {
	saved, err := c.nodeWatchdogs.UpdateStatus(ctx, w, metav1.UpdateOptions{})
	return saved, Wrap(err, "updating the status of NodeWatchdog", w.Name)
}

// DeleteWatchdog deletes that version of the NodeWatchdog. Its agent then disarms.
func (c *Client) DeleteWatchdog(ctx context.Context, w *nodeWatchdog) error {
	return Wrap(c.nodeWatchdogs.Delete(ctx, w.Name, ifUnchanged(cache.MetaOf(w))), "deleting NodeWatchdog", w.Name)
}

// DeleteWatchdogs deletes every NodeWatchdog.
func (c *Client) DeleteWatchdogs(ctx context.Context) error {
	return Wrap(c.nodeWatchdogs.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}), "deleting", "the NodeWatchdogs")
}

// AgentWatchdogs is an agent's view of the NodeWatchdogs.
type AgentWatchdogs struct {
	*Client
	*cache.Set
	revocations *cache.Cache[nodeWatchdog]
}

// WatchWatchdogs prepares that view. It calls changed when the node's own NodeWatchdog does.
func (c *Client) WatchWatchdogs(node string, changed func()) *AgentWatchdogs {
	set, own, revoked := &cache.Set{}, watchdogResource, watchdogResource
	own.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, node).String()
	revoked.FieldSelector = fields.OneTermNotEqualSelector("spec.revocation.lease", "").String()
	cache.New(set, c.nodeWatchdogs, own).OnChange(func(cache.Change[nodeWatchdog]) { changed() })
	return &AgentWatchdogs{c, set, cache.New(set, c.nodeWatchdogs, revoked)}
}

// CachedRevocations returns the NodeWatchdogs that have a revocation, in no order.
func (a *AgentWatchdogs) CachedRevocations() []*nodeWatchdog { return a.revocations.All() }
