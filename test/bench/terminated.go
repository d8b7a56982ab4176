//go:build e2e && linux

package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	"k8s.io/component-base/metrics/prometheus/controllers"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/e2e/namespaces"
)

const (
	// ebsDriver gets its method from the built-in profile.
	ebsDriver = "ebs.csi.aws.com"
	// cloudPeriod is the default of a cloud controller manager's --node-monitor-period.
	cloudPeriod = 5 * time.Second
)

// terminate cuts a node's power, and has Kubernetes' own controller delete the Node as it does that of a terminated instance.
func (t *trial) terminate(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	factory := informers.NewSharedInformerFactory(t.Client, 0)
	informer := factory.Core().V1().Nodes()
	controller, err := nodelifecycle.NewCloudNodeLifecycleController(informer, t.Client, cloud{nodes: t.nodes}, cloudPeriod, 1)
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	go controller.Run(ctx, controllers.NewControllerManagerMetrics("cloud"))

	ours := &writer{method: result.Unmoor, node: t.spares[0], driver: ebsDriver}
	if err := t.cutPower(ctx, baselineCycle, ours, &writer{method: result.Kubernetes, node: ours.node, driver: ebsDriver}); err != nil {
		return err
	}
	t.NodeDeletedAt = t.seen.lastNodeDeletion()
	if t.NodeDeletedAt.Before(t.StruckAt) || t.NodeDeletedAt.After(ours.history().Writes.HandOvers()[0].First.Time) {
		return errors.New("the Node was not deleted before its pod moved, so the run shows nothing")
	}
	return nil
}

// cloud has an instance for each node that has power. It implements only what the controller calls.
type cloud struct {
	cloudprovider.Interface
	nodes *namespaces.Cluster
}

func (cloud) Instances() (cloudprovider.Instances, bool) { return nil, false }
func (c cloud) InstancesV2() (cloudprovider.InstancesV2, bool) {
	return instances{nodes: c.nodes}, true
}

type instances struct {
	cloudprovider.InstancesV2
	nodes *namespaces.Cluster
}

func (i instances) InstanceExists(_ context.Context, node *corev1.Node) (bool, error) {
	return i.nodes.Powered(node.Name), nil
}

func (instances) InstanceShutdown(context.Context, *corev1.Node) (bool, error) { return false, nil }
