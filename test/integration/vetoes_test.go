package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

func (f *fixture) annotate(resource schema.GroupVersionResource, namespace, name, value string) {
	f.t.Helper()
	_, err := shared.Dynamic.Resource(resource).Namespace(namespace).Patch(f.t.Context(), name, k8stypes.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, types.AllowDeletionAnnotation, value), metav1.PatchOptions{})
	must(f.t, err)
}

// serveKind installs an operator's kind, and makes one object of it in the fixture's namespace.
func (f *fixture) serveKind(group, kind, name string) (*unstructured.Unstructured, schema.GroupVersionResource) {
	f.t.Helper()
	resource := schema.GroupVersionResource{Group: group, Version: "v1", Resource: strings.ToLower(kind) + "s"}
	manifest := filepath.Join(f.t.TempDir(), "crd.yaml")
	must(f.t, os.WriteFile(manifest, fmt.Appendf(nil, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s.%s}
spec: {group: %[2]s, scope: Namespaced, names: {kind: %s, plural: %[1]s}, `+
		`versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}
`, resource.Resource, group, kind), 0o600))
	must(f.t, shared.Apply(f.t.Context(), manifest))
	object := parse(f.t, fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: %s, namespace: %s}}", group, kind, name, f.Namespace))[0]
	f.Create(object)
	return object, resource
}

func TestAVetoHoldsWhereverItIsWritten(t *testing.T) {
	// holds vetoes the pod on one object, and lifts the veto during the outage.
	holds := func(f *fixture, pod *corev1.Pod, resource schema.GroupVersionResource, namespace, name string) {
		f.annotate(resource, namespace, name, "false")
		f.plan(true, "OptedOut")
		f.stays(pod, reason.OptedOut)
		f.annotate(resource, namespace, name, "true")
		f.Eventually("its release", f.Gone(pod))
	}
	cases := map[string]func(*fixture){
		"a Namespace": func(f *fixture) {
			pod, _ := f.database("db", detachDriver)
			holds(f, pod, corev1.SchemeGroupVersion.WithResource("namespaces"), "", f.Namespace)
		},
		"a StatefulSet": func(f *fixture) {
			pod, _ := f.database("db", detachDriver)
			holds(f, pod, statefulSets, f.Namespace, "db")
		},
		"a Deployment": func(f *fixture) {
			pod := f.run(f.Workload("web", f.Volume(objects.Volume{Name: "data"})).Deployment())
			holds(f, pod, appsv1.SchemeGroupVersion.WithResource("deployments"), f.Namespace, "web")
		},
		"a claim": func(f *fixture) {
			pod, volume := f.database("db", detachDriver)
			holds(f, pod, corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), f.Namespace, volume.Name)
		},
		"an operator's object above a StatefulSet": func(f *fixture) {
			owner, resource := f.serveKind("kafka.strimzi.io", "Kafka", "events")
			set := f.Workload("db", f.Volume(objects.Volume{Name: "data"})).StatefulSet()
			set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
			holds(f, f.run(set), resource, f.Namespace, owner.GetName())
		},
	}
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(inParallel(t, 2)) })
	}
}

func TestTheHistoryHasBothOutagesOfOneRecord(t *testing.T) {
	f := inParallel(t, 2)
	moved := f.run(f.Workload("moved", f.Volume(objects.Volume{Name: "moved"})).OwnedPod("example.com/v1", "Database"))
	later := f.runTolerant(f.Workload("later", f.Volume(objects.Volume{Name: "later"})))
	f.dying.Partition()
	// The record stays open for a replacement that never comes.
	f.Eventually("the first pod's release", because(moved, reason.AwaitingReplacement))
	f.dying.Heal()
	f.Eventually("the return", because(later, reason.NodeReturned), f.tainted(f.dying, types.FailedOverTaint, false))
	f.dying.PowerOff()
	f.deletePod(later, 1)
	f.Eventually("the second pod's recovery", because(later, reason.Recovered))

	output, _ := unmoor(t, "history", f.dying.Name, "-o", "json")
	var history report.History
	must(t, json.Unmarshal([]byte(output), &history))
	var got []string
	for _, outage := range history.Outages {
		var pods []string
		for _, pod := range outage.Pods {
			pods = append(pods, pod.Name+" "+string(pod.Reason))
		}
		got = append(got, fmt.Sprintf("returned=%t %v", !outage.Returned.IsZero(), pods))
	}
	want := []string{"returned=true [moved AwaitingReplacement later-0 NodeReturned]", "returned=false [later-0 Recovered]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the history (-want +got):\n%s", diff)
	}
}
