package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/failover/plan"
	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// world is a cluster in memory, around one node. This file holds what happens to it
// without unmoor: the clock, the kubelet, the attacher and other people's doings.
type world struct {
	cluster.Snapshot
	t   *testing.T
	cfg settings.Settings
	now time.Time
	// skew is how far the node's clock is ahead.
	skew time.Duration
	// hung names the PersistentVolumes whose detach never ends.
	hung []string
	// finalized names the pods that a finalizer keeps.
	finalized []string
	uids      int

	// The truth, against which each forced write is checked whatever the record says.
	alive, poweredOff bool
	// writers holds the volumes to which the machine can write, by PersistentVolume.
	writers map[string]bool
	// givenUp holds the volumes to which another node may write by now.
	givenUp []string
	storage storage
	device  device

	nextCheck time.Duration
	reminders []fencing.Reminder
}

// newWorld has a healthy node that runs the pods, and settings that move pods once it is down.
func newWorld(t *testing.T, pods ...cluster.Workload) *world {
	w := &world{t: t, cfg: settings.Defaults(), now: epoch, writers: map[string]bool{}}
	w.NodeName = nodeName
	w.Node = &cluster.Node{Meta: cluster.Meta{Name: nodeName, UID: "first-node"}, BootID: "first-boot"}
	w.Node.Sources = sources(storageAddresses[0])
	w.Seen.AllNodes = 5
	w.OtherNodes = []*cluster.Node{{Meta: cluster.Meta{Name: "worker-2"}, Ready: corev1.ConditionTrue}}
	w.set(values{
		settings.NamePolicy:        string(settings.DeleteBoth),
		settings.NameTrigger:       "node-not-ready",
		settings.NameDriverFencing: revoking + "=detach," + blocking + "=network-fence",
	})
	w.addStorage("east")
	w.comeBack()
	for _, p := range pods {
		w.schedule(p)
	}
	return w
}

// downWorld is newWorld at the moment when the node counts as down.
func downWorld(t *testing.T, pods ...cluster.Workload) *world {
	w := newWorld(t, pods...)
	w.goDown()
	return w
}

func (w *world) set(typed values) {
	w.t.Helper()
	set(w.t, &w.cfg, typed)
}

func (w *world) wait(d time.Duration) { w.now = w.now.Add(d) }

// clocks gives the manager a clock of its own, so that mixing the two up shows.
func (w *world) clocks() types.Now { return types.Now{Local: w.now.Add(-1000 * day), Server: w.now} }

func (w *world) schedule(p cluster.Workload) {
	own := *p.Pod
	p.Pod = &own
	w.Pods = append(w.Pods, p)
	for _, mount := range p.Mounts {
		if !mount.SkipsAttach && w.attachment(mount) == nil {
			w.attach(mount)
		}
		if p.Started && !mount.SkipsAttach && !w.Node.Uses(mount.Name) {
			w.Node.VolumesInUse = append(w.Node.VolumesInUse, mount.Name)
		}
		if p.Started && !mount.ReadOnly && !mount.SourceReadOnly {
			w.writers[mount.PersistentVolume] = true
		}
		if mount.Driver == blocking {
			w.storage.volumes = append(w.storage.volumes, mount.PersistentVolume)
		}
	}
}

func (w *world) attach(mount cluster.Mount) {
	w.uids++
	w.Node.VolumesAttached = append(w.Node.VolumesAttached, mount.Name)
	w.Attachments = append(w.Attachments, &cluster.Attachment{
		Meta: cluster.Meta{Name: mount.AttachmentName(nodeName), UID: k8stypes.UID(fmt.Sprint("attachment-", w.uids))},
		Node: nodeName, PersistentVolume: mount.PersistentVolume, Attached: true, AttacherFinalizer: true,
	})
}

func (w *world) attachment(mount cluster.Mount) *cluster.Attachment {
	if i := slices.IndexFunc(w.Attachments, func(a *cluster.Attachment) bool { return a.Name == mount.AttachmentName(nodeName) }); i >= 0 {
		return w.Attachments[i]
	}
	return nil
}

func (w *world) removeAttachment(mount cluster.Mount) {
	gone := w.attachment(mount)
	w.noticeDetach(mount)
	w.Attachments = slices.DeleteFunc(w.Attachments, func(a *cluster.Attachment) bool { return a == gone })
}

// noticeDetach is Kubernetes' check once a minute.
func (w *world) noticeDetach(mount cluster.Mount) {
	w.Node.VolumesAttached = slices.DeleteFunc(w.Node.VolumesAttached, func(name cluster.VolumeName) bool { return name == mount.Name })
}

func (w *world) pod(name string) *cluster.Pod {
	w.t.Helper()
	i := slices.IndexFunc(w.Pods, func(p cluster.Workload) bool { return p.Name == name })
	if i < 0 {
		w.t.Fatalf("the node has no pod %s", name)
	}
	return w.Pods[i].Pod
}

