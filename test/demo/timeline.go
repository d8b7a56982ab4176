package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/test/cluster"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// view is what the timeline shows of the cluster.
type view struct {
	node, pod, volume string
	entry             v1alpha1.PodRecord
}

// timeline prints each change to the view.
type timeline struct {
	cluster *cluster.Cluster
	client  *datastore.Client
	began   time.Time
	last    view
}

func newTimeline(c *cluster.Cluster) (*timeline, error) {
	client, err := datastore.NewClient(c.Config(), types.DefaultNamespace)
	return &timeline{cluster: c, client: client, began: time.Now()}, err
}

func (t *timeline) restart() { t.began = time.Now() }

func (t *timeline) until(ctx context.Context, what string, reached func(view) bool) error {
	return await.Eventually(ctx, time.Minute, what, func(ctx context.Context) error {
		now, err := t.look(ctx)
		if err != nil {
			return err
		}
		t.showChange("node-a", t.last.node, now.node)
		t.showChange("unmoor", string(t.last.entry.Reason), string(now.entry.Reason))
		t.showChange("pod db-0", t.last.pod, now.pod)
		t.showChange("volume", t.last.volume, now.volume)
		if t.last = now; !reached(now) {
			return fmt.Errorf("the cluster shows %+v", now)
		}
		return nil
	})
}

func (t *timeline) showChange(subject, before, after string) {
	if after != before {
		t.show(subject, after)
	}
}

func (t *timeline) show(subject, state string) {
	fmt.Printf("  %5.1f s  %-9s %s\n", time.Since(t.began).Seconds(), subject, state)
}

func (t *timeline) look(ctx context.Context) (view, error) {
	v := view{pod: "gone"}
	records, err := t.client.LiveRecords(ctx, "node-a")
	if err != nil {
		return v, err
	}
	if len(records) > 0 && len(records[0].Status.Pods) > 0 {
		v.entry = records[0].Status.Pods[0]
	}

	node, err := t.client.LiveNode(ctx, "node-a")
	if err != nil {
		return v, err
	}
	v.node = "Ready=" + string(node.Ready)
	if node.HasTaint(types.FailedOverTaint) {
		v.node += ", tainted " + types.FailedOverTaint
	}

	pods, err := t.cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return v, err
	}
	for _, pod := range pods.Items {
		v.pod = string(pod.Status.Phase)
		if pod.DeletionTimestamp != nil {
			v.pod = "Terminating"
		}
		if pod.Spec.NodeName != "" {
			v.pod += " on " + pod.Spec.NodeName
		}
	}

	v.volume, err = t.attachments(ctx)
	return v, err
}

func (t *timeline) attachments(ctx context.Context) (string, error) {
	list, err := t.cluster.Client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil || len(list.Items) == 0 {
		return "free", err
	}
	var states []string
	for i := range list.Items {
		a := datastore.TrimAttachment(&list.Items[i])
		state := "attaching to "
		switch {
		case a.Deleting && a.Attached:
			state = "detaching from "
		case a.Deleting:
			state = "cut off from "
		case a.Attached:
			state = "attached to "
		}
		states = append(states, state+a.Node)
	}
	slices.Sort(states)
	return strings.Join(states, ", "), nil
}
