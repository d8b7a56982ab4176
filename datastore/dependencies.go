package datastore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// readDependencies looks for the objects that a running pod can do without, and a new one cannot.
// Secrets are left out, since the right to see that one exists is the right to read it.
func (r *preflightReader) readDependencies(ctx context.Context, pod cluster.Workload, p *cluster.Preflight) error {
	for _, d := range dependenciesOf(p.Pod) {
		object, err := once(r, d.namespace, d.String(), func() (*metav1.PartialObjectMetadata, error) {
			object, err := r.metadata.Resource(d.resource).Namespace(d.namespace).Get(ctx, d.name, metav1.GetOptions{})
			return Trimmed(object, err, unchanged)
		})
		if err != nil {
			return err
		}
		if object == nil || object.DeletionTimestamp != nil {
			p.Missing = types.AppendNew(p.Missing, d.String())
		}
	}
	for _, use := range configMapsOf(&p.Pod.Spec) {
		found, err := getOnce[corev1.ConfigMap](ctx, r, r.kube.CoreV1().ConfigMaps(pod.Namespace), pod.Namespace, use.name)
		switch {
		case err != nil:
			return err
		case found == nil || found.DeletionTimestamp != nil:
			p.Missing = types.AppendNew(p.Missing, "ConfigMap "+use.name)
		case use.key != "" && !hasKey(found, use.key):
			p.Missing = types.AppendNew(p.Missing, fmt.Sprintf("the key %s of ConfigMap %s", use.key, use.name))
		}
	}
	return nil
}

func hasKey(configMap *corev1.ConfigMap, key string) bool {
	_, text := configMap.Data[key]
	_, binary := configMap.BinaryData[key]
	return text || binary
}

type dependency struct {
	kind            string
	resource        schema.GroupVersionResource
	namespace, name string
}

func (d dependency) String() string { return d.kind + " " + d.name }

func dependenciesOf(pod *corev1.Pod) []dependency {
	all := []dependency{
		{"ServiceAccount", corev1.SchemeGroupVersion.WithResource("serviceaccounts"), pod.Namespace, pod.Spec.ServiceAccountName},
		{"PriorityClass", schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"), "", pod.Spec.PriorityClassName},
		{"RuntimeClass", nodev1.SchemeGroupVersion.WithResource("runtimeclasses"), "", ptr.Deref(pod.Spec.RuntimeClassName, "")},
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			class := ptr.Deref(volume.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName, "")
			all = append(all, dependency{"StorageClass", storagev1.SchemeGroupVersion.WithResource("storageclasses"), "", class})
		}
	}
	return slices.DeleteFunc(all, func(d dependency) bool { return d.name == "" })
}

// configMapUse has no key where any content will do.
type configMapUse struct{ name, key string }

// configMapsOf leaves out the optional ones.
func configMapsOf(spec *corev1.PodSpec) (uses []configMapUse) {
	add := func(name string, optional *bool, items ...corev1.KeyToPath) {
		if ptr.Deref(optional, false) {
			return
		}
		uses = append(uses, configMapUse{name: name})
		for _, item := range items {
			uses = append(uses, configMapUse{name, item.Key})
		}
	}
	for _, volume := range spec.Volumes {
		if c := volume.ConfigMap; c != nil {
			add(c.Name, c.Optional, c.Items...)
		}
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if c := source.ConfigMap; c != nil {
				add(c.Name, c.Optional, c.Items...)
			}
		}
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, source := range container.EnvFrom {
			if c := source.ConfigMapRef; c != nil {
				add(c.Name, c.Optional)
			}
		}
		for _, variable := range container.Env {
			if c := cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{}).ConfigMapKeyRef; c != nil {
				add(c.Name, c.Optional, corev1.KeyToPath{Key: c.Key})
			}
		}
	}
	return uses
}
