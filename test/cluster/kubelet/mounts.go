package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
)

// Mount is an attachable volume under a running pod.
type Mount struct {
	Node   string
	Pod    types.NamespacedName
	Volume corev1.UniqueVolumeName
	// Detached is true if the attacher has detached the volume since it was mounted. A new attachment does not mend the mount.
	Detached bool
}

// Overlap is a pod that started while another node had its volume mounted.
type Overlap struct{ Old, New Mount }

// Mounts returns those of every node that has power, whatever the API says.
func (f *Fleet) Mounts() []Mount { return f.mounts(func(*Node, volume) bool { return true }) }

// Overlaps returns all that there have been.
func (f *Fleet) Overlaps() []Overlap {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.overlaps)
}

// noteOverlaps is called once the pod runs, so a mount that it finds was there at the same time.
func (b *boot) noteOverlaps(pod *podState) {
	for _, mine := range pod.volumes {
		elsewhere := func(n *Node, v volume) bool { return n != b.Node && v.handle == mine.handle && v.driver == mine.driver }
		for _, old := range b.fleet.mounts(elsewhere) {
			b.fleet.mu.Lock()
			b.fleet.overlaps = append(b.fleet.overlaps, Overlap{Old: old, New: Mount{Node: b.Name, Pod: pod.name, Volume: mine.name()}})
			b.fleet.mu.Unlock()
		}
	}
}

func (f *Fleet) mounts(match func(*Node, volume) bool) (mounts []Mount) {
	for _, n := range f.all() {
		b := n.boot.Load()
		if b == nil {
			continue
		}
		b.podsMu.Lock()
		for _, pod := range b.pods {
			for _, v := range pod.volumes {
				if pod.running() && v.attachable && match(n, v) {
					mounts = append(mounts, Mount{Node: n.Name, Pod: pod.name, Volume: v.name(), Detached: n.detached(v)})
				}
			}
		}
		b.podsMu.Unlock()
	}
	return mounts
}

func (n *Node) detached(v volume) bool {
	attachment, err := n.fleet.attachments.Get(objects.AttachmentName(v.driver, v.handle, n.Name))
	if err != nil || attachment.UID != v.attachment {
		return true
	}
	// The attacher removes its finalizer as soon as it has detached, and writes the status later.
	return attachment.DeletionTimestamp != nil && !slices.Contains(attachment.Finalizers, attacher.Finalizer(v.driver))
}
