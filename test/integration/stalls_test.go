package integration

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestNothingStalls(t *testing.T) {
	sideBySide(t, early, map[string]func(*fixture){
		"on a detach that failed for a while": func(f *fixture) {
			pod, volume := f.database("db", detachDriver)
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachFails)
			f.dying.PowerOff()
			f.Eventually("the failure", because(pod, reason.DetachStuck))
			f.Consistently(3*aWhile, "the pod to stay", f.untouched(pod))
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
			// The wait for this is half of the attacher's back-off.
			f.Eventually("the recovery", because(pod, reason.Recovered))
		},
		"on a reboot that kured has only announced": func(f *fixture) {
			pod, _ := f.database("db", detachDriver)
			f.editNode(f.dying, func(n *corev1.Node) {
				n.Annotations[types.KuredAnnotation], n.Spec.Unschedulable = "2030-01-01T00:00:00Z", true
			})
			f.stays(pod, reason.Maintenance)
			f.editNode(f.dying, func(n *corev1.Node) { n.Spec.Unschedulable = false })
			f.Eventually("the recovery", because(pod, reason.Recovered))
		},
		"on a pod that finished just before its kubelet died": func(f *fixture) {
			pod := f.runTolerant(f.Workload("db", f.Volume(objects.Volume{Name: "data"})))
			f.dying.PowerOff()
			f.deletePod(pod, 30)
			succeeded := []byte(`{"status":{"phase":"Succeeded"}}`)
			_, err := shared.Client.CoreV1().Pods(f.Namespace).Patch(f.t.Context(), pod.Name,
				k8stypes.MergePatchType, succeeded, metav1.PatchOptions{}, "status")
			must(f.t, err)
			f.Eventually("the recovery", because(pod, reason.Recovered))
		},
		"on a DaemonSet that shares a volume which needs no fence": func(f *fixture) {
			volume := f.Volume(objects.Volume{Name: "share", Driver: noneDriver, AccessMode: corev1.ReadWriteMany})
			agents := f.Workload("agent", volume)
			agents.Nodes = []string{f.dying.Name}
			agent, pod := f.run(agents.DaemonSet()), f.runTolerant(f.Workload("db", volume))
			f.dying.Partition()
			f.Eventually("the pod to move alone", because(pod, reason.Recovered), f.untouched(agent, volume))
		},
		"on a taint that was removed before the node counted as down": func(f *fixture) {
			pod := f.runTolerant(f.Workload("db", f.Volume(objects.Volume{Name: "data", Driver: nodeOffDriver})))
			f.dying.PowerOff()
			f.taint(f.dying, types.OutOfServiceTaint)
			f.untaint(f.dying, types.OutOfServiceTaint)
			f.Eventually("the recovery", because(pod, reason.Recovered))
		},
	})
}

func problems(kind types.ProblemKind, count float64) gauges {
	return gauges{fmt.Sprintf(`unmoor_problems{kind=%q}`, kind): count}
}

func TestAnObjectThatCannotBeDecodedIsNamedAndSkipped(t *testing.T) {
	f := withoutManager(t, 2, usual)
	pod, _ := f.database("db", detachDriver)
	// Each time passes the schema, and lacks the microseconds that Go insists on.
	f.Create(parse(t, `{apiVersion: unmoor.io/v1alpha1, kind: NodeFailover, metadata: {name: by-hand}, `+
		`spec: {nodeName: `+f.dying.Name+`, confirmedOff: {at: "2030-01-01T00:00:00Z"}}}`)[0])
	f.store(parse(t, `{apiVersion: unmoor.io/v1alpha1, kind: ContainerRecreateRequest, metadata: {name: by-hand, namespace: `+f.Namespace+`},
spec: {podName: db-0, containers: [{name: app}]}, `+
		`status: {containerRecreateStates: [{name: app, phase: Recreating, orderedAt: "2030-01-01T00:00:00Z"}]}}`)[0])
	f.start()
	f.dying.PowerOff()
	f.Eventually("the failover all the same", f.Gone(pod), f.Running("db", f.spare), f.manager.exports(problems(types.ObjectUnreadable, 2)))
	f.Eventually("both to be named",
		f.prints(false, []string{"status"}, "NodeFailover by-hand", "ContainerRecreateRequest "+f.Namespace+"/by-hand"))
	requestObjects := shared.Dynamic.Resource(ours(v1alpha1.RequestsResource)).Namespace(f.Namespace)
	must(t, requestObjects.Delete(t.Context(), "by-hand", metav1.DeleteOptions{}))
}

