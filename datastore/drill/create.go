package drill

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

const (
	drillDirectory = "/volume"
	// drillUser is the image's.
	drillUser int64 = 65532
)

// Create makes the class, the namespace, the claim, and a pod from the managers' image.
func (d *Client) Create(ctx context.Context, spec cluster.DrillSpec) error {
	c, core := d.Client, d.Kube().CoreV1()
	managers, err := c.Kube().AppsV1().Deployments(c.Namespace()).Get(ctx, types.ManagerDeployment, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("the drill runs the image of Deployment %s in %s: %w", types.ManagerDeployment, c.Namespace(), err)
	}
	if err := d.createScratch(ctx, spec.StorageClass); err != nil {
		return err
	}
	for _, secret := range managers.Spec.Template.Spec.ImagePullSecrets {
		if err := d.copySecret(ctx, secret.Name); err != nil {
			return datastore.Wrap(err, "copying the image pull Secret", secret.Name)
		}
	}
	if _, err := core.PersistentVolumeClaims(d.Namespace).Create(ctx, drillClaim(d.Namespace, spec.Size), metav1.CreateOptions{}); err != nil {
		return datastore.Wrap(err, "creating", "the drill's claim")
	}
	// Pods are refused until the new namespace has its service account.
	err = retry.OnError(wait.Backoff{Steps: 40, Duration: 250 * time.Millisecond}, apierrors.IsForbidden, func() error {
		_, err := core.Pods(d.Namespace).Create(ctx, drillPod(spec, managers.Spec.Template.Spec), metav1.CreateOptions{})
		return err
	})
	return datastore.Wrap(err, "creating", "the drill's pod")
}

// createScratch waits for its answers even after Ctrl-C. An object that came after the clean-up would stay.
func (d *Client) createScratch(ctx context.Context, className string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	classes := d.Kube().StorageV1().StorageClasses()
	meta := metav1.ObjectMeta{Name: d.Namespace, Labels: map[string]string{types.DrillMark: "true"}}
	class, err := classes.Get(ctx, className, metav1.GetOptions{})
	if err == nil {
		class.ObjectMeta, class.ReclaimPolicy = meta, new(corev1.PersistentVolumeReclaimDelete)
		_, err = classes.Create(ctx, class, metav1.CreateOptions{})
	}
	if err != nil {
		return datastore.Wrap(err, "copying StorageClass", className)
	}
	// The manager must not take the detach for an accident, and remount the pod.
	meta.Annotations = map[string]string{types.AllowDeletionAnnotation: "false"}
	_, err = d.Kube().CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	return datastore.Wrap(err, "creating namespace", d.Namespace)
}

func (d *Client) copySecret(ctx context.Context, name string) error {
	core := d.Kube().CoreV1()
	secret, err := core.Secrets(d.Client.Namespace()).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// A kubelet also ignores an image pull Secret that does not exist.
		return nil
	}
	if err == nil {
		copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: secret.Type, Data: secret.Data}
		_, err = core.Secrets(d.Namespace).Create(ctx, copied, metav1.CreateOptions{})
	}
	return err
}

func drillClaim(class string, size int64) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: drillName}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(size, resource.BinarySI)},
		},
	}}
}

func drillPod(spec cluster.DrillSpec, managers corev1.PodSpec) *corev1.Pod {
	manager := managers.Containers[0]
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: drillName}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)), AutomountServiceAccountToken: new(false),
		ImagePullSecrets: managers.ImagePullSecrets, NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(drillUser), FSGroup: new(drillUser),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{{
			Name:         drillName,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: drillName}},
		}},
		Containers: []corev1.Container{{
			Name:            drillName,
			Image:           manager.Image,
			ImagePullPolicy: manager.ImagePullPolicy,
			Command:         manager.Command,
			Args:            []string{spec.Command, drillDirectory},
			VolumeMounts:    []corev1.VolumeMount{{Name: drillName, MountPath: drillDirectory}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}}
	if spec.Node != "" {
		// With nodeName, a claim that waits for the scheduler would never get a volume.
		onNode := corev1.NodeSelectorRequirement{Key: cluster.NodeNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.Node}}
		required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{onNode}}}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	}
	return pod
}
