// Package reporttest has a cluster in memory, and ways to print a report, for the tests of report and check.
package reporttest

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The drivers. NewWorld gives Revoking the method detach and Shared node-off, and has no entry for Unlisted.
const (
	Revoking = "disk.example.com"
	Unlisted = "san.example.com"
	Shared   = "files.example.com"
)

// Now is the API server's time in every World.
var Now = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

// World is a cluster of five nodes in memory. worker-1 has a pod of every sort.
type World struct {
	Nodes   map[string]*cluster.Snapshot
	Pending []cluster.Workload
	Values  settings.File
	Leader  cluster.Leader
}

// NewWorld has every node up, and a manager acting.
func NewWorld() *World {
	w := &World{
		Nodes: map[string]*cluster.Snapshot{},
		Values: settings.File{
			settings.NamePolicy:             string(settings.DeleteBoth),
			settings.NameDriverFencing:      Revoking + "=detach," + Shared + "=node-off",
			settings.NameNamespaceBlacklist: "kube-*,vault",
		},
		Leader: cluster.Leader{Identity: "unmoor-manager-7d9f_x2k", Until: Now.Add(time.Minute)},
	}
	for i, name := range []string{"worker-1", "worker-2", "worker-3", "worker-4", "worker-5"} {
		w.Nodes[name] = &cluster.Snapshot{
			NodeName: name, Node: &cluster.Node{Meta: cluster.Meta{Name: name, UID: k8stypes.UID(name)}, Ready: corev1.ConditionTrue},
			Lease: &cluster.Lease{Renewed: Now, Written: Now, Duration: 40 * time.Second},
		}
		node := w.Nodes[name].Node
		node.Unschedulable, node.Labels = i == 4, map[string]string{corev1.LabelTopologyZone: "abbcb"[i : i+1]}
	}
	w.Run("shop", "db-0", "StatefulSet", Revoking).Mounts[0].Affinity = zone("a", "b")
	w.Run("shop", "ledger-0", "StatefulSet", Revoking).Mounts[0].Affinity = zone("a")
	w.Run("shop", "queue-0", "StatefulSet", Unlisted)
	w.Run("shop", "queue-1", "StatefulSet", Unlisted)
	w.Run("shop", "uploads-5c8", "ReplicaSet", Shared).Mounts[0].MultiNode = true
	w.Run("shop", "pg-1", "Cluster", Revoking)
	w.Run("vault", "vault-0", "StatefulSet", Revoking)
	w.Run("kube-system", "proxy-x", "DaemonSet", "")
	w.Run("shop", "web-9b2", "ReplicaSet", "").Gate = cluster.GateOpen
	return w
}

func zone(zones ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: zones},
	}}}}
}

// Run adds a pod to worker-1, with a volume unless the driver is empty.
func (w *World) Run(namespace, name, kind, driver string) cluster.Workload {
	node := w.Nodes["worker-1"]
	owner, _, _ := strings.Cut(name, "-")
	pod := cluster.Workload{Pod: &cluster.Pod{
		Meta: cluster.Meta{Namespace: namespace, Name: name, UID: k8stypes.UID(name)},
		Node: node.NodeName, Phase: corev1.PodRunning, Started: true, WantsVolumes: true,
		Controller: &v1alpha1.Owner{Kind: kind, Name: owner}, Eviction: cluster.Eviction{ToleratedSeconds: 300, GraceSeconds: 30},
	}}
	if kind == "ReplicaSet" {
		pod.Parent = &v1alpha1.Owner{Kind: "Deployment", Name: owner}
	}
	if driver != "" {
		volume := cluster.Volume{Name: cluster.VolumeName(driver + "^" + name), Driver: driver, Handle: name, PersistentVolume: "pv-" + name}
		pod.Claims, pod.Mounts = []cluster.ClaimUse{{Name: name}}, []cluster.Mount{{Volume: volume}}
		node.Node.VolumesInUse = append(node.Node.VolumesInUse, volume.Name)
		node.Attachments = append(node.Attachments, &cluster.Attachment{
			Meta:             cluster.Meta{Name: "va-" + name, UID: k8stypes.UID(name)},
			PersistentVolume: volume.PersistentVolume, Attached: true, AttacherFinalizer: true,
		})
	}
	node.Pods = append(node.Pods, pod)
	return pod
}

