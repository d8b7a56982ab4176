// Package kubelet simulates kubelets. They make a real kubelet's API calls, in
// its order, but run no containers and mount nothing.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/unmoor-io/unmoor/test/cluster/await"
)

const (
	podsByNode     = "node"
	requestTimeout = 10 * time.Second
	joinTimeout    = time.Minute
)

// Config is common to the kubelets of a Fleet.
type Config struct {
	// LeaseDuration is written to the Lease, which is renewed four times in it.
	LeaseDuration time.Duration
	// StatusPeriod is how often a kubelet checks whether to post its status.
	StatusPeriod time.Duration
	// CatchUpDelay is how long after a partition a kubelet goes on reporting the
	// volumes that it had, before it sees what became of their pods.
	CatchUpDelay time.Duration
	// Labels are put on every Node.
	Labels map[string]string
	// Strict makes kubelets as hard on pods as real ones are, where most tests have no use for that:
	//   - A pod does not start without its ConfigMaps, or on a Machine that lacks its CSI driver.
	//   - A pod that runs to completion fails when it is deleted. With restartPolicy Never, it also fails in a reboot.
	Strict bool
}

// Fleet is the simulated kubelets of one cluster, which share its informers.
type Fleet struct {
	config      Config
	client      kubernetes.Interface
	pods        cache.Indexer
	nodes       corelisters.NodeLister
	claims      corelisters.PersistentVolumeClaimLister
	volumes     corelisters.PersistentVolumeLister
	drivers     storagelisters.CSIDriverLister
	attachments storagelisters.VolumeAttachmentLister
	configMaps  corelisters.ConfigMapLister
	probe       atomic.Pointer[Probe]

	mu          sync.Mutex
	members     map[string]*Node
	lastAddress netip.Addr
	overlaps    []Overlap
}

// NewFleet returns a fleet with no nodes. Start the factory afterwards.
func NewFleet(restConfig *rest.Config, factory informers.SharedInformerFactory, config Config) (*Fleet, error) {
	restConfig = rest.CopyConfig(restConfig)
	restConfig.UserAgent, restConfig.Timeout = "kubelet", requestTimeout
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	core, storage := factory.Core().V1(), factory.Storage().V1()
	f := &Fleet{
		config:      config,
		client:      client,
		pods:        core.Pods().Informer().GetIndexer(),
		nodes:       core.Nodes().Lister(),
		claims:      core.PersistentVolumeClaims().Lister(),
		volumes:     core.PersistentVolumes().Lister(),
		drivers:     storage.CSIDrivers().Lister(),
		attachments: storage.VolumeAttachments().Lister(),
		members:     map[string]*Node{},
		// On loopback, so that whatever probes a node stays on this machine.
		lastAddress: netip.MustParseAddr("127.1.0.0"),
	}
	if config.Strict {
		f.configMaps = core.ConfigMaps().Lister()
	}
	errs := []error{core.Pods().Informer().AddIndexers(cache.Indexers{
		podsByNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil },
	})}
	watched := []cache.SharedIndexInformer{core.Pods().Informer(), core.Nodes().Informer(), storage.VolumeAttachments().Informer()}
	for _, informer := range watched {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    f.wakeNodeOf,
			UpdateFunc: func(_, object any) { f.wakeNodeOf(object) },
			DeleteFunc: f.wakeNodeOf,
		})
		errs = append(errs, err)
	}
	return f, errors.Join(errs...)
}

// wakeNodeOf only saves time: a kubelet also looks at its pods every StatusPeriod.
func (f *Fleet) wakeNodeOf(object any) {
	var name string
	switch object := object.(type) {
	case *corev1.Pod:
		name = object.Spec.NodeName
	case *corev1.Node:
		name = object.Name
	case *storagev1.VolumeAttachment:
		name = object.Spec.NodeName
	}
	if n := f.Node(name); n != nil {
		select {
		case n.wake <- struct{}{}:
		default:
		}
	}
}

// Node returns the node of that name, or nil.
func (f *Fleet) Node(name string) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.members[name]
}

// Add boots new nodes, and waits until pods can be scheduled to them.
func (f *Fleet) Add(ctx context.Context, names ...string) ([]*Node, error) {
	return f.AddWithClockOffset(ctx, 0, names...)
}

// AddWithClockOffset is Add for nodes whose clocks are wrong from the start.
func (f *Fleet) AddWithClockOffset(ctx context.Context, offset time.Duration, names ...string) ([]*Node, error) {
	machines := make([]Machine, len(names))
	for i, name := range names {
		machines[i] = Machine{Name: name, ClockOffset: offset}
	}
	return f.AddMachines(ctx, machines...)
}

// AddMachines is Add for nodes that differ from each other.
func (f *Fleet) AddMachines(ctx context.Context, machines ...Machine) ([]*Node, error) {
	var added []*Node
	for _, machine := range machines {
		n, err := f.enrol(machine)
		if err != nil {
			return nil, err
		}
		n.SetClockOffset(machine.ClockOffset)
		n.PowerOn()
		added = append(added, n)
	}
	for _, n := range added {
		if err := await.Eventually(ctx, joinTimeout, "node "+n.Name+" to join", n.joined); err != nil {
			return nil, errors.Join(err, n.LastError())
		}
	}
	return added, nil
}

func (f *Fleet) enrol(machine Machine) (*Node, error) {
	name := machine.Name
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[name] != nil {
		return nil, fmt.Errorf("there is already a node %s", name)
	}
	f.lastAddress = f.lastAddress.Next()
	f.members[name] = &Node{
		SystemUUID: string(uuid.NewUUID()), Name: name, Address: f.lastAddress,
		machine: machine, fleet: f, wake: make(chan struct{}, 1),
	}
	return f.members[name], nil
}

// Remove powers a node off for good, and deletes its Node if that still exists.
func (f *Fleet) Remove(ctx context.Context, name string) error {
	if n := f.Node(name); n != nil {
		n.PowerOff()
	}
	f.mu.Lock()
	delete(f.members, name)
	f.mu.Unlock()
	if err := f.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// Stop powers off every node.
func (f *Fleet) Stop() {
	for _, n := range f.all() {
		n.PowerOff()
	}
}

func (f *Fleet) all() []*Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.members))
}
