package csidriver

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/e2e/image"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

const (
	namespace  = "test-csi"
	nodePlugin = "node-plugin"
)

// MakeWriter turns the pods of an objects.Workload into ones that write to each of
// their volumes five times a second.
func MakeWriter(spec *corev1.PodSpec) {
	container := &spec.Containers[0]
	container.Image, container.ImagePullPolicy, container.Args = image.Name, corev1.PullNever, []string{"write"}
	for _, mount := range container.VolumeMounts {
		container.Args = append(container.Args, mount.MountPath)
	}
}

func (d *Driver) createNodePlugin(ctx context.Context) error {
	if err := d.api.CreateNamespace(ctx, namespace); err != nil {
		return err
	}
	for _, name := range d.options.Names {
		if err := d.api.Create(ctx, objects.CSIDriver(name, true)); err != nil {
			return err
		}
	}

	set := objects.Workload{Namespace: namespace, Name: nodePlugin, Nodes: d.options.Nodes}.DaemonSet()
	spec := &set.Spec.Template.Spec
	spec.HostNetwork, spec.Tolerations = true, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	container := corev1.Container{
		Name: nodePlugin, Image: image.Name, ImagePullPolicy: corev1.PullNever,
		Args: append([]string{"csi-node", "$(NODE)"}, d.options.Names...),
		Env: []corev1.EnvVar{
			{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}},
		},
		SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))},
	}
	share := func(name, path string, propagation corev1.MountPropagationMode) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, MountPropagation: &propagation})
	}
	share("registry", "/var/lib/kubelet/plugins_registry", corev1.MountPropagationNone)
	share("pods", "/var/lib/kubelet/pods", corev1.MountPropagationBidirectional)
	share("storage", provider.StoragePath, corev1.MountPropagationNone)
	spec.Containers = []corev1.Container{container}
	return d.api.Create(ctx, set)
}

// Ready holds while the node plugin runs on every node and is registered there.
func (d *Driver) Ready(ctx context.Context) error {
	set, err := d.api.Client.AppsV1().DaemonSets(namespace).Get(ctx, nodePlugin, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if int(set.Status.NumberReady) != len(d.options.Nodes) {
		return fmt.Errorf("%d of %d node plugins are ready", set.Status.NumberReady, len(d.options.Nodes))
	}
	for _, name := range d.options.Nodes {
		node, err := d.api.Client.StorageV1().CSINodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(node.Spec.Drivers) < len(d.options.Names) {
			return fmt.Errorf("%s has registered %d of %d drivers", name, len(node.Spec.Drivers), len(d.options.Names))
		}
	}
	return nil
}
