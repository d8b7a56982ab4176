package integration

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Each crash point has a node of its own, and all of them fail together to share the waits. The
// manager works on each node apart, so for one node it is dead from that node's crash point on.
// When every node has reached its point, the manager is killed and a fresh one takes over.
func TestACrashAfterAnyWriteEndsLikeAnUndisturbedFailover(t *testing.T) {
	all := maps.Clone(usual)
	// Only nodes that are not Ready are timed, so the shortest waits cannot harm a slow kubelet.
	maps.Copy(all, values{settings.NameTrigger: string(settings.NodeNotReady), settings.NameHeartbeatTimeout: "auto"})
	f := withoutManager(t, 1, all)
	seen := startWitness(t)

	undisturbed := []*trial{{method: &byDetach}, {method: &byNodeOff}}
	f.failNodes(undisturbed)
	kill := f.startDoomed(undisturbed)
	f.play(undisturbed, (*trial).crashed)
	kill()

	want := map[*crashMethod]endState{}
	var trials []*trial
	for _, tr := range undisturbed {
		want[tr.method] = f.endState(tr, seen)
		must(t, seen.replay(tr))
		if got := want[tr.method].Record.Pods; len(got) != 1 || !slices.Equal(got[0].Proofs, []v1alpha1.Proof{tr.method.proof}) {
			t.Fatalf("%s: the record has %+v", tr, got)
		}
		for _, point := range tr.log.points() {
			trials = append(trials, &trial{method: tr.method, log: writeLog{crashAt: &point}})
		}
		t.Logf("%s: %d writes", tr, len(tr.log.points()))
	}

	f.failNodes(trials)
	kill = f.startDoomed(trials)
	f.play(trials, (*trial).crashed)
	for _, tr := range trials {
		if !tr.crashed() {
			t.Errorf("%s: the point was never reached, in the writes %v", tr, tr.log.points())
		}
	}
	kill()

	f.start()
	f.play(trials, func(*trial) bool { return false })
	for _, tr := range trials {
		if diff := cmp.Diff(want[tr.method], f.endState(tr, seen)); diff != "" {
			t.Errorf("%s: the end state (-undisturbed +got):\n%s", tr, diff)
		}
		if err := seen.replay(tr); err != nil {
			t.Errorf("%s: %v", tr, err)
		}
	}
}

// crashMethod is the course of an outage under one fencing method.
type crashMethod struct {
	proof  v1alpha1.Proof
	driver string
	// proven judges from Kubernetes' own objects whether the old node can no longer write.
	proven     func(moment) bool
	proofFirst bool
	// evicted makes the pod Terminating first. Its StatefulSet then does not make up for a lost deletion.
	evicted bool
	fail    func(*trial)
	// cues are what the world does as the failover goes on, in their order.
	cues []cue
}

type cue struct {
	when func(*trial) await.Condition
	act  func(*fixture, *trial)
}

func onReason(why reason.Reason) func(*trial) await.Condition {
	return func(tr *trial) await.Condition { return because(tr.pod, why) }
}

func onDetaching(tr *trial) await.Condition {
	return recordMatches(tr.node, func(s v1alpha1.NodeFailoverStatus) bool { return len(s.Volumes) == 1 && s.Volumes[0].Touched })
}

var byDetach = crashMethod{
	proof: v1alpha1.ProofDetach, driver: detachDriver, evicted: true,
	proven: func(m moment) bool { return beingDetached(m.old) && !attached(m.old) },
	fail: func(tr *trial) {
		// The detach lasts until a manager has seen it unfinished, or an early release would go unnoticed.
		shared.Attacher.SetMode(tr.volume.VolumeHandle(), attacher.DetachHangs)
		tr.node.Partition()
	},
	cues: []cue{
		{onDetaching, func(_ *fixture, tr *trial) { shared.Attacher.SetMode(tr.volume.VolumeHandle(), attacher.Normal) }},
		{onReason(reason.Recovered), func(_ *fixture, tr *trial) { tr.node.Heal() }},
	},
}

