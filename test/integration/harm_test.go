package integration

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func (f *fixture) plan(succeeds bool, parts ...string) {
	f.t.Helper()
	must(f.t, f.prints(succeeds, []string{"plan", f.dying.Name}, parts...)(f.t.Context()))
}

func TestAFailoverDoesNoHarm(t *testing.T) {
	sideBySide(t, early, map[string]func(*fixture){
		"to pods whose replacements would come back": func(f *fixture) {
			volume := func(name string) objects.Volume { return f.Volume(objects.Volume{Name: name, Driver: noneDriver}) }
			named := f.runTolerant(f.Workload("named", volume("named")), func(s *corev1.PodSpec) { s.NodeName = f.dying.Name })
			tolerating := f.runTolerant(f.Workload("tolerating", volume("tolerating")), func(s *corev1.PodSpec) {
				s.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			})
			other, _ := f.database("other", detachDriver)
			f.dying.PowerOff()
			f.Eventually("only the other pod to move", because(other, reason.Recovered), because(named, reason.NowhereToGo, "nodeName"),
				because(tolerating, reason.NowhereToGo, "tolerates"), f.untouched(named), f.untouched(tolerating))

			f.confirmOff(f.dying)
			f.Eventually("the loop to be cut short", recordMatches(f.dying, func(s v1alpha1.NodeFailoverStatus) bool {
				return slices.ContainsFunc(s.Pods, func(e v1alpha1.PodRecord) bool {
					return e.Name == named.Name && e.Reason == reason.ReplacedOnSameNode
				})
			}))
			f.Consistently(aWhile, "no more deletes", func(context.Context) error {
				writes := f.manager.writes("/" + f.Namespace + "/pods/" + named.Name + "/status")
				return expect(len(writes) == 2, "the manager wrote %v", writes)
			})
		},
		"to a pod whose nodeSelector fits only its node": func(f *fixture) {
			volume := f.Volume(objects.Volume{Name: "data"})
			pinned := func(s *corev1.PodSpec) { s.NodeSelector = map[string]string{corev1.LabelHostname: f.dying.Name} }
			pod := f.runTolerant(f.Workload("db", volume), pinned)
			f.plan(false, "NowhereToGo", "nodeSelector")
			must(f.t, f.prints(false, []string{"check", "-o", "yaml"}, "topic: NowhereToGo", f.Namespace+"/db")(f.t.Context()))
			f.stays(pod, reason.NowhereToGo, volume)
			f.deletePod(pod, 30)
			f.Eventually("its release once it is evicted", f.Gone(pod))
		},
		"to a replica that its siblings keep off every other node": func(f *fixture) {
			apart := func(s *corev1.PodSpec) {
				s.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
					TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{objects.WorkloadLabel: "peer"}},
				}}}
			}
			volume := f.Volume(objects.Volume{Name: "data"})
			pod := f.runTolerant(f.Workload("db", volume), apart)
			var peer *corev1.Pod
			for _, node := range f.Nodes[1:] {
				peer = f.Workload("peer").Pod()
				peer.Name, peer.Spec.NodeName = node.Name, node.Name
				f.Create(peer)
			}
			f.stays(pod, reason.NowhereToGo, volume)
			f.deletePod(peer, 0)
			f.Eventually("it to move once there is a place", f.Running("db", f.spare))
		},
		"to a node that has lost the plugin that must unmount": func(f *fixture) {
			volume := f.Volume(objects.Volume{Name: "data"})
			pod := f.runTolerant(f.Workload("db", volume))
			f.dying.Partition()
			f.Eventually("the recovery", because(pod, reason.Recovered))
			f.dying.SetUnmountStuck(true)
			f.dying.Heal()
			plugin := f.Workload("plugin")
			plugin.Nodes = []string{f.dying.Name}
			f.Create(plugin.DaemonSet())
			f.Timeout = 2 * time.Minute
			closed := f.NodeMatches(f.dying, func(n *corev1.Node) bool { return n.Spec.Unschedulable })
			f.Eventually("the plugin to run on a node that is still closed to others", f.Running("plugin", f.dying), closed)
			f.dying.SetUnmountStuck(false)
			givenBack := f.NodeMatches(f.dying, func(n *corev1.Node) bool { return !n.Spec.Unschedulable && len(n.Spec.Taints) == 0 })
			f.Eventually("the node to be given back", givenBack)
		},
		"to a pod that is vetoed after its detach has begun": func(f *fixture) {
			volume := f.Volume(objects.Volume{Name: "data"})
			pod := f.runTolerant(f.Workload("db", volume))
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.DetachHangs)
			f.dying.Partition()
			f.Eventually("the detach to begin", held(volume, f.dying))
			f.patchPod(pod, fmt.Sprintf(`{"metadata":{"annotations":{%q:"false"}}}`, types.AllowDeletionAnnotation))
			shared.Attacher.SetMode(volume.VolumeHandle(), attacher.Normal)
			f.Eventually("it to end with a working volume", because(pod, reason.Recovered))
		},
	})
}
