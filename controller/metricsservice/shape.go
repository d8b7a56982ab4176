package metricsservice

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unmoor-io/unmoor/types"
)

const (
	portName       = "metrics"
	port           = 8080
	managedByLabel = "app.kubernetes.io/managed-by"
)

// selector matches the labels that the chart gives the managers' pods.
var selector = map[string]string{"app.kubernetes.io/name": "unmoor", "app.kubernetes.io/component": "manager"}

// foreignOwner returns an owner of the Service, which may be nil, other than the managers' Deployment.
func foreignOwner(service *corev1.Service) *metav1.OwnerReference {
	if service == nil {
		return nil
	}
	for i, owner := range service.OwnerReferences {
		if owner.Kind != "Deployment" || owner.Name != types.ManagerDeployment {
			return &service.OwnerReferences[i]
		}
	}
	return nil
}

// Deletable reports whether the Service, which may be nil, is the manager's own.
func Deletable(service *corev1.Service) bool {
	return service != nil && foreignOwner(service) == nil && service.Labels[managedByLabel] == types.ManagerDeployment
}

// inShape returns the Service, which may be nil, with our ports, selector and labels, and
// all else as it is.
func inShape(current *corev1.Service) *corev1.Service {
	service := cmp.Or(current.DeepCopy(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: types.MetricsService}})
	if service.Labels == nil {
		service.Labels = map[string]string{}
	}
	maps.Copy(service.Labels, selector)
	service.Labels[managedByLabel] = types.ManagerDeployment

	ours := corev1.ServicePort{Name: portName, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromString(portName)}
	for _, p := range service.Spec.Ports {
		if p.Name == portName {
			// This is allocated if someone has changed the Service's type.
			ours.NodePort = p.NodePort
		}
	}
	service.Spec.Ports, service.Spec.Selector = []corev1.ServicePort{ours}, maps.Clone(selector)
	return service
}