func (w *world) removePod(name string) {
	w.Pods = slices.DeleteFunc(w.Pods, func(p cluster.Workload) bool { return p.Name == name })
}

// runAttacher takes one step of each detach, and reports whether there was any.
func (w *world) runAttacher() (acted bool) {
	for _, a := range w.Attachments {
		switch {
		case !a.Deleting || slices.Contains(w.hung, a.PersistentVolume):
		case a.AttacherFinalizer:
			a.AttacherFinalizer, acted = false, true
			if a.Name == volume(a.PersistentVolume, revoking).AttachmentName(nodeName) {
				delete(w.writers, a.PersistentVolume)
			}
		case a.Attached:
			a.Attached, acted = false, true
		}
	}
	before := len(w.Attachments)
	w.Attachments = slices.DeleteFunc(w.Attachments, func(a *cluster.Attachment) bool { return a.Deleting && !a.Held && !a.AttacherFinalizer })
	return acted || len(w.Attachments) != before
}

// renew is a heartbeat, which says nothing of the Ready condition.
func (w *world) renew() {
	w.wait(time.Second)
	w.alive, w.poweredOff = true, false
	w.Seen.LastRenewal = w.clocks().Local
	w.Lease = &cluster.Lease{
		Renewed:  w.now.Add(w.skew).Truncate(time.Microsecond),
		Written:  w.now.Truncate(time.Second),
		Duration: 40 * time.Second,
	}
	w.Seen.SilentSince, w.Seen.RenewedWhileNotReady = w.clocks().Local, !w.Node.IsReady()
	w.Seen.Port = cluster.PortObservation{}
}

func (w *world) comeBack() {
	w.renew()
	w.Node.Ready, w.Node.StatusHeartbeat = corev1.ConditionTrue, w.now.Add(w.skew).Truncate(time.Second)
	w.Seen.NotReadySince, w.Seen.RenewedWhileNotReady, w.Seen.DownNodes = time.Time{}, false, 0
}

// listInUse is the kubelet's own report of its mounts.
func (w *world) listInUse(mounts ...cluster.Mount) {
	w.Node.VolumesInUse = nil
	for _, mount := range mounts {
		w.Node.VolumesInUse = append(w.Node.VolumesInUse, mount.Name)
	}
}

func (w *world) turnNotReady(status corev1.ConditionStatus) {
	w.Node.Ready, w.Node.ReadyChanged = status, w.now.Truncate(time.Second)
	w.Seen.NotReadySince, w.Seen.RenewedWhileNotReady = w.clocks().Local, false
}

// partition cuts the node off, with its processes still running.
func (w *world) partition() {
	w.alive, w.Seen.DownNodes = false, 1
	w.turnNotReady(corev1.ConditionUnknown)
}

func (w *world) goDown() {
	w.partition()
	w.wait(downDelay)
}

// reboot ends the machine's writes, and brings the node back with no volume mounted.
func (w *world) reboot() {
	clear(w.writers)
	w.Node.BootID += ", rebooted"
	w.comeBack()
	w.listInUse()
}

// replaceNode registers a healthy Node under the same name, which says nothing of the old machine.
func (w *world) replaceNode() {
	w.Node = &cluster.Node{Meta: cluster.Meta{Name: nodeName, UID: "second-node"}, VolumesAttached: w.Node.VolumesAttached}
	w.comeBack()
}

// restartWaits is what a new manager, lost sight and the release of the brake all do.
func (w *world) restartWaits() {
	w.Seen.SilentSince = w.clocks().Local
	if !w.Node.IsReady() {
		w.Seen.NotReadySince = w.clocks().Local
	}
}

// powerOff gives the word of a taint for it.
func (w *world) powerOff() {
	const key = types.OutOfServiceTaint
	w.poweredOff = true
	taint := corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
	if key == types.OutOfServiceTaint {
		taint.Effect, taint.TimeAdded = corev1.TaintEffectNoExecute, &metav1.Time{Time: w.now.Truncate(time.Second)}
	}
	w.Node.Taints = append(w.Node.Taints, taint)
}

// taintByHand sets the out-of-service taint with no time on it, under the manager's eyes.
func (w *world) taintByHand() {
	w.poweredOff = true
	w.Node.Taints = append(w.Node.Taints, corev1.Taint{Key: types.OutOfServiceTaint, Effect: corev1.TaintEffectNoExecute})
	w.Seen.OutOfService = cluster.TaintObservation{NotBefore: w.now.Truncate(time.Second), Heartbeat: w.Lease.Renewed}
}

func (w *world) confirmOff() {
	w.poweredOff = true
	record := plan.RecordFor(w.Snapshot)
	record.Spec.ConfirmedOff = &v1alpha1.Confirmation{At: metav1.NewMicroTime(w.now), LeaseRenewTime: w.Lease.Heartbeat()}
	w.store(record)
}

func (w *world) removeTaint(key string) {
	w.Node.Taints = slices.DeleteFunc(w.Node.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
