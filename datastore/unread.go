package datastore

import (
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/unmoor-io/unmoor/datastore/sparse"
)

// unreadFields are the bulky fields that no Trim function reads. Labels and annotations stay whole, for cache.Set.Inspect.
var unreadFields = []sparse.Kind{
	sparse.Without(&corev1.Pod{}, slices.Concat(
		under([]string{"spec.containers", "spec.initContainers"},
			"image", "command", "args", "workingDir", "envFrom", "env", "resources.limits", "resizePolicy", "volumeMounts.mountPath",
			"livenessProbe", "readinessProbe", "startupProbe", "lifecycle",
			"terminationMessagePath", "terminationMessagePolicy", "imagePullPolicy", "securityContext"),
		under([]string{"spec.volumes"}, "projected", "configMap", "secret", "downwardAPI", "emptyDir"),
		under([]string{"spec"},
			"ephemeralContainers", "securityContext", "imagePullSecrets", "dnsPolicy", "dnsConfig",
			"serviceAccountName", "serviceAccount", "schedulerName"),
		under([]string{"status.containerStatuses", "status.initContainerStatuses"},
			"image", "imageID", "allocatedResources", "resources", "volumeMounts", "user"),
		under([]string{"status"}, "conditions.message", "hostIP", "hostIPs", "podIP", "podIPs", "startTime"),
	)...).OnlyWith("metadata.managedFields.fieldsV1", managedField("nodeName")),
	sparse.Without(&corev1.Node{}, "status.images", "status.capacity", "status.runtimeHandlers"),
}

func under(parents []string, fields ...string) (paths []string) {
	for _, parent := range parents {
		for _, field := range fields {
			paths = append(paths, parent+"."+field)
		}
	}
	return paths
}

// newSparseCore makes a client whose lists and watches lack the unreadFields, so its objects are good only for trimming.
func newSparseCore(config *rest.Config, httpClient *http.Client) (corev1client.CoreV1Interface, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = &corev1.SchemeGroupVersion, "/api"
	config.NegotiatedSerializer = sparse.Serializer(scheme.Codecs.WithoutConversion(), unreadFields...)
	client, err := rest.RESTClientForConfigAndClient(config, httpClient)
	return corev1client.New(client), err
}
