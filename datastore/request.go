package datastore

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

type request = v1alpha1.ContainerRecreateRequest

// queued is a trimmed request. The cache only says which pods to look at.
type queued struct {
	cluster.Meta
	pod        cluster.PodName
	node       string
	open       bool
	unreadable string
}

var (
	openRequestsByPod  = indexWhileOpen("pod", func(q *queued) string { return q.pod.String() })
	openRequestsByNode = indexWhileOpen("node", func(q *queued) string { return q.node })
)

func trimRequest(r *request) *queued {
	return &queued{Meta: cache.MetaOf(r), pod: cluster.PodOf(r), node: r.Status.NodeName, open: r.Open(), unreadable: r.Unreadable}
}

func indexWhileOpen(name string, key func(*queued) string) cache.Index[queued] {
	return cache.IndexBy(name, func(q *queued) string {
		if !q.open {
			return ""
		}
		return key(q)
	})
}

var requestResource = cache.Resource[*request, queued]{
	Name:    v1alpha1.RequestsResource,
	Example: &request{}, Trim: trimRequest,
	Same:    func(a, b *queued) bool { return a.ResourceVersion == b.ResourceVersion },
	Indexes: []cache.Index[queued]{openRequestsByPod, openRequestsByNode},
}

// wakePods wakes a request's pod for every event, on both sides of it. Above all that includes a request
// that is deleted, leaves a filtered watch or comes as a tombstone: nothing else would start the one behind it.
func wakePods(wake func(cluster.PodName)) func(cache.Change[queued]) {
	return func(change cache.Change[queued]) {
		change.Each(func(q *queued) {
			if q.unreadable == "" {
				wake(q.pod)
			}
		})
	}
}

// RequestHandler is what a cache of requests does with its informer's events, which carry what TrimRequest returns.
func RequestHandler(wake func(cluster.PodName)) toolscache.ResourceEventHandler {
	return cache.Handler(requestResource.Same, wakePods(wake))
}

// TrimRequest returns a request as a cache holds it.
func TrimRequest(r *request) metav1.ObjectMetaAccessor { return trimRequest(r) }

// OnRequestInputChange names each pod whose requests or gate a change may affect.
func (s *Store) OnRequestInputChange(wake func(cluster.PodName)) {
	s.requests.OnChange(wakePods(wake))
	s.Pods.OnChange(func(change cache.Change[cluster.Pod]) {
		pod := change.Either()
		shut := change.New != nil && (pod.Gate == cluster.GateUnset || pod.Gate == cluster.GateClosed)
		if shut || len(s.requests.By(openRequestsByPod, pod.Key())) > 0 {
			wake(cluster.PodName{Namespace: pod.Namespace, Name: pod.Name})
		}
	})
	onNode := func(node string) {
		for _, q := range s.requests.By(openRequestsByNode, node) {
			wake(q.pod)
		}
	}
	cache.AfterStart(s.Nodes, func(n *cluster.Node) { onNode(n.Name) })
	s.OnRecordChange(onNode)
	s.OnSettingsChange(func() {
		for _, node := range s.requests.Keys(openRequestsByNode) {
			onNode(node)
		}
	})
}

// WatchRequestsOn returns caches that hold one node's requests and nothing else.
func (c *Client) WatchRequestsOn(node string, wake func(cluster.PodName)) *cache.Set {
	caches, r := &cache.Set{}, requestResource
	r.FieldSelector = fields.OneTermEqualSelector(requestNodeField, node).String()
	cache.New(caches, c.requestsIn(metav1.NamespaceAll), r).OnChange(wakePods(wake))
	return caches
}

const requestNodeField = "status.nodeName"

func (c *Client) liveRequests(ctx context.Context, pod cluster.PodName, selector fields.Set) ([]*request, error) {
	selector["spec.podName"] = pod.Name
	list, err := c.requestsIn(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.AsSelector().String()})
	if err != nil {
		return nil, Wrap(err, "listing the requests for pod", pod.String())
	}
	return snapshot.OldestFirst(slices.DeleteFunc(pointers(list.Items), func(r *request) bool { return r.Unreadable != "" })), nil
}

// LiveRequestsOn returns those of a pod's requests that were admitted for the node, oldest first.
func (c *Client) LiveRequestsOn(ctx context.Context, node string, pod cluster.PodName) ([]*request, error) {
	return c.liveRequests(ctx, pod, fields.Set{requestNodeField: node})
}

// LiveRequestSnapshot reads a pod's requests, and then the pod, so that it is no older than they are.
func (s *Store) LiveRequestSnapshot(ctx context.Context, pod cluster.PodName) (found cluster.RequestSnapshot, err error) {
	if found.Requests, err = s.liveRequests(ctx, pod, fields.Set{}); err != nil {
		return found, err
	}
	if found.Pod, err = s.LiveDetailedPod(ctx, pod); err != nil || found.Pod == nil || found.Pod.Node == "" {
		return found, err
	}
	node := s.Nodes.Get(found.Pod.Node)
	if !node.IsReady() {
		// A lagging cache must not fail a request.
		node, err = s.LiveNode(ctx, found.Pod.Node)
	}
	found.NodeReady = node.IsReady()
	for _, record := range s.Records.By(snapshot.OpenRecordsByNode, found.Pod.Node) {
		found.FailingOver = found.FailingOver || slices.ContainsFunc(record.Status.Pods, func(entry v1alpha1.PodRecord) bool {
			return entry.UID == found.Pod.UID && entry.StartedAt != nil && !entry.WaitsElsewhere
		})
	}
	return found, err
}

// LiveRequest returns one request.
func (c *Client) LiveRequest(ctx context.Context, namespace, name string) (*request, error) {
	r, err := c.requestsIn(namespace).Get(ctx, name, metav1.GetOptions{})
	return r, Wrap(err, "reading request", name)
}

// CreateRequest returns the request as it was stored.
func (c *Client) CreateRequest(ctx context.Context, r *request) (*request, error) {
	created, err := c.requestsIn(r.Namespace).Create(ctx, r, metav1.CreateOptions{})
	return created, Wrap(err, "creating a request for pod", r.Spec.PodName)
}

// SaveRequestStatus updates the status of that version of the request.
func (c *Client) SaveRequestStatus(ctx context.Context, r *request) error {
	_, err := c.requestsIn(r.Namespace).UpdateStatus(ctx, r, metav1.UpdateOptions{})
	return Wrap(err, "updating the status of request", r.Name)
}

// DeleteRequest deletes that version of the request.
func (c *Client) DeleteRequest(ctx context.Context, r *request) error {
	return Wrap(c.requestsIn(r.Namespace).Delete(ctx, r.Name, ifUnchanged(cache.MetaOf(r))), "deleting request", r.Name)
}

// CachedOpenRequestCount counts the ContainerRecreateRequests that have not completed.
func (s *Store) CachedOpenRequestCount() int {
	return len(slices.DeleteFunc(s.requests.All(), func(q *queued) bool { return !q.open }))
}
