package integration

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/repo"
	"github.com/unmoor-io/unmoor/test/requests"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Simulated kubelets restart nothing and have no agent. The end-to-end suite has both.

func (f *fixture) ask(pod *corev1.Pod, edit ...func(*v1alpha1.RecreateSpec)) requests.Request {
	f.t.Helper()
	r, err := requests.Create(f.t.Context(), admin, pod, []string{pod.Spec.Containers[0].Name}, edit...)
	must(f.t, err)
	return r
}

func gated(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: cluster.ContainerReadyGate}}
	return pod
}

func gateIs(pod *corev1.Pod, want cluster.Gate) await.Condition {
	return func(ctx context.Context) error {
		current, err := admin.LiveDetailedPod(ctx, cluster.PodName{Namespace: pod.Namespace, Name: pod.Name})
		if err != nil {
			return err
		}
		return expect(current.Gate == want, "the gate is %d", current.Gate)
	}
}

func TestADeletedRequestStartsTheNextAndOpensTheGate(t *testing.T) {
	f := inParallel(t, 1)
	pod := f.run(gated(f.Workload("db").Pod()))
	f.Eventually("the gate of a new pod to open", gateIs(pod, cluster.GateOpen))

	first := f.ask(pod, func(s *v1alpha1.RecreateSpec) { s.Strategy.UnreadyGracePeriodSeconds = new(int64(3600)) })
	f.Eventually("the first to close it", first.Is(reason.Recreating), gateIs(pod, cluster.GateClosed))
	second := f.ask(pod, func(s *v1alpha1.RecreateSpec) { s.TTLSecondsAfterFinished = new(int32(5)) })
	f.Eventually("the second to queue", second.Is(reason.Queued, first.Name))

	must(t, first.Delete(t.Context()))
	f.Eventually("the second to start", second.Is(reason.Recreating), gateIs(pod, cluster.GateOpen))
	f.Eventually("it to end for want of an agent", second.Is(reason.NoAgent, "agent.enabled"), oneEvent(f.Namespace, pod.Name, reason.NoAgent))
	f.Eventually("it to expire", second.Gone)
}

func TestARequestEndsWhenItsPodOrNodeGoes(t *testing.T) {
	f := inParallel(t, 1)
	waiting := func(s *v1alpha1.RecreateSpec) { s.Strategy.UnreadyGracePeriodSeconds = new(int64(3600)) }
	deleted, stranded := f.run(f.Workload("deleted").Pod()), f.run(f.Workload("stranded").Pod())
	onDeleted, onStranded := f.ask(deleted, waiting), f.ask(stranded, waiting)
	f.Eventually("both to run side by side", onDeleted.Is(reason.Recreating), onStranded.Is(reason.Recreating))

	f.dying.SetDeletionStuck(true)
	f.deletePod(deleted, 30)
	f.Eventually("the first to end", onDeleted.Is(reason.PodTerminating))
	f.dying.PowerOff()
	f.Eventually("the second to end", onStranded.Is(reason.NodeNotReady))
}

func TestUnderRejectOnlyTheFirstRequestRuns(t *testing.T) {
	f := alone(t, 1, values{settings.NameRecreateConcurrency: "reject"})
	pod := f.run(gated(f.Workload("db").Pod()))
	first := f.ask(pod)
	f.Eventually("the first to run", first.Is(reason.Recreating))
	f.Eventually("the others to fail", f.ask(pod).Is(reason.PodBusy, first.Name), f.ask(pod).Is(reason.PodBusy, first.Name))

	for want, args := range map[string][]string{
		"PodBusy: Request " + first.Name: {"pod/db", "--wait"},
		`no container "typo"; it has`:    {"db", "-c", "typo", "--wait"},
		`there is no pod "typo"`:         {"typo"},
	} {
		if output, ok := unmoor(t, append([]string{"restart", "-n", f.Namespace}, args...)...); ok || contains(output, want) != nil {
			t.Errorf("restart %v printed: %s", args, output)
		}
	}
	must(t, f.manager.stop())
	if output, _ := unmoor(t, "cleanup", "--force"); contains(output, "readiness gate", string(cluster.ContainerReadyGate)) != nil {
		t.Errorf("cleanup printed: %s", output)
	}
}

const kruiseManifest = `
apiVersion: unmoor.io/v1alpha1
kind: ContainerRecreateRequest
metadata:
  name: from-kruise
  labels: {crr.apps.kruise.io/node-name: elsewhere, crr.apps.kruise.io/pod-uid: theirs}
spec:
  podName: db
  containers:
    - name: CONTAINER
      ports: [{containerPort: 80, protocol: TCP}]
      preStop: {exec: {command: [anything]}}
      statusContext: {containerID: "containerd://theirs", restartCount: 7}
  strategy:
    failurePolicy: Ignore
    forceRecreate: true
    orderedRecreate: true
    terminationGracePeriodSeconds: 30
    unreadyGracePeriodSeconds: 3
    minStartedSeconds: 10
  activeDeadlineSeconds: 300
  ttlSecondsAfterFinished: 1800
status: {phase: Recreating, nodeName: elsewhere, podUID: theirs}
`

