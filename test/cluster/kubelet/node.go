package kubelet

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Node is one simulated machine and its kubelet. Its methods may be called from
// any goroutine.
type Node struct {
	Name    string
	Address netip.Addr
	// SystemUUID is the machine's, and outlasts its boots.
	SystemUUID string

	machine Machine
	fleet   *Fleet
	wake    chan struct{}

	connected     atomic.Bool
	notReady      atomic.Bool
	deletionStuck atomic.Bool
	unmountStuck  atomic.Bool
	clockOffset   atomic.Int64
	port          atomic.Int32
	lastError     atomic.Pointer[error]

	// boot is nil while the power is off.
	boot atomic.Pointer[boot]

	// mu orders changes of power and of the network.
	mu sync.Mutex
	// disconnect is nil unless the kubelet is talking to the API server.
	disconnect func()
}

// PowerOff cuts the power. Once it returns, the node makes no more API calls.
func (n *Node) PowerOff() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.goSilent()
	n.boot.Store(nil)
}

// PowerOn boots a node that is off. It has a new boot ID, a working network and
// nothing mounted, and registers again if its Node was deleted.
func (n *Node) PowerOn() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.boot.Load() != nil {
		return
	}
	b := &boot{Node: n, id: string(uuid.NewUUID()), pods: map[types.UID]*podState{}}
	n.boot.Store(b)
	n.connect(b)
}

// Partition cuts the node off from the API server. Its pods keep running, with
// their volumes mounted. Once it returns, the node makes no more API calls.
func (n *Node) Partition() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.goSilent()
}

// Heal ends a partition. The node posts its status as it last knew it, old
// volumes included, and catches up with its pods after Config.CatchUpDelay.
func (n *Node) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if b := n.boot.Load(); b != nil && n.disconnect == nil {
		b.behind, b.catchUpAt = true, time.Time{}
		for _, pod := range b.pods {
			pod.unreported = pod.running()
		}
		n.connect(b)
	}
}

// SetNotReady makes the kubelet report Ready=False while it keeps renewing its
// Lease, as when its container runtime is down. It starts no pods meanwhile. To
// keep it from finishing their deletion too, use SetDeletionStuck.
func (n *Node) SetNotReady(notReady bool) { n.notReady.Store(notReady) }

// SetDeletionStuck makes Terminating pods keep running, with their volumes mounted.
func (n *Node) SetDeletionStuck(stuck bool) { n.deletionStuck.Store(stuck) }

// SetUnmountStuck keeps the volumes of pods that are gone in volumesInUse, as when the CSI plugin is missing.
func (n *Node) SetUnmountStuck(stuck bool) { n.unmountStuck.Store(stuck) }

// SetClockOffset shifts every time that the node writes from now on. Setting
// the clock back turns the node Unknown for a while, because Kubernetes counts only
// a later renewTime as a heartbeat. Fleet.AddWithClockOffset avoids that.
func (n *Node) SetClockOffset(offset time.Duration) { n.clockOffset.Store(int64(offset)) }

// Mounted returns the CSI volumes that running pods could write to now, whatever
// the API says. A partitioned node has them still, and one that is off has none.
func (n *Node) Mounted() []corev1.UniqueVolumeName {
	b := n.boot.Load()
	if b == nil {
		return nil
	}
	return b.volumeNames(func(pod *podState, _ volume) bool { return pod.running() })
}

// LastError returns the kubelet's latest failed API call, which it will have
// tried again. It helps to explain a node that does not do what a test expects.
func (n *Node) LastError() error {
	if err := n.lastError.Load(); err != nil {
		return *err
	}
	return nil
}

func (n *Node) note(err error) {
	if err != nil {
		n.lastError.Store(&err)
	}
}

func (n *Node) now() time.Time { return time.Now().Add(time.Duration(n.clockOffset.Load())) }

func (n *Node) connect(b *boot) {
	// The loops stop between requests. A request that was cancelled instead could
	// still reach the API server after the node was said to be silent.
	ctx, stop := context.Background(), make(chan struct{})
	var loops sync.WaitGroup
	loops.Go(func() { b.run(ctx, stop) })
	loops.Go(func() { b.keepLease(ctx, stop) })
	n.connected.Store(true)
	n.disconnect = func() {
		n.connected.Store(false)
		close(stop)
		loops.Wait()
	}
}

func (n *Node) goSilent() {
	if n.disconnect != nil {
		n.disconnect()
		n.disconnect = nil
	}
}