// confirmedMark goes on the Node just before confirm-off, for a witness that sees no records.
const confirmedMark = "test.example.com/confirmed-off"

// The sign is confirm-off, since under the out-of-service taint Kubernetes moves the pod by itself.
var byNodeOff = crashMethod{
	proof: v1alpha1.ProofNodeOff, driver: nodeOffDriver, proofFirst: true,
	proven: func(m moment) bool { return m.node != nil && m.node.Annotations[confirmedMark] != "" },
	fail:   func(tr *trial) { tr.node.PowerOff() },
	cues: []cue{
		{onReason(reason.NodeNotKnownOff), func(f *fixture, tr *trial) {
			f.editNode(tr.node, func(n *corev1.Node) { n.Annotations[confirmedMark] = "true" })
			f.confirmOff(tr.node)
		}},
		{onReason(reason.Recovered), func(_ *fixture, tr *trial) { tr.node.PowerOn() }},
	},
}

// trial is one failover of one StatefulSet's pod.
type trial struct {
	method *crashMethod
	log    writeLog

	node, spare *kubelet.Node
	volume      objects.Volume
	pod         *corev1.Pod
	// cued counts the method's cues that have been acted on.
	cued int
}

func (tr *trial) crashed() bool { return tr.log.crashed() }

func (tr *trial) String() string {
	if tr.log.crashAt == nil {
		return fmt.Sprintf("%s, undisturbed", tr.method.proof)
	}
	return fmt.Sprintf("%s, with a crash after %s", tr.method.proof, tr.log.crashAt)
}

// failNodes gives each trial a node with a running pod, and returns when those nodes are not Ready.
func (f *fixture) failNodes(trials []*trial) {
	f.t.Helper()
	first := len(f.Nodes)
	for i, node := range f.AddNodes(len(trials)) {
		tr := trials[i]
		tr.node, tr.spare = node, f.spare
		tr.volume = objects.Volume{Namespace: f.Namespace, Name: fmt.Sprint("db", first+i), Driver: tr.method.driver}
		workload := f.Workload(tr.volume.Name, tr.volume)
		workload.Nodes = []string{node.Name, f.spare.Name}
		set := workload.StatefulSet()
		// Kubernetes' own eviction deletes by name alone, and could hit the replacement.
		tolerant(&set.Spec.Template.Spec)
		f.CreateBound(tr.volume.PV(), tr.volume.Claim())
		f.Create(set)
	}
	for _, tr := range trials {
		tr.pod = f.AwaitRunning(tr.volume.Name, tr.node)
	}
	for _, tr := range trials {
		tr.method.fail(tr)
	}
	for _, tr := range trials {
		f.Eventually(tr.node.Name+" to be unreachable",
			f.NodeReady(tr.node, corev1.ConditionUnknown), f.tainted(tr.node, corev1.TaintNodeUnreachable, true))
		if tr.method.evicted {
			f.deletePod(tr.pod, 1)
		}
	}
}

// startDoomed starts a manager behind the trials' logs. Once killed, it cannot even give up its Lease.
func (f *fixture) startDoomed(trials []*trial) (kill func()) {
	f.t.Helper()
	logs, killed := map[string]*writeLog{}, new(atomic.Bool)
	for _, tr := range trials {
		for _, name := range []string{tr.node.Name, tr.pod.Name, tr.volume.AttachmentName(tr.node.Name)} {
			logs[name] = &tr.log
		}
	}
	// No other test runs meanwhile, and the manager takes a copy.
	plain := managerConfig
	defer func() { managerConfig = plain }()
	managerConfig = rest.CopyConfig(plain)
	managerConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return crashTransport{logs, killed, next} })
	m := f.start()
	return func() {
		killed.Store(true)
		must(f.t, m.stop())
		// This saves the next manager the wait for the Lease to expire.
		must(f.t, shared.Client.CoordinationV1().Leases(types.DefaultNamespace).Delete(f.t.Context(), types.LeaderLease, metav1.DeleteOptions{}))
	}
}

