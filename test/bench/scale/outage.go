package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/unmoor-io/unmoor/test/cluster/attacher"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	downDelay = 3 * time.Second
	// overdueAfter is a little over the silence that makes a stock kubelet's Lease overdue.
	overdueAfter = 12 * time.Second
)

// outage is a loss of nodes at one instant.
type outage struct {
	nodes, podsPerNode int
	// released is from when the pods were due until the last attachment was gone.
	released time.Duration
	traffic
	recordBytes int
}

// detaches follows the attachments. The last step of a release removes unmoor's finalizer from one, which deletes it.
type detaches struct {
	mu   sync.Mutex
	gone map[string]int
	last map[string]time.Time
}

// startDriver runs an attacher that takes no time, until the context ends.
func (c *cluster) startDriver(ctx context.Context) (*detaches, error) {
	config := c.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	instant, err := attacher.New(config, factory)
	if err != nil {
		return nil, err
	}
	d := &detaches{gone: map[string]int{}, last: map[string]time.Time{}}
	informer := factory.Storage().V1().VolumeAttachments().Informer()
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if attachment, ok := object.(*storagev1.VolumeAttachment); ok {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.gone[attachment.Spec.NodeName]++
			d.last[attachment.Spec.NodeName] = time.Now()
		}
	}})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	go instant.Run(ctx)
	return d, err
}

// await returns when the last attachment of the nodes went.
func (d *detaches) await(ctx context.Context, nodes []string, podsPerNode int) (end time.Time, err error) {
	err = await.Eventually(ctx, patience, "every attachment to go", func(context.Context) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, node := range nodes {
			if d.gone[node] < podsPerNode {
				return fmt.Errorf("node %s has lost %d", node, d.gone[node])
			}
			end = slices.MaxFunc([]time.Time{end, d.last[node]}, time.Time.Compare)
		}
		return nil
	})
	return end, err
}

// removeLost leaves the next build a cluster with no outage.
func (c *cluster) removeLost(ctx context.Context) (err error) {
	for _, node := range c.lost {
		err = errors.Join(err, c.ControlPlane.Client.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{}))
	}
	c.lost = nil
	return errors.Join(err, c.failovers().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func (c *cluster) failovers() dynamic.ResourceInterface {
	return c.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.NodeFailoversResource))
}

// fail adds nodes and has them go down. It returns when their pods are due.
func (c *cluster) fail(ctx context.Context, count, podsPerNode int) (nodes []string, due time.Time, _ error) {
	for i := range count {
		nodes = append(nodes, "lost-"+rand.String(6)+".region.compute.internal")
		if err := c.add(ctx, nodes[i], 0, podsPerNode); err != nil {
			return nil, due, err
		}
	}
	c.silence(nodes)
	c.lost = append(c.lost, nodes...)
	if err := pause(ctx, overdueAfter); err != nil {
		return nil, due, err
	}

	// This is the node controller's part. The first node's pods are due one delay later, and none earlier.
	due = time.Now().Add(downDelay)
	for _, node := range nodes {
		patch := fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"status":%q}]}}`, corev1.NodeReady, corev1.ConditionUnknown)
		_, err := c.ControlPlane.Client.CoreV1().Nodes().Patch(ctx, node,
			k8stypes.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
		if err != nil {
			return nil, due, err
		}
	}
	return nodes, due, nil
}

func (c *cluster) lose(ctx context.Context, d *detaches, count, podsPerNode int) (outage, error) {
	nodes, due, err := c.fail(ctx, count, podsPerNode)
	if err != nil {
		return outage{}, err
	}
	end, err := d.await(ctx, nodes, podsPerNode)
	if err != nil {
		return outage{}, err
	}

	o := outage{nodes: count, podsPerNode: podsPerNode, released: end.Sub(due)}
	for _, node := range nodes {
		err = errors.Join(err, await.Eventually(ctx, patience, "the record of "+node, func(ctx context.Context) (err error) {
			o.recordBytes, err = c.checkReleased(ctx, node, podsPerNode)
			return err
		}))
	}
	if err == nil {
		o.traffic, err = readTraffic(c.file("audit"), due, end)
	}
	return o, err
}

// checkReleased makes sure that the time was for the whole job, and returns the size of the record.
func (c *cluster) checkReleased(ctx context.Context, name string, pods int) (int, error) {
	core := c.ControlPlane.Client.CoreV1()
	node, err := core.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	left, err := core.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return 0, err
	}
	record, size, err := c.recordOf(ctx, name)
	if err != nil {
		return 0, err
	}
	unfinished := slices.ContainsFunc(record.Status.Pods, func(p v1alpha1.PodRecord) bool { return p.FreedAt == nil || p.FencedAt == nil })
	if len(left.Items)+len(node.Status.VolumesInUse) > 0 || len(record.Status.Pods) != pods || unfinished {
		return 0, fmt.Errorf("%d pods and %d volumes are left, and the record is %s",
			len(left.Items), len(node.Status.VolumesInUse), record.Status.Phase)
	}
	return size, nil
}

func (c *cluster) recordOf(ctx context.Context, node string) (record v1alpha1.NodeFailover, size int, _ error) {
	records, err := c.failovers().List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil || len(records.Items) != 1 {
		return record, 0, errors.Join(err, errors.New("it has not just one record"))
	}
	stored, err := json.Marshal(records.Items[0].Object)
	err = errors.Join(err, json.Unmarshal(stored, &record))
	return record, len(stored), err
}

// pause is for the spans that are part of the method.
func pause(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
