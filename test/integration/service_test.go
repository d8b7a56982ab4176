package integration

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/metricsservice"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

func serviceMatches(match func(*corev1.Service) bool) await.Condition {
	return func(ctx context.Context) error {
		service, err := shared.Client.CoreV1().Services(types.DefaultNamespace).Get(ctx, types.MetricsService, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			service, err = &corev1.Service{}, nil
		}
		return errors.Join(err, expect(match(service), "the Service is %v", service))
	}
}

func serviceInShape(s *corev1.Service) bool {
	return len(s.Spec.Ports) == 1 && s.Spec.Ports[0].Port == 8080 && s.Spec.Ports[0].TargetPort.StrVal == "metrics" &&
		len(s.Spec.Selector) == 2 && s.Spec.Selector["app.kubernetes.io/component"] == "manager" && s.Labels["app.kubernetes.io/name"] == "unmoor"
}

func noService(s *corev1.Service) bool { return s.UID == "" }

func TestTheMetricsServiceIsKeptInShape(t *testing.T) {
	f := alone(t, 0, nil)
	services := shared.Client.CoreV1().Services(types.DefaultNamespace)
	f.Eventually("the Service", serviceMatches(serviceInShape))

	_, err := services.Patch(t.Context(), types.MetricsService, k8stypes.MergePatchType, []byte(`{
		"metadata": {"labels": {"app.kubernetes.io/name": null, "team": "storage"}, "annotations": {"note": "ours"}},
		"spec": {"selector": {"app.kubernetes.io/component": "other", "extra": "x"}, "ports": [{"name": "web", "port": 80}]}}`),
		metav1.PatchOptions{})
	must(t, err)
	f.Eventually("the drift to be repaired", serviceMatches(func(s *corev1.Service) bool {
		return serviceInShape(s) && s.Labels["team"] == "storage" && s.Annotations["note"] == "ours"
	}))

	must(t, services.Delete(t.Context(), types.MetricsService, metav1.DeleteOptions{}))
	f.Eventually("it to come back", serviceMatches(serviceInShape))
	f.set(settings.NameMetricsService, "false")
	f.Eventually("it to go", serviceMatches(noService))
}

func TestAForeignServiceIsLeftAloneAndBlocksNothing(t *testing.T) {
	f := alone(t, 2, values{settings.NameMetricsService: "false"})
	f.Eventually("the name to be free", f.manager.logged("Leading"), serviceMatches(noService))
	foreign := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: types.DefaultNamespace, Name: types.MetricsService,
			// Even our own label does not make it ours.
			Labels:          map[string]string{"app.kubernetes.io/managed-by": types.ManagerDeployment},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Exporter", Name: "theirs", UID: "theirs"}},
		},
		Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
	f.Create(foreign)
	t.Cleanup(func() { must(t, shared.Delete(context.Background(), foreign)) })

	f.set(settings.NameMetricsService, "true")
	f.Eventually("the report", anEvent(types.MetricsService, metricsservice.ForeignOwner), f.manager.logged("Exporter theirs"))
	pod, _ := f.database("db", detachDriver)
	f.set(settings.NameMetricsService, "false")
	f.dying.PowerOff()
	f.Eventually("a failover all the same", because(pod, reason.Recovered))

	must(t, f.manager.stop())
	if output, ok := unmoor(t, "cleanup", "--force"); !ok {
		t.Fatal(output)
	}
	must(t, serviceMatches(func(s *corev1.Service) bool { return s.ResourceVersion == foreign.ResourceVersion })(t.Context()))
}