func TestABrokenWatchHoldsOnlyThePodsThatNeedIt(t *testing.T) {
	f := withoutManager(t, 2, usual)
	pod, _ := f.database("db", detachDriver)
	job := f.run(f.Workload("batch", f.Volume(objects.Volume{Name: "batch"})).Job())
	var mended atomic.Bool
	refuse := func() error { return expect(mended.Load(), "the webhook is down") }
	m, err := startManager(t.Context(), hook{http.MethodGet, "/jobs", refuse}, hook{http.MethodGet, "/csiaddonsnodes", refuse})
	must(t, err)
	t.Cleanup(func() { must(t, m.stop()) })
	f.use(m, "")

	f.dying.PowerOff()
	f.Eventually("the other pod to move",
		because(pod, reason.Recovered), because(job, reason.WatchBroken, "jobs"), m.exports(problems(types.WatchBroken, 2)))
	f.Eventually("the status to say so", f.prints(false, []string{"status"}, "cannot watch jobs", "cannot watch csiaddonsnodes"))
	mended.Store(true)
	f.Eventually("the rest to follow", f.Gone(job), m.exports(problems(types.WatchBroken, 0)))
}

func TestWithoutTheCSIDriversOnlyAnAttachedVolumeIsJudged(t *testing.T) {
	f := withoutManager(t, 2, usual)
	pod, _ := f.database("db", detachDriver)
	driver := objects.CSIDriver(f.Namespace+".files.test", false)
	f.Create(driver)
	unattached, _ := f.database("files", driver.Name)
	m, err := startManager(t.Context(), hook{http.MethodGet, "/csidrivers", func() error { return errors.New("refused") }})
	must(t, err)
	t.Cleanup(func() { must(t, m.stop()) })
	f.use(m, "")

	f.dying.PowerOff()
	f.Eventually("one pod to move", because(pod, reason.Recovered), because(unattached, reason.WatchBroken, "csidrivers"))
}

func TestWorkThatKeepsFailingIsReported(t *testing.T) {
	f := inParallel(t, 2)
	pod, _ := f.database("db", detachDriver)
	var mended atomic.Bool
	f.manager.before(http.MethodPatch, "/nodes/"+f.dying.Name, func() error { return expect(mended.Load(), "a webhook refuses") })
	f.dying.PowerOff()
	f.Eventually("the manager to say so", f.manager.logged("The work on node "+f.dying.Name))
	must(t, f.prints(false, []string{"status"}, "The work on node "+f.dying.Name, "a webhook refuses")(t.Context()))
	mended.Store(true)
	f.Eventually("the recovery", because(pod, reason.Recovered))
}

func TestNodesThatAreDownOnPurposeDoNotUseUpTheBrake(t *testing.T) {
	f := alone(t, 5, values{settings.NameMaxDownNodes: "1"})
	pod, _ := f.database("db", detachDriver)
	f.editNode(f.Nodes[1], func(n *corev1.Node) { n.Annotations[types.MaintenanceAnnotation] = "new disks" })
	f.editNode(f.Nodes[2], func(n *corev1.Node) { n.Spec.Unschedulable = true })
	for _, node := range f.Nodes[:4] {
		node.PowerOff()
	}
	f.Eventually("the brake to hold for the one that is unexplained", because(pod, reason.TooManyNodesDown))
	f.confirmOff(f.Nodes[3])
	f.Eventually("the recovery", because(pod, reason.Recovered))
}
