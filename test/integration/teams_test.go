package integration

import (
	"context"
	"fmt"
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

func (f *fixture) annotateNamespace(key, value string) {
	f.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
	_, err := shared.Client.CoreV1().Namespaces().Patch(f.t.Context(), f.Namespace, k8stypes.MergePatchType, patch, metav1.PatchOptions{})
	must(f.t, err)
}

func TestATeamOptsInByItself(t *testing.T) {
	// The pods tolerate a lost node for good, so only the Namespace's trigger can move them.
	changes := maps.Clone(early)
	maps.Copy(changes, values{
		settings.NamePolicy:          string(settings.DeleteAnnotated),
		settings.NameControllerOwned: "false",
		settings.NameTrigger:         string(settings.PodTerminating),
	})
	moves := func(f *fixture, pod *corev1.Pod, optIn func()) {
		f.annotateNamespace(types.TriggerAnnotation, "node-not-ready")
		f.stays(pod, reason.NotSelected)
		optIn()
		f.Eventually("its release", f.Gone(pod))
	}
	workload := func(f *fixture) objects.Workload { return f.Workload("db", f.Volume(objects.Volume{Name: "data"})) }
	sideBySide(t, changes, map[string]func(*fixture){
		"on a Namespace": func(f *fixture) {
			moves(f, f.runTolerant(workload(f)), func() { f.annotateNamespace(types.AllowDeletionAnnotation, "true") })
		},
		"on a Deployment": func(f *fixture) {
			deployment := workload(f).Deployment()
			tolerant(&deployment.Spec.Template.Spec)
			moves(f, f.run(deployment), func() { f.annotate(appsv1.SchemeGroupVersion.WithResource("deployments"), f.Namespace, "db", "true") })
		},
		"and out again, on a Deployment": func(f *fixture) {
			deployment := workload(f).Deployment()
			deployment.Annotations = map[string]string{types.AllowDeletionAnnotation: "true"}
			pod := f.run(deployment)
			_, err := shared.Client.AppsV1().Deployments(f.Namespace).Patch(f.t.Context(), "db", k8stypes.MergePatchType,
				fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, types.AllowDeletionAnnotation), metav1.PatchOptions{})
			must(f.t, err)
			f.stays(pod, reason.NotSelected)
		},
		"on a StatefulSet, with the fast trigger": func(f *fixture) {
			pod := f.runTolerant(workload(f))
			f.annotate(appsv1.SchemeGroupVersion.WithResource("statefulsets"), f.Namespace, "db", "true")
			f.annotateNamespace(types.TriggerAnnotation, "heartbeat-lost")
			f.annotateNamespace("unmoor.io/failover-triger", "heartbeat-lost")
			f.Eventually("check to say so", func(context.Context) error {
				output, _ := unmoor(f.t, "check")
				return contains(output, "after a node fails (heartbeat-lost)", "unmoor.io/failover-triger is unknown", "namespaces/"+f.Namespace)
			})
			f.dying.PowerOff()
			f.Eventually("its release", f.Gone(pod))
		},
	})
}
