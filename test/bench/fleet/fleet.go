package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/test/cluster/controlplane"
	"github.com/unmoor-io/unmoor/test/platforms"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

const (
	platformLabel = "platform"
	writesAtOnce  = 8
)

// fleet is one platform's machines. Its name is also that of its set and its Secret, and begins its Nodes' names.
type fleet struct {
	name     string
	spec     v1alpha1.FenceDeviceSetSpec
	requests func() map[string]int
	// boot makes a machine for each Node, and gives the Node its identity.
	boot func(context.Context, []corev1.Node) error
}

func onVCenter(vcenter *platforms.VCenter) fleet {
	f := fleet{name: "vsphere", requests: vcenter.Requests}
	f.spec.Addresses, f.spec.CABundle = []string{vcenter.Address}, string(vcenter.CABundle)
	f.boot = func(ctx context.Context, nodes []corev1.Node) error {
		for _, node := range nodes {
			if _, err := vcenter.AddVM(ctx, node.Name, node.Status.NodeInfo.SystemUUID); err != nil {
				return err
			}
		}
		return nil
	}
	return f
}

func onEC2(moto *platforms.EC2) fleet {
	f := fleet{name: "aws", requests: moto.Requests}
	f.spec.Addresses = []string{platforms.EC2Address}
	f.boot = func(ctx context.Context, nodes []corev1.Node) error {
		ids, err := moto.Launch(ctx, platforms.Instance{}, int32(len(nodes)))
		for i, id := range ids {
			nodes[i].Spec.ProviderID = platforms.ProviderID(id)
		}
		return err
	}
	return f
}

func (f fleet) createNodes(ctx context.Context, plane *controlplane.ControlPlane) error {
	nodes := make([]corev1.Node, *machines)
	for i := range nodes {
		nodes[i].Name, nodes[i].Labels = fmt.Sprintf("%s-%d", f.name, i), map[string]string{platformLabel: f.name}
		nodes[i].Status.NodeInfo.SystemUUID = uuid.NewString()
		nodes[i].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	if err := f.boot(ctx, nodes); err != nil {
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(writesAtOnce)
	for i := range nodes {
		writes.Go(func() error {
			_, err := plane.Client.CoreV1().Nodes().Create(ctx, &nodes[i], metav1.CreateOptions{})
			return err
		})
	}
	return writes.Wait()
}

func (f fleet) enrol(ctx context.Context, plane *controlplane.ControlPlane) error {
	admin, err := datastore.NewClient(plane.Config(), types.DefaultNamespace)
	if err != nil {
		return err
	}
	_, err = plane.Client.CoreV1().Secrets(types.DefaultNamespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: f.name},
		StringData: map[string]string{"username": platforms.Username, "password": platforms.Password},
	}, metav1.CreateOptions{})
	if err := errors.Join(err, f.createNodes(ctx, plane)); err != nil {
		return err
	}
	set := &v1alpha1.FenceDeviceSet{ObjectMeta: metav1.ObjectMeta{Name: f.name}, Spec: f.spec}
	set.Spec.CredentialsSecretName, set.Spec.NodeSelector.MatchLabels = f.name, map[string]string{platformLabel: f.name}
	began := time.Now()
	if err := admin.SaveDeviceSet(ctx, set); err != nil {
		return err
	}
	first, err := f.awaitReady(ctx, plane)
	if err != nil {
		return err
	}
	load, _ := os.ReadFile("/proc/loadavg")
	fmt.Printf("%s: %d devices Ready after %.1f s, the first made after %.1f s; requests: %v; load: %.4s\n",
		f.name, *machines, time.Since(began).Seconds(), first.Sub(began).Seconds(), f.requests(), load)
	return nil
}

// awaitReady returns when it saw the first device. It watches, since listing so many again and again would slow the API server.
func (f fleet) awaitReady(ctx context.Context, plane *controlplane.ControlPlane) (first time.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	devices := plane.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.DevicesResource)).Namespace(types.DefaultNamespace)
	changes, err := devices.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return first, err
	}
	defer changes.Stop()
	ready := sets.New[string]()
	for change := range changes.ResultChan() {
		var device v1alpha1.FenceDevice
		object, isDevice := change.Object.(*unstructured.Unstructured)
		if !isDevice || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &device) != nil {
			return first, fmt.Errorf("the watch gave %v", change.Object)
		}
		if !strings.HasPrefix(device.Spec.NodeName, f.name) {
			continue
		}
		if first.IsZero() {
			first = time.Now()
		}
		if ready.Delete(device.Name); device.Ready() && ready.Insert(device.Name).Len() == *machines {
			return first, nil
		}
	}
	return first, fmt.Errorf("the watch ended with %d devices Ready", ready.Len())
}