// play gives the trials their cues, until each has a closed record or is halted.
func (f *fixture) play(trials []*trial, halted func(*trial) bool) {
	f.t.Helper()
	reach := func(tr *trial, what string, condition await.Condition) {
		f.t.Helper()
		f.Eventually(fmt.Sprintf("%s on %s (%s)", what, tr.node.Name, tr), func(ctx context.Context) error {
			if halted(tr) {
				return nil
			}
			return condition(ctx)
		})
	}
	for more := true; more; {
		more = false
		for _, tr := range trials {
			if tr.cued == len(tr.method.cues) {
				continue
			}
			next := tr.method.cues[tr.cued]
			reach(tr, fmt.Sprint("cue ", tr.cued), next.when(tr))
			if !halted(tr) {
				next.act(f, tr)
				tr.cued, more = tr.cued+1, true
			}
		}
	}
	for _, tr := range trials {
		reach(tr, "the record to close", completed(tr.node))
	}
}

// endState is what a failover leaves behind, without the names and times that differ between trials.
type endState struct {
	Pod                 string
	Attachments, Taints []string
	VolumesInUse        []corev1.UniqueVolumeName
	Record              v1alpha1.NodeFailoverStatus
	// Filled names the record's fields that are set, among them the time of each step.
	Filled []effect
}

// endState also waits until the witness has seen as much.
func (f *fixture) endState(tr *trial, seen *witness) (end endState) {
	f.t.Helper()
	ctx := f.t.Context()
	node, err := shared.Client.CoreV1().Nodes().Get(ctx, tr.node.Name, metav1.GetOptions{})
	must(f.t, err)
	latest := []await.Condition{seen.saw(node)}
	end.VolumesInUse = node.Status.VolumesInUse
	for _, taint := range node.Spec.Taints {
		// Kubernetes lifts these in its own time.
		if taint.Key != corev1.TaintNodeUnreachable && taint.Key != corev1.TaintNodeNotReady {
			end.Taints = append(end.Taints, taint.ToString())
		}
	}

	pod := f.getPod(tr.pod)
	latest = append(latest, seen.saw(pod))
	end.Pod = fmt.Sprintf("replaced=%t spare=%t %s terminating=%t %v",
		pod.UID != tr.pod.UID, pod.Spec.NodeName == tr.spare.Name, pod.Status.Phase, pod.DeletionTimestamp != nil, pod.Finalizers)

	attachments, err := shared.Client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	must(f.t, err)
	for _, a := range attachments.Items {
		if a.Name == tr.volume.AttachmentName(a.Spec.NodeName) {
			latest = append(latest, seen.saw(&a))
			end.Attachments = append(end.Attachments, fmt.Sprintf("spare=%t attached=%t deleting=%t %v",
				a.Spec.NodeName == tr.spare.Name, a.Status.Attached, a.DeletionTimestamp != nil, a.Finalizers))
		}
	}
	f.Eventually("the witness to catch up", latest...)

	status := f.record(tr.node).Status
	end.Record = v1alpha1.NodeFailoverStatus{Phase: status.Phase, ReleasedPods: status.ReleasedPods, HeldPods: status.HeldPods}
	for _, e := range status.Pods {
		end.Record.Pods = append(end.Record.Pods, v1alpha1.PodRecord{Reason: e.Reason, Proofs: e.Proofs, WaitsElsewhere: e.WaitsElsewhere})
	}
	for _, v := range status.Volumes {
		end.Record.Volumes = append(end.Record.Volumes, v1alpha1.VolumeRecord{Proof: v.Proof, Touched: v.Touched, Unlisted: v.Unlisted})
	}
	for _, c := range status.Conditions {
		end.Record.Conditions = append(end.Record.Conditions, metav1.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason})
	}
	end.Filled = filled(status)
	return end
}
