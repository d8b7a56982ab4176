package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

// refuse has admission turn down the requests on a resource of the namespace for which the expression is true.
// It returns the binding, once that is in force for the pod's deletion or status.
func (f *fixture) refuse(pod *corev1.Pod, operation, resource, expression string) *unstructured.Unstructured {
	f.t.Helper()
	f.object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [%[2]s], resources: [%[3]s]}],
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}},
validations: [{expression: "!(request.userInfo.username == 'probe' || %[4]s)", message: frozen}]}}`, operation, resource, expression)
	binding := f.object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
spec: {policyName: %[1]s, validationActions: [Deny]}}`)
	probe, dryRun := clientOf("probe").CoreV1().Pods(f.Namespace), []string{metav1.DryRunAll}
	f.Eventually("the policy to be in force", func(ctx context.Context) error {
		_, err := probe.Patch(ctx, pod.Name, k8stypes.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: dryRun}, "status")
		return contains(fmt.Sprint(err, probe.Delete(ctx, pod.Name, metav1.DeleteOptions{DryRun: dryRun})), "frozen")
	})
	return binding
}

func clientOf(administrator string) *kubernetes.Clientset {
	config := rest.CopyConfig(shared.Config())
	config.Impersonate = rest.ImpersonationConfig{UserName: administrator, Groups: []string{"system:masters"}}
	return kubernetes.NewForConfigOrDie(config)
}

const byTheManager = "request.userInfo.username.endsWith(':unmoor-manager')"

func TestNothingIsCutOffUnlessTheAPIServerWouldLetTheFailoverFinish(t *testing.T) {
	sideBySide(t, early, map[string]func(*fixture){
		"the deletion": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			binding := f.refuse(pod, "DELETE", "pods", "true")
			f.leftRunning(pod, reason.DeletionRefused, "frozen")
			must(f.t, shared.Delete(f.t.Context(), binding))
			f.Eventually("it to move once that is allowed", because(pod, reason.Recovered))
		},
		"the status, for the manager alone": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			f.refuse(pod, "UPDATE", "pods/status", byTheManager)
			must(f.t, f.prints(false, []string{"check", "-o", "yaml"}, "topic: DeletionRefused", f.Namespace+"/db")(f.t.Context()))
			f.leftRunning(pod, reason.DeletionRefused, "frozen")
		},
		"or else the pod is replaced in the end": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			binding := f.refuse(pod, "DELETE", "pods", "!request.dryRun")
			f.dying.Partition()
			f.Eventually("the volume to be freed", because(pod, reason.AwaitingReplacement))
			f.dying.Heal()
			f.Eventually("the kubelet to run the pod on", f.Running("db", f.dying), because(pod, reason.DeletingGracefully))
			must(f.t, shared.Delete(f.t.Context(), binding))
			f.Eventually("a replacement", f.Gone(pod), because(pod, reason.Recovered))
		},
	})
}

func TestAPodIsLeftRunningUnlessItsReplacementWouldBeAdmittedAndStart(t *testing.T) {
	// lacks runs a pod that refers to the object, and then deletes that.
	lacks := func(manifest string, refer func(*corev1.PodSpec, string)) func(*fixture) {
		return func(f *fixture) {
			object := f.object(manifest)
			pod := f.runTolerant(f.withData(), func(s *corev1.PodSpec) { refer(s, object.GetName()) })
			must(f.t, shared.Delete(f.t.Context(), object))
			f.leftRunning(pod, reason.DependencyMissing, object.GetKind()+" "+object.GetName())
		}
	}
	// comesLater runs a pod, and then creates the object.
	comesLater := func(manifest, mention string) func(*fixture) {
		return func(f *fixture) {
			pod := f.runTolerant(f.withData())
			f.object(manifest)
			f.leftRunning(pod, reason.ReplacementRefused, mention)
		}
	}
	sideBySide(t, early, map[string]func(*fixture){
		"a ConfigMap": lacks(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: options}}`,
			func(s *corev1.PodSpec, name string) {
				s.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{}}}
				s.Containers[0].EnvFrom[0].ConfigMapRef.Name = name
			}),
		"a ServiceAccount": lacks(`{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: db}}`,
			func(s *corev1.PodSpec, name string) { s.ServiceAccountName = name }),
		"a PriorityClass": lacks(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: 1}`,
			func(s *corev1.PodSpec, name string) { s.PriorityClassName = name }),
		"a RuntimeClass": lacks(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %s}, handler: runc}`,
			func(s *corev1.PodSpec, name string) { s.RuntimeClassName = &name }),
		"a PersistentVolume": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			must(f.t, shared.Delete(f.t.Context(), objects.Volume{Namespace: f.Namespace, Name: "data"}.PV()))
			f.leftRunning(pod, reason.DependencyMissing, "PersistentVolume")
		},
		"a quota": comesLater(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: none}, spec: {hard: {pods: 0}}}`,
			"ResourceQuota none is exceeded for pods"),
		"but not one that is only full": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			f.object(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: one}, spec: {hard: {pods: 1}}}`)
			f.moves(pod)
		},
		"a LimitRange": comesLater(`{apiVersion: v1, kind: LimitRange, metadata: {namespace: %s, name: small},
spec: {limits: [{type: Pod, max: {cpu: 1}}]}}`,
			"cpu is outside LimitRange small"),
		"Pod Security": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			_, err := shared.Client.CoreV1().Namespaces().Patch(f.t.Context(), f.Namespace, k8stypes.MergePatchType,
				[]byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`), metav1.PatchOptions{})
			must(f.t, err)
			f.leftRunning(pod, reason.ReplacementRefused, "Pod Security level restricted")
		},
		"a webhook on the same node": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			f.object(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
metadata: {namespace: %[1]s, name: hook, labels: {kubernetes.io/service-name: hook}},
endpoints: [{addresses: [192.0.2.1], nodeName: %[2]s}]}`, f.dying.Name)
			// No pod is created in the namespace from here on, so the webhook is never called.
			f.object(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{
name: inject.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: %[1]s, name: hook}},
namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, matchConditions: [{name: never, expression: "false"}],
rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}`)
			f.leftRunning(pod, reason.ReplacementRefused, "Webhook inject.example.com")
		},
		"an attacher that check's command has opted in": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			controller := f.Workload("controller").Deployment()
			tolerant(&controller.Spec.Template.Spec)
			controller.Spec.Template.Spec.Containers[0].Name = "csi-attacher"
			attacher := f.run(controller)
			command := fmt.Sprintf("kubectl -n %s annotate deployment controller %s=true", f.Namespace, types.AllowDeletionAnnotation)
			f.Eventually("check to fail", f.prints(false, []string{"check"}, command))
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, types.AllowDeletionAnnotation)
			_, err := shared.Client.AppsV1().Deployments(f.Namespace).
				Patch(f.t.Context(), "controller", k8stypes.MergePatchType, patch, metav1.PatchOptions{})
			must(f.t, err)
			f.moves(pod, attacher)
		},
		"the driver's only attacher on the same node": func(f *fixture) {
			pod := f.runTolerant(f.withData())
			controller := f.Workload("controller").Deployment()
			tolerant(&controller.Spec.Template.Spec)
			controller.Spec.Template.Spec.Containers[0].Name = "csi-attacher"
			f.run(controller)
			f.leftRunning(pod, reason.NoAttacher, f.Namespace+"/controller-")
			lease := f.object(`{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: another-pod},
metadata: {namespace: %s, name: external-attacher-leader-revoking-csi-test}}`)
			f.Eventually("it to move once that is known to serve another driver", because(pod, reason.Recovered))
			must(f.t, shared.Delete(f.t.Context(), lease))
		},
	})
}

