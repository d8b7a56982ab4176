package report_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	revoking = "disk.example.com"
	unlisted = "san.example.com"
	shared   = "files.example.com"
)

var now = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

// world is a cluster of five nodes in memory. worker-1 has a pod of every sort.
type world struct {
	nodes   map[string]*cluster.Snapshot
	pending []cluster.Workload
	values  settings.File
	leader  cluster.Leader
}

func newWorld() *world {
	w := &world{
		nodes: map[string]*cluster.Snapshot{},
		values: settings.File{
			settings.NamePolicy:             string(settings.DeleteBoth),
			settings.NameDriverFencing:      revoking + "=detach," + shared + "=node-off",
			settings.NameNamespaceBlacklist: "kube-*,vault",
		},
		leader: cluster.Leader{Identity: "unmoor-manager-7d9f_x2k", Until: now.Add(time.Minute)},
	}
	for i, name := range []string{"worker-1", "worker-2", "worker-3", "worker-4", "worker-5"} {
		w.nodes[name] = &cluster.Snapshot{
			NodeName: name, Node: &cluster.Node{Meta: cluster.Meta{Name: name, UID: k8stypes.UID(name)}, Ready: corev1.ConditionTrue},
			Lease: &cluster.Lease{Renewed: now, Written: now, Duration: 40 * time.Second},
		}
		node := w.nodes[name].Node
		node.Unschedulable, node.Labels = i == 4, map[string]string{corev1.LabelTopologyZone: "abbcb"[i : i+1]}
	}
	w.run("shop", "db-0", "StatefulSet", revoking).Mounts[0].Affinity = zone("a", "b")
	w.run("shop", "ledger-0", "StatefulSet", revoking).Mounts[0].Affinity = zone("a")
	w.run("shop", "queue-0", "StatefulSet", unlisted)
	w.run("shop", "queue-1", "StatefulSet", unlisted)
	w.run("shop", "uploads-5c8", "ReplicaSet", shared).Mounts[0].MultiNode = true
	w.run("shop", "pg-1", "Cluster", revoking)
	w.run("vault", "vault-0", "StatefulSet", revoking)
	w.run("kube-system", "proxy-x", "DaemonSet", "")
	w.run("shop", "web-9b2", "ReplicaSet", "").Gate = cluster.GateOpen
	return w
}

func zone(zones ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: zones},
	}}}}
}

func (w *world) run(namespace, name, kind, driver string) cluster.Workload {
	node := w.nodes["worker-1"]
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

// lose makes a node as Kubernetes leaves it this long after its last heartbeat.
func (w *world) lose(name string, ago time.Duration) {
	node := w.nodes[name]
	node.Lease.Renewed, node.Lease.Written = now.Add(-ago), now.Add(-ago)
	noticed := now.Add(50*time.Second - ago)
	if noticed.After(now) {
		return
	}
	node.Node.Ready, node.Node.ReadyChanged = corev1.ConditionUnknown, noticed
	node.Node.Taints = []corev1.Taint{
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: noticed}},
	}
	for _, pod := range node.Pods {
		if evicted := noticed.Add(pod.Eviction.Tolerated()); evicted.Before(now) {
			pod.Deletion = &cluster.Deletion{Requested: evicted, Deadline: evicted.Add(pod.Eviction.Grace())}
		}
	}
}

func (w *world) pod(name string) cluster.Workload {
	pods := w.all()
	return pods[slices.IndexFunc(pods, func(p cluster.Workload) bool { return p.Name == name })]
}

func (w *world) all() []cluster.Workload { return slices.Concat(w.nodes["worker-1"].Pods, w.pending) }

func (w *world) CachedNodeSummaries() (summaries []cluster.NodeSummary) {
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		s := w.nodes[name]
		summaries = append(summaries, cluster.NodeSummary{
			Name: name, Node: s.Node, Lease: s.Lease,
			Occupied: len(s.Pods) > 0, Marked: s.OpenRecord() != nil || len(s.Fences) > 0,
		})
	}
	return summaries
}

func (w *world) CachedSnapshot(node string) cluster.Snapshot {
	if w.nodes[node] == nil {
		return cluster.Snapshot{NodeName: node}
	}
	snapshot := *w.nodes[node]
	for name, other := range w.nodes {
		if name != node && other.Node != nil {
			snapshot.OtherNodes = append(snapshot.OtherNodes, other.Node)
		}
	}
	return snapshot
}

func (w *world) CachedWorkload(name cluster.PodName) (cluster.Workload, bool) {
	for _, pod := range w.all() {
		if pod.Key() == name.String() {
			return pod, true
		}
	}
	return cluster.Workload{}, false
}

func (w *world) CachedVolumeSamples() (mounts []cluster.Mount) {
	for _, pod := range w.all() {
		mounts = append(mounts, pod.Mounts...)
	}
	return mounts
}

func (w *world) CachedInlineSamples() []cluster.Mount { return nil }

func (w *world) CachedPodsOn(node string) []cluster.Workload { return w.nodes[node].Pods }

func (w *world) CachedWatchdog(node string) *v1alpha1.NodeWatchdog { return w.nodes[node].Watchdog }

func (w *world) CachedDevices() (devices []*v1alpha1.FenceDevice) {
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		devices = append(devices, w.nodes[name].Devices...)
	}
	return devices
}

func (w *world) CachedFenceClasses() []*cluster.FenceClass { return nil }

func (w *world) CachedGatedPods() (pods []*cluster.Pod) {
	for _, pod := range w.all() {
		if pod.Gate != cluster.GateUndeclared {
			pods = append(pods, pod.Pod)
		}
	}
	return pods
}

func (w *world) cluster() report.Cluster {
	return report.Cluster{
		Caches: w, Installed: true, Leader: w.leader, Now: types.Now{Local: now.Add(time.Hour), Server: now},
		Settings: settings.Suppose(cluster.StoredSettings{Namespace: types.DefaultNamespace}, w.values),
	}
}

func text(r report.Report) string {
	var out strings.Builder
	r.Write(screen.New(&out), report.Invocation{Program: "unmoor"})
	return out.String()
}

func data(t *testing.T, format screen.Format, r report.Report) string {
	var out strings.Builder
	if err := screen.Data(screen.New(&out), format, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func matches(t *testing.T, name string, r report.Report, problem bool) {
	t.Helper()
	golden.Match(t, name, text(r))
	if r.Problem() != problem {
		t.Errorf("%s: Problem is %t", name, r.Problem())
	}
}