func TestAnOpenKruiseManifestIsAcceptedAndNotTrusted(t *testing.T) {
	f := inParallel(t, 1)
	pod := f.run(f.Workload("db").Pod())
	client := shared.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.RequestsResource)).Namespace(f.Namespace)
	create := func(edits ...string) error {
		object := &unstructured.Unstructured{}
		manifest := strings.NewReplacer(append(edits, "CONTAINER", pod.Spec.Containers[0].Name)...).Replace(kruiseManifest)
		must(t, yaml.Unmarshal([]byte(manifest), object))
		_, err := client.Create(t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		return err
	}
	for _, edit := range [][]string{{"Seconds: 300", "Seconds: 2"}, {"Ignore", "Retry"}} {
		if err := create(edit...); !apierrors.IsInvalid(err) {
			t.Errorf("%q gives %v", edit[1], err)
		}
	}
	must(t, create())
	f.Eventually("it to be admitted", func(ctx context.Context) error {
		r, err := admin.LiveRequest(ctx, f.Namespace, "from-kruise")
		s := r.Status
		return errors.Join(err, expect(s.PodUID == pod.UID && s.NodeName == f.dying.Name &&
			s.ContainerRecreateStates[0].ContainerID == pod.Status.ContainerStatuses[0].ContainerID, "its status is %+v", s))
	})
	_, err := client.Patch(t.Context(), "from-kruise", k8stypes.MergePatchType, []byte(`{"spec":{"podName":"other"}}`), metav1.PatchOptions{})
	if err == nil || contains(err.Error(), "immutable") != nil {
		t.Errorf("changing the spec gives %v", err)
	}
}

// agentOn returns a client with the token that an agent's pod on the node would have.
func (f *fixture) agentOn(node string) *datastore.Client {
	f.t.Helper()
	workload := f.Workload("agent-" + node)
	pod := workload.Pod()
	pod.Spec.NodeName, pod.Spec.ServiceAccountName, pod.Spec.Affinity = node, "unmoor-agent", nil
	f.Create(pod)
	accounts := shared.Client.CoreV1().ServiceAccounts(f.Namespace)
	token, err := accounts.CreateToken(f.t.Context(), "unmoor-agent", &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{Kind: "Pod", Name: pod.Name}},
	}, metav1.CreateOptions{})
	must(f.t, err)
	config := rest.AnonymousClientConfig(shared.Config())
	config.BearerToken = token.Status.Token
	client, err := datastore.NewClient(config, "")
	must(f.t, err)
	return client
}

func TestAnAgentMayWriteOnlyItsOwnNodesRequests(t *testing.T) {
	f := inParallel(t, 2)
	root, err := repo.Path(".")
	must(t, err)
	manifest := filepath.Join(t.TempDir(), "agent.yaml")
	const script = `"$(scripts/tool.sh helm)" template deploy/chart -s templates/agent.yaml ` +
		`--set "agent.enabled=true,agent.namespace=$0,agent.nodeSelector.none=none" >"$1"`
	render := exec.Command("sh", "-c", script, f.Namespace, manifest)
	render.Dir, render.Stderr = root, t.Output()
	must(t, render.Run())
	must(t, shared.Apply(t.Context(), manifest))

	r := f.ask(f.run(f.Workload("db").Pod()), func(s *v1alpha1.RecreateSpec) { s.Strategy.UnreadyGracePeriodSeconds = new(int64(3600)) })
	own, other := f.agentOn(f.dying.Name), f.agentOn(f.spare.Name)
	writes := func(agent *datastore.Client, edit func(*v1alpha1.RecreateStatus), refusal string) await.Condition {
		return func(ctx context.Context) error {
			current, err := r.Get(ctx)
			if err != nil {
				return err
			}
			edit(&current.Status)
			if err = agent.SaveRequestStatus(ctx, current); refusal == "" {
				return err
			}
			return contains(fmt.Sprint(err), refusal)
		}
	}
	unchanged := func(*v1alpha1.RecreateStatus) {}
	f.Eventually("only its own node's agent to be let through",
		r.Is(reason.Recreating), writes(own, unchanged, ""), writes(other, unchanged, "only its own node's"))
	aimElsewhere := func(s *v1alpha1.RecreateStatus) { s.NodeName = f.spare.Name }
	f.Eventually("it to be kept from aiming the request elsewhere", writes(own, aimElsewhere, "only the manager"))
}
