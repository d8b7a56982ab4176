package rig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Describe lists the end of the leader's log, the warnings since a moment and the cluster's state, to explain a failure. The state
// comes last, since a CI may show only the end. What cannot be read is left out.
func (r *Rig) Describe(ctx context.Context, since time.Time) string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	all := metav1.ListOptions{}

	if leader, err := r.Leader(ctx); err == nil {
		// The leader's node may be the one that is down.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		tail := &corev1.PodLogOptions{TailLines: new(int64(40))}
		if log, err := r.Client.CoreV1().Pods(Namespace).GetLogs(leader.Name, tail).DoRaw(ctx); err == nil {
			line("log of %s:\n%s", leader.Name, log)
		}
	}
	warnings := metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning}
	if events, err := r.Client.CoreV1().Events("").List(ctx, warnings); err == nil {
		slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		for _, event := range events.Items {
			if event.CreationTimestamp.After(since) {
				line("warning %s %s %s: %s", event.CreationTimestamp.Format(time.TimeOnly), event.InvolvedObject.Name, event.Reason, event.Message)
			}
		}
	}
	if nodes, err := r.Client.CoreV1().Nodes().List(ctx, all); err == nil {
		for _, node := range nodes.Items {
			var taints []string
			for _, taint := range node.Spec.Taints {
				taints = append(taints, taint.ToString())
			}
			line("node %s: taints=%v volumesInUse=%v", node.Name, taints, node.Status.VolumesInUse)
		}
	}
	if pods, err := r.Client.CoreV1().Pods("").List(ctx, all); err == nil {
		for _, pod := range pods.Items {
			line("pod %s/%s (%.8s): node=%s phase=%s terminating=%t",
				pod.Namespace, pod.Name, pod.UID, pod.Spec.NodeName, pod.Status.Phase, pod.DeletionTimestamp != nil)
		}
	}
	if attachments, err := r.Client.StorageV1().VolumeAttachments().List(ctx, all); err == nil {
		for _, a := range attachments.Items {
			line("attachment of %s to %s: attached=%t deleting=%t finalizers=%v",
				ptr.Deref(a.Spec.Source.PersistentVolumeName, ""), a.Spec.NodeName, a.Status.Attached, a.DeletionTimestamp != nil, a.Finalizers)
		}
	}
	if records, err := r.Records(ctx); err == nil {
		for _, record := range records {
			line("record %s: %s", record.Name, record.Status.Phase)
			for _, pod := range record.Status.Pods {
				line("  %s/%s: %s: %s", pod.Namespace, pod.Name, pod.Reason, pod.Message)
			}
		}
	}
	if watchdogs, err := r.Watchdogs(ctx); err == nil {
		for _, node := range slices.Sorted(maps.Keys(watchdogs)) {
			w := watchdogs[node]
			line("watchdog %s: needed=%t revoked=%t %s %s", node, w.Spec.Needed, w.Revoked(), w.Status.State, w.Status.Message)
		}
	}
	return out.String()
}
