//go:build e2e && linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/objects"
	"github.com/unmoor-io/unmoor/test/e2e/csidriver"
	"github.com/unmoor-io/unmoor/test/e2e/rig"
	"github.com/unmoor-io/unmoor/test/e2e/storage"
	"github.com/unmoor-io/unmoor/types"
)

// writer is a StatefulSet of one pod, which starts on a node and is moved by a method.
type writer struct {
	method result.Method
	node   string
	// name tells apart several writers of one method.
	name string
	// pinned gives the pod an affinity that no other node meets.
	pinned bool
	// driver is rig.Driver unless set.
	driver string
	// nodeOff gives the volume a detach that revokes nothing, and the method node-off.
	nodeOff bool

	*cluster
	volume objects.Volume
	// pod is the first one.
	pod *corev1.Pod
}

// start returns once all the writers write. They can move only to nodes where none began.
func (t *trial) start(ctx context.Context, writers ...*writer) error {
	t.writers = append(t.writers, writers...)
	var victims []string
	for _, w := range writers {
		w.cluster, victims = t.cluster, append(victims, w.node)
		name := fmt.Sprintf("%s-%d", cmp.Or(w.name, string(w.method)), t.Number)
		w.volume = objects.Volume{Namespace: namespace, Name: name, Driver: cmp.Or(w.driver, rig.Driver)}
		if w.nodeOff {
			w.volume.Driver = rig.SecondDriver
			t.CSI.SetDetach(w.volume.VolumeHandle(), csidriver.DoesNotRevoke)
		}
	}
	survivors := t.workersBut(victims...)
	if err := t.Cordon(ctx, survivors, true); err != nil {
		return err
	}
	for _, w := range writers {
		if err := w.create(ctx, survivors); err != nil {
			return err
		}
	}
	for _, w := range writers {
		if err := eventually(ctx, w.volume.Name+" to write on "+w.node, w.writesAfter(time.Time{}), w.findPod); err != nil {
			return err
		}
	}
	if err := t.Cordon(ctx, survivors, false); err != nil {
		return err
	}
	if t.timeout > 0 {
		if err := eventually(ctx, "the watchdogs to be armed", t.armed); err != nil {
			return err
		}
	}
	return eventually(ctx, "the cordons to be lifted", t.WorkersHealthy)
}

func (w *writer) create(ctx context.Context, survivors []string) error {
	if err := w.CreateBound(ctx, w.volume.PV(), w.volume.Claim()); err != nil {
		return err
	}
	workload := objects.Workload{
		Namespace: namespace, Name: w.volume.Name, Claims: []string{w.volume.Name},
		Nodes: append([]string{w.node}, survivors...), GracePeriodSeconds: corev1.DefaultTerminationGracePeriodSeconds,
	}
	if w.pinned {
		workload.Nodes = []string{w.node}
	}
	if w.method != result.Unmoor {
		workload.Annotations = map[string]string{types.AllowDeletionAnnotation: "false"}
	}
	set := workload.StatefulSet()
	set.Spec.Template.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = nil
	csidriver.MakeWriter(&set.Spec.Template.Spec)
	return w.Create(ctx, set)
}

func (w *writer) livePod(ctx context.Context) (*corev1.Pod, error) {
	return w.Client.CoreV1().Pods(namespace).Get(ctx, w.volume.Name+"-0", metav1.GetOptions{})
}

func (w *writer) findPod(ctx context.Context) error {
	pod, err := w.livePod(ctx)
	if err != nil {
		return err
	}
	if !rig.PodReady(pod) || pod.Spec.NodeName != w.node {
		return fmt.Errorf("it is %s on %q", pod.Status.Phase, pod.Spec.NodeName)
	}
	w.pod = pod
	return nil
}

func (w *writer) history() storage.History { return w.CSI.History(w.volume.VolumeHandle()) }

func (w *writer) writesAfter(moment time.Time) await.Condition {
	return func(context.Context) error {
		if writes := w.history().Writes; len(writes.Since(moment)) == 0 {
			return fmt.Errorf("its journal has: %s", writes)
		}
		return nil
	}
}

func (w *writer) moved(context.Context) error {
	if writes := w.history().Writes; len(writes.HandOvers()) == 0 {
		return fmt.Errorf("its journal has: %s", writes)
	}
	return nil
}

func (c *cluster) noWriters(ctx context.Context) error {
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err == nil && len(pods.Items) > 0 {
		return fmt.Errorf("pod %s is left", pods.Items[0].Name)
	}
	return err
}
