//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
)

func workersHealthy(ctx context.Context) error {
	for _, name := range cluster.Provider.Workers() {
		node, err := cluster.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if !ready || len(node.Spec.Taints) > 0 {
			return fmt.Errorf("%s has ready=%t and taints %v", name, ready, node.Spec.Taints)
		}
	}
	return nil
}

func noWriters(ctx context.Context) error {
	pods, err := cluster.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: writerLabel})
	if err == nil && len(pods.Items) > 0 {
		return fmt.Errorf("pod %s/%s is left", pods.Items[0].Namespace, pods.Items[0].Name)
	}
	return err
}

func noMarks(ctx context.Context) error {
	marks, err := cluster.Marks(ctx)
	if err == nil && len(marks) > 0 {
		return fmt.Errorf("found %q", marks)
	}
	return err
}

func recordsClosed(ctx context.Context) error {
	records, err := cluster.Records(ctx)
	for _, record := range records {
		if record.Open() {
			return fmt.Errorf("record %s is %s", record.Name, record.Status.Phase)
		}
	}
	return err
}

// settingsApplied holds once the chart's values have reached their Settings, and
// every Setting is in force.
func settingsApplied(ctx context.Context) error {
	all, err := cluster.Settings(ctx)
	if err != nil {
		return err
	}
	fromChart := 0
	for _, setting := range all {
		if !setting.Status.Applied {
			return fmt.Errorf("%s is not applied: %v", setting.Name, setting.Status.Conditions)
		}
		if setting.Status.FromConfigMap != nil {
			fromChart++
		}
	}
	if fromChart != len(values) {
		return fmt.Errorf("%d of the chart's %d settings are applied", fromChart, len(values))
	}
	return nil
}

func podReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func cordon(t *testing.T, nodes []string, cordoned bool) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, cordoned)
	for _, node := range nodes {
		_, err := cluster.Client.CoreV1().Nodes().Patch(t.Context(), node, apitypes.MergePatchType, patch, metav1.PatchOptions{})
		must(t, err)
	}
}
