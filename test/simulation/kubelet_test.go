package simulation

import (
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	leaseDuration = 40 * time.Second
	renewalPeriod = leaseDuration / 4
	// longestPause is a healthy kubelet's, with its jitter.
	longestPause = renewalPeriod + renewalPeriod/25
	statusPeriod = 10 * time.Second
	// reportPeriod is how often a status that has not changed is posted.
	reportPeriod = 5 * time.Minute
	kubeletPort  = 10250
)

// condition is the truth about a machine. To the API server, the last four look alike.
type condition string

const (
	healthy     condition = "healthy"
	sick        condition = "not Ready but renewing"
	off         condition = "off"
	partitioned condition = "partitioned"
	// kubeletDown leaves the pods running, and the host refusing connections.
	kubeletDown condition = "without its kubelet"
	// isolated is cut off from the API server alone, so its kubelet's port answers.
	isolated condition = "cut off from the API server"
)

type machine struct {
	name      string
	address   netip.Addr
	skew      time.Duration
	condition condition
	boots     int
	// answersSince is when it last came onto the network.
	answersSince time.Duration
	// retired is true once another machine has taken the name.
	retired bool
	// A kubelet back from a partition renews, reports and learns of its pods at different times.
	renewsFrom, reportsFrom, syncsFrom time.Duration
	// desired holds the volumes of the pods as the kubelet last knew them.
	desired []*volume
	mounts  []*mount
	// reported is volumesInUse as the kubelet last posted it.
	reported   []cluster.VolumeName
	reportedAt time.Duration
	// saidOff is true if someone has truly said that it is off, and it has not renewed since.
	saidOff bool
	// pluginLost keeps it from unmounting, until the taints let the plugin's pod back.
	pluginLost bool
	// device is nil if it has none.
	device *device
	// host is nil in a schedule without watchdogs.
	host *host
}

type mount struct {
	volume *volume
	// givenUp is true once unmoor has let the volume go to another node on the strength of a proof.
	givenUp bool
	// untaintable is true if there was no Node to taint then.
	untaintable bool
}

func (m *machine) connected() bool { return m.condition == healthy || m.condition == sick }

func (m *machine) bootID() string { return strconv.Itoa(m.boots) }

func (m *machine) mountOf(v *volume) *mount {
	for _, mount := range m.mounts {
		if mount.volume == v {
			return mount
		}
	}
	return nil
}

// machine returns the one that has the name now.
func (w *world) machine(name string) *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name && !m.retired })]
}

func (w *world) addMachine(name string) {
	m := &machine{
		name: name, condition: off,
		address: netip.AddrFrom4([4]byte{192, 0, 2, byte(len(w.machines) + 1)}),
		skew:    pick(&w.clock, 0, time.Hour, -time.Hour),
	}
	w.machines = append(w.machines, m)
	if w.equipment == watchdogs {
		w.addHost(m)
	}
	w.recover(m)
	w.repeat(w.between(0, renewalPeriod), func() time.Duration { w.renew(m); return w.between(renewalPeriod, longestPause) })
	w.every(statusPeriod, func() { w.report(m) })
}

func (w *world) afflict(m *machine, c condition) {
	w.note("machine %s is %s", m.name, c)
	w.tellDevice(m, c)
	if m.host != nil {
		m.host.conditionChanges(c)
	}
	if !m.answers() {
		m.answersSince = w.now
	}
	if m.condition = c; c == off {
		m.desired, m.mounts, m.reported = nil, nil, nil
	}
}

func (w *world) recover(m *machine) {
	was := m.condition
	w.afflict(m, healthy)
	if was == partitioned {
		m.pluginLost = m.pluginLost || w.faults[pluginLost] && w.chance(30)
		w.countIf(pluginLost, m.pluginLost)
		m.renewsFrom, m.reportsFrom = w.now+w.between(0, 20*time.Second), w.now+w.between(0, 30*time.Second)
		m.syncsFrom = m.reportsFrom + w.between(11*time.Second, 21*time.Second)
		if w.chance(30) {
			// It has unmounted by its first report, and may then have nothing new to post.
			m.reportsFrom, m.syncsFrom = m.syncsFrom, m.reportsFrom
		}
		if w.chance(50) {
			// A kubelet that has been retrying gets through at once.
			m.renewsFrom = w.now
			w.renew(m)
		}
		return
	}
	if was == off {
		m.boots++
	}
	m.renewsFrom, m.reportsFrom, m.syncsFrom = w.now, w.now, w.now
	// Only a kubelet that starts registers its Node.
	if w.nodes.get(m.name) == nil {
		node := w.nodes.put(cluster.Node{
			Meta: w.newMeta(m.name), Labels: map[string]string{corev1.LabelHostname: m.name},
			Addresses: []netip.Addr{m.address}, Sources: cluster.Sources{Addresses: []netip.Addr{m.address}},
			Kubelet: netip.AddrPortFrom(m.address, kubeletPort),
		})
		w.note("Node %s%s registers", node.Name, node.UID)
		w.report(m)
	}
	w.renew(m)
}

