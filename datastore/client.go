// Package datastore makes every Kubernetes read and write, and no decision. A method
// named Cached... reads a watch cache and may lag; one named Live... asks the API server.
// Every write to a pod, attachment or node carries the object's UID, because all three
// names are reused.
package datastore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/unmoor-io/unmoor/datastore/csiaddons"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// One limit covers all requests but the urgent ones. A pod costs about fifteen, so the burst
// lets a full node through at once.
const (
	requestsPerSecond = 800
	requestBurst      = 1600
)

const parallelReads = 16

// Client reads live and writes.
type Client struct {
	*csiaddons.Client
	namespace string
	config    *rest.Config
	clock     *serverClock

	kube kubernetes.Interface
	// urgent has a rate limit of its own, so that a mass failover cannot cost the leader its Lease.
	urgent        kubernetes.Interface
	metadata      metadata.Interface
	dynamic       dynamic.Interface
	settings      *gentype.ClientWithList[*v1alpha1.Setting, *v1alpha1.SettingList]
	failovers     *gentype.ClientWithList[*v1alpha1.NodeFailover, *v1alpha1.NodeFailoverList]
	fenceDevices  *gentype.ClientWithList[*v1alpha1.FenceDevice, *v1alpha1.FenceDeviceList]
	deviceSets    *gentype.ClientWithList[*deviceSet, *v1alpha1.FenceDeviceSetList]
	nodeWatchdogs *gentype.ClientWithList[*nodeWatchdog, *v1alpha1.NodeWatchdogList]
	requestsIn    func(namespace string) *gentype.ClientWithList[*request, *v1alpha1.ContainerRecreateRequestList]
}

// NewClient makes a client for the installation in the namespace. It sends no request.
func NewClient(config *rest.Config, namespace string) (*Client, error) {
	c := &Client{namespace: namespace, config: config, clock: &serverClock{}}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{next, c.clock} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}

	builtin := rest.CopyConfig(config)
	builtin.ContentType = runtime.ContentTypeProtobuf
	builtin.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	builtin.QPS, builtin.Burst = 20, 50
	if c.urgent, err = kubernetes.NewForConfigAndClient(builtin, httpClient); err != nil {
		return nil, err
	}
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, requestBurst)
	builtin.RateLimiter = config.RateLimiter
	if c.kube, err = kubernetes.NewForConfigAndClient(builtin, httpClient); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}

	if c.dynamic, err = dynamic.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}

	c.Client = csiaddons.NewClient(c.dynamic)

	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.GroupVersion, config.APIPath = &v1alpha1.GroupVersion, "/apis"
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	own, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	codec := runtime.NewParameterCodec(scheme)
	c.settings = gentype.NewClientWithList(v1alpha1.SettingsResource, own, codec, namespace,
		empty[v1alpha1.Setting], empty[v1alpha1.SettingList])
	c.failovers = gentype.NewClientWithList(v1alpha1.NodeFailoversResource, own, codec, "",
		empty[v1alpha1.NodeFailover], empty[v1alpha1.NodeFailoverList])
	c.fenceDevices = gentype.NewClientWithList(v1alpha1.DevicesResource, own, codec, namespace,
		empty[v1alpha1.FenceDevice], empty[v1alpha1.FenceDeviceList])
	c.deviceSets = gentype.NewClientWithList(v1alpha1.DeviceSetsResource, own, codec, namespace,
		empty[deviceSet], empty[v1alpha1.FenceDeviceSetList])
	c.nodeWatchdogs = gentype.NewClientWithList(v1alpha1.WatchdogsResource, own, codec, "",
		empty[nodeWatchdog], empty[v1alpha1.NodeWatchdogList])
	c.requestsIn = func(namespace string) *gentype.ClientWithList[*request, *v1alpha1.ContainerRecreateRequestList] {
		return gentype.NewClientWithList(v1alpha1.RequestsResource, own, codec, namespace,
			empty[request], empty[v1alpha1.ContainerRecreateRequestList])
	}
	return c, nil
}

func empty[T any]() *T { return new(T) }

// Namespace is where the installation's Settings and leader Lease are.
func (c *Client) Namespace() string { return c.namespace }

// Kube is for the packages below this one.
func (c *Client) Kube() kubernetes.Interface { return c.kube }

// Metadata is like Kube.
func (c *Client) Metadata() metadata.Interface { return c.metadata }

// Now reads both clocks.
func (c *Client) Now() types.Now {
	now := time.Now()
	return types.Now{Local: now, Server: c.clock.at(now)}
}

// IsStale reports whether a write failed only because its object had changed or gone
// since it was read, or might have. Reading and deciding again is the remedy.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errNotFresh)
}

// Trimmed turns the result of a live read into its trimmed form. Only NotFound gives nil.
func Trimmed[O, T any](object *O, err error, trim func(*O) *T) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return trim(object), nil
}

func pointers[T any](items []T) []*T {
	out := make([]*T, len(items))
	for i := range items {
		out[i] = &items[i]
	}
	return out
}

// guard makes a patch apply only to the version of the object that was read.
type guard struct {
	UID             k8stypes.UID `json:"uid"`
	ResourceVersion string       `json:"resourceVersion"`
}

func guardFor(meta cluster.Meta) guard { return guard{meta.UID, meta.ResourceVersion} }

// annotating is a guard that also sets annotations, and removes those that are nil.
type annotating struct {
	guard
	Annotations map[string]*string `json:"annotations,omitempty"`
}

// patch is the body of a guarded patch.
type patch[M, S, T any] struct {
	Metadata M `json:"metadata"`
	Spec     S `json:"spec,omitzero"`
	Status   T `json:"status,omitzero"`
}

type none struct{}

func (p patch[M, S, T]) bytes() []byte {
	body, _ := json.Marshal(p) // Patches are plain structs, which always encode.
	return body
}

// Wrap says what was being done, and keeps nil.
func Wrap(err error, doing, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, name, err)
}

// EachListed lists page by page, so that a large cluster is never in memory whole.
func EachListed[O, L runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), visit func(O)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(O))
		return nil
	})
}

// Impersonating returns a client that speaks as another user. It fails if this one does so already.
func (c *Client) Impersonating(user string) (*Client, error) {
	if c.config.Impersonate.UserName != "" {
		return nil, errors.New("the kubeconfig impersonates another user")
	}
	config := rest.CopyConfig(c.config)
	config.Impersonate.UserName = user
	return NewClient(config, c.namespace)
}
