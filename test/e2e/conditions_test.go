//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func noWriters(ctx context.Context) error {
	pods, err := cluster.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: writerLabel})
	if err == nil && len(pods.Items) > 0 {
		return fmt.Errorf("pod %s/%s is left", pods.Items[0].Namespace, pods.Items[0].Name)
	}
	return err
}

func settingsApplied(ctx context.Context) error { return cluster.SettingsApplied(ctx, values) }