// Lose makes a node as Kubernetes leaves it this long after its last heartbeat.
func (w *World) Lose(name string, ago time.Duration) {
	node := w.Nodes[name]
	node.Lease.Renewed, node.Lease.Written = Now.Add(-ago), Now.Add(-ago)
	noticed := Now.Add(50*time.Second - ago)
	if noticed.After(Now) {
		return
	}
	node.Node.Ready, node.Node.ReadyChanged = corev1.ConditionUnknown, noticed
	node.Node.Taints = []corev1.Taint{
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: noticed}},
	}
	for _, pod := range node.Pods {
		if evicted := noticed.Add(pod.Eviction.Tolerated()); evicted.Before(Now) {
			pod.Deletion = &cluster.Deletion{Requested: evicted, Deadline: evicted.Add(pod.Eviction.Grace())}
		}
	}
}

// Pod panics if there is none of that name.
func (w *World) Pod(name string) cluster.Workload {
	pods := w.all()
	return pods[slices.IndexFunc(pods, func(p cluster.Workload) bool { return p.Name == name })]
}

func (w *World) all() []cluster.Workload { return slices.Concat(w.Nodes["worker-1"].Pods, w.Pending) }

// CachedNodeSummaries implements report.Caches.
func (w *World) CachedNodeSummaries() (summaries []cluster.NodeSummary) {
	for _, name := range slices.Sorted(maps.Keys(w.Nodes)) {
		s := w.Nodes[name]
		summaries = append(summaries, cluster.NodeSummary{
			Name: name, Node: s.Node, Lease: s.Lease,
			Occupied: len(s.Pods) > 0, Marked: s.OpenRecord() != nil || len(s.Fences) > 0,
		})
	}
	return summaries
}

// CachedSnapshot implements report.Caches.
func (w *World) CachedSnapshot(node string) cluster.Snapshot {
	if w.Nodes[node] == nil {
		return cluster.Snapshot{NodeName: node}
	}
	snapshot := *w.Nodes[node]
	for name, other := range w.Nodes {
		if name != node && other.Node != nil {
			snapshot.OtherNodes = append(snapshot.OtherNodes, other.Node)
		}
	}
	return snapshot
}

// CachedSnapshotAlone implements report.Caches.
func (w *World) CachedSnapshotAlone(node string) cluster.Snapshot {
	snapshot := w.CachedSnapshot(node)
	snapshot.Elsewhere, snapshot.Peers, snapshot.Around = nil, nil, nil
	return snapshot
}

// CachedLinked implements report.Caches.
func (w *World) CachedLinked(v1alpha1.PodRecord) (pods []*cluster.Pod) {
	for _, pod := range w.Pending {
		pods = append(pods, pod.Pod)
	}
	return pods
}

// CachedWorkload implements report.Caches.
func (w *World) CachedWorkload(name cluster.PodName) (cluster.Workload, bool) {
	for _, pod := range w.all() {
		if pod.Key() == name.String() {
			return pod, true
		}
	}
	return cluster.Workload{}, false
}

// CachedVolumeSamples implements report.Caches.
func (w *World) CachedVolumeSamples() (mounts []cluster.Mount) {
	for _, pod := range w.all() {
		mounts = append(mounts, pod.Mounts...)
	}
	return mounts
}

// CachedInlineSamples implements report.Caches.
func (w *World) CachedInlineSamples() []cluster.Mount { return nil }

// CachedPodsOn implements report.Caches.
func (w *World) CachedPodsOn(node string) []cluster.Workload { return w.Nodes[node].Pods }

// CachedWatchdog implements report.Caches.
func (w *World) CachedWatchdog(node string) *v1alpha1.NodeWatchdog { return w.Nodes[node].Watchdog }

// CachedDevices implements report.Caches.
func (w *World) CachedDevices() (devices []*v1alpha1.FenceDevice) {
	for _, name := range slices.Sorted(maps.Keys(w.Nodes)) {
		devices = append(devices, w.Nodes[name].Devices...)
	}
	return devices
}

// CachedFenceClasses implements report.Caches.
func (w *World) CachedFenceClasses() []*cluster.FenceClass { return nil }

// CachedGatedPods implements report.Caches.
func (w *World) CachedGatedPods() (pods []*cluster.Pod) {
	for _, pod := range w.all() {
		if pod.Gate != cluster.GateUndeclared {
			pods = append(pods, pod.Pod)
		}
	}
	return pods
}

// Cluster has a local clock that is an hour ahead, so that a report which reads the wrong one shows it.
func (w *World) Cluster() report.Cluster {
	return report.Cluster{
		Caches: w, Installed: true, Leader: w.Leader, Now: types.Now{Local: Now.Add(time.Hour), Server: Now},
		Settings: settings.Suppose(cluster.StoredSettings{Namespace: types.DefaultNamespace}, w.Values),
	}
}
