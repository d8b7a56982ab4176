// Package attacher stands in for external-attacher, for every CSI driver at once.
// It makes the same writes to a VolumeAttachment in the same order, and can be
// told to misbehave for one volume.
package attacher

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// workers is enough for the attacher not to be what a mass failover waits for.
const workers = 64

// BackOff is about what external-attacher's wait has grown to after several failures.
const BackOff = 2 * time.Minute

type failure struct {
	at          time.Time
	annotations map[string]string
}

// Mode is how the attacher treats a volume.
type Mode int

const (
	// Normal attaches and detaches at once.
	Normal Mode = iota
	// DetachHangs keeps the finalizer, and writes nothing, until the mode changes.
	DetachHangs
	// DetachFails keeps the finalizer and sets status.detachError. Whatever the mode is by then, it
	// is tried again only after BackOff, or when the attachment's annotations change.
	DetachFails
	// NoFinalizer acts for a driver with no publish step: attachments get no
	// finalizer, and stay attached to the end. Set it before the volume is attached.
	NoFinalizer
	// StatusNeverFollows removes the finalizer but leaves status.attached true, as
	// when the real attacher's last write is lost.
	StatusNeverFollows
)

var unsafeInFinalizer = regexp.MustCompile(`[^a-zA-Z0-9-]`)

// Finalizer returns the finalizer that external-attacher uses for a driver.
func Finalizer(driver string) string {
	name := unsafeInFinalizer.ReplaceAllString(driver, "-")
	if strings.HasSuffix(name, "-") {
		name += "X"
	}
	return "external-attacher/" + name
}

// Attacher serves all the VolumeAttachments of a cluster.
type Attacher struct {
	client      kubernetes.Interface
	attachments storagelisters.VolumeAttachmentLister
	keys        func() []string
	volumes     corelisters.PersistentVolumeLister
	queue       workqueue.TypedRateLimitingInterface[string]

	mu       sync.Mutex
	modes    map[string]Mode
	failures map[types.UID]failure
}

// New returns an attacher. Start the factory afterwards, and then call Run.
func New(config *rest.Config, factory informers.SharedInformerFactory) (*Attacher, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "csi-attacher"
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	attachments := factory.Storage().V1().VolumeAttachments()
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, time.Second)
	a := &Attacher{
		client:      client,
		attachments: attachments.Lister(),
		keys:        attachments.Informer().GetStore().ListKeys,
		volumes:     factory.Core().V1().PersistentVolumes().Lister(),
		queue:       workqueue.NewTypedRateLimitingQueue(retries),
		modes:       map[string]Mode{},
		failures:    map[types.UID]failure{},
	}
	enqueue := func(object any) {
		if key, err := cache.MetaNamespaceKeyFunc(object); err == nil {
			a.queue.Add(key)
		}
	}
	_, err = attachments.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
	})
	return a, err
}

// SetMode changes how a volume is treated. Normal releases a detach that hangs.
func (a *Attacher) SetMode(volumeHandle string, mode Mode) {
	a.mu.Lock()
	a.modes[volumeHandle] = mode
	a.mu.Unlock()
	for _, name := range a.keys() {
		a.queue.Add(name)
	}
}

// Run serves attachments until ctx ends.
func (a *Attacher) Run(ctx context.Context) {
	context.AfterFunc(ctx, a.queue.ShutDown)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for a.processNext(ctx) {
			}
		})
	}
	running.Wait()
}

func (a *Attacher) processNext(ctx context.Context) bool {
	name, shutDown := a.queue.Get()
	if shutDown {
		return false
	}
	defer a.queue.Done(name)
	if err := a.sync(ctx, name); err != nil {
		a.queue.AddRateLimited(name)
	} else {
		a.queue.Forget(name)
	}
	return true
}