func (w *world) renew(m *machine) {
	if !m.connected() || w.now < m.renewsFrom || w.apiAway() {
		return
	}
	lease := w.leases.get(m.name)
	if lease == nil {
		lease = &cluster.Lease{Meta: w.newMeta(m.name), Duration: leaseDuration}
	}
	if w.now-w.renewedAt[m.name] > longestPause {
		w.note("machine %s renews its Lease again", m.name)
		w.countReturn(m.name)
	}
	w.leases.update(lease, func(l *cluster.Lease) { l.Renewed, l.Written = w.wall().Add(m.skew), w.wall().Truncate(time.Second) })
	w.renewedAt[m.name], w.heardAt[m.name], m.saidOff = w.now, w.now, false
}

// report posts the Node's status if the API server has another, or an old one.
func (w *world) report(m *machine) {
	node := w.nodes.get(m.name)
	if !m.connected() || w.now < m.reportsFrom || node == nil || w.apiAway() {
		return
	}
	m.reported = nil
	for _, v := range w.volumes {
		if v.driver != shared && (slices.Contains(m.desired, v) || m.mountOf(v) != nil) {
			m.reported = append(m.reported, v.Name)
		}
	}
	ready, boot := corev1.ConditionTrue, m.bootID()
	if m.condition == sick {
		ready = corev1.ConditionFalse
	}
	if node.Ready == ready && node.BootID == boot && slices.Equal(node.VolumesInUse, m.reported) && w.now-m.reportedAt < reportPeriod {
		return
	}
	w.note("kubelet %s: Ready=%s boot=%s volumesInUse=%v", m.name, ready, boot, m.reported)
	stamp := w.wall().Add(m.skew).Truncate(time.Second)
	w.heardAt[m.name], m.reportedAt = w.now, w.now
	w.changeNode(node, func(n *cluster.Node) {
		w.setReady(n, ready, stamp)
		n.BootID, n.StatusHeartbeat, n.VolumesInUse = boot, stamp, m.reported
	})
}

// syncPods stops, unmounts, mounts and starts. A volume is mounted only after it has been reported in use.
func (w *world) syncPods(m *machine) {
	node := w.nodes.get(m.name)
	if m.condition != healthy || w.now < m.syncsFrom || node == nil {
		return
	}
	var wanted []*cluster.Pod
	m.desired = m.desired[:0]
	for _, pod := range w.pods.all {
		switch {
		case pod.Node != m.name:
		case pod.Deletion != nil && pod.Live():
			pod = w.pods.update(w.failPod(pod), func(p *cluster.Pod) { p.Exited = true })
			if !w.shadowed(m.name) && w.strikes(diedWhileStopping, 40) {
				w.afflict(m, off)
				return
			}
			w.deletePod(pod, 0)
		case pod.Lingering():
			w.deletePod(pod, 0)
		case pod.Live():
			wanted, m.desired = append(wanted, pod), append(m.desired, w.owners[pod.UID].volumes...)
		}
	}
	m.pluginLost = m.pluginLost && slices.ContainsFunc(node.Taints, func(t corev1.Taint) bool {
		return t.Key == types.FailedOverTaint && t.Effect == corev1.TaintEffectNoSchedule
	})
	m.mounts = slices.DeleteFunc(m.mounts, func(mount *mount) bool {
		// Nothing shows the mount of a volume that is not attached, so the model lets that one go with its pod.
		return !slices.Contains(m.desired, mount.volume) && (!m.pluginLost || mount.volume.driver == shared)
	})
	for _, v := range m.desired {
		if m.mountOf(v) == nil && w.mountable(v, m, node) {
			w.note("kubelet %s mounts %s", m.name, v)
			m.mounts = append(m.mounts, &mount{volume: v})
		}
	}
	for _, pod := range wanted {
		if !pod.Started && !slices.ContainsFunc(w.owners[pod.UID].volumes, func(v *volume) bool { return m.mountOf(v) == nil }) {
			w.note("pod %s%s runs on %s", pod.Name, pod.UID, m.name)
			w.pods.update(pod, func(p *cluster.Pod) { p.Phase, p.Started = corev1.PodRunning, true })
		}
	}
}

func (w *world) mountable(v *volume, m *machine, node *cluster.Node) bool {
	if m.host != nil && node.BootID != m.bootID() {
		// The proof by watchdog assumes that a kubelet reports its boot before it starts a pod.
		return false
	}
	if v.driver == shared {
		return true
	}
	a := w.attachment(v, m.name)
	attached := a != nil && a.Attached && !a.Deleting
	return slices.Contains(m.reported, v.Name) && slices.Contains(node.VolumesAttached, v.Name) && attached
}