func TestAClaimIsNeverDeletedWithItsPod(t *testing.T) {
	for name, doom := range map[string]func(*fixture, *corev1.Pod) error{
		"one that was deleted": func(f *fixture, _ *corev1.Pod) error {
			return shared.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Delete(f.t.Context(), "data", metav1.DeleteOptions{})
		},
		"one that the pod owns": func(f *fixture, pod *corev1.Pod) error {
			_, err := shared.Client.CoreV1().PersistentVolumeClaims(f.Namespace).Patch(f.t.Context(), "data", k8stypes.MergePatchType,
				fmt.Appendf(nil, `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":%q,"uid":%q}]}}`,
					pod.Name, pod.UID),
				metav1.PatchOptions{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The trigger is pod-terminating.
			f := inParallel(t, 2)
			pod := f.run(f.withData().StatefulSet())
			must(t, doom(f, pod))
			f.Eventually("check to say so",
				f.prints(false, []string{"check", "-o", "yaml"}, "topic: ClaimWouldBeDeleted", f.Namespace+"/db"))
			f.leftRunning(pod, reason.ClaimWouldBeDeleted, "data")
			f.Eventually("the eviction", f.Terminating(pod))
			f.dying.PowerOff()
			f.confirmOff(f.dying)
			f.Consistently(aWhile, "it to stay on a machine that is off", because(pod, reason.ClaimWouldBeDeleted), f.untouched(pod))
		})
	}
}

func TestNoControllerCanTakeAReleasedPodForASuccess(t *testing.T) {
	f := inParallel(t, 2)
	w := f.withData()
	w.Finalizers = []string{"example.com/keep"}
	pod := f.run(w.OwnedPod("example.com/v1", "Workflow"))
	f.dying.PowerOff()
	f.Eventually("the release", because(pod, reason.BlockedByFinalizer))
	status := f.getPod(pod).Status
	must(t, errors.Join(
		expect(status.Phase == corev1.PodFailed && status.Reason == "DeletionByUnmoor", "the status is %+v", status),
		contains(status.Message, f.dying.Name),
		expect(!slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.Ready || c.State.Terminated == nil || c.State.Terminated.ExitCode == 0 || c.ContainerID == ""
		}), "the containers are %+v", status.ContainerStatuses),
	))
}

func TestAForecastSaysWhatItsCallerMayNotCheck(t *testing.T) {
	f := alone(t, 2, early)
	f.runTolerant(f.withData())
	viewer := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}}
	for _, scope := range []rbac.Scope{rbac.ClusterWide, rbac.OwnNamespace, rbac.NodeLeases} {
		viewer.Rules = append(viewer.Rules, rbac.Rules(rbac.ReadOnly(), scope)...)
	}
	f.Create(viewer)
	f.object(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: viewer}]}`)
	f.Eventually("a plan that admits it",
		f.prints(true, []string{"plan", "--as", "viewer", f.dying.Name}, "db-0 move", "Not checked", "viewer may neither"))
	if plan, _ := asJSON[report.Plan](t, "plan", f.dying.Name); plan.NotChecked != "" {
		t.Errorf("an administrator is told: %s", plan.NotChecked)
	}
}
