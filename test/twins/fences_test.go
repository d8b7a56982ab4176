package twins

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/kubelet"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file gives the product a way to stop the machines that fail.

var fences = []v1alpha1.FenceKind{v1alpha1.ByDevice, v1alpha1.ByWatchdog}

// machine is a twin's home, if that has a fence.
type machine struct {
	*kubelet.Node
	fence  v1alpha1.FenceKind
	outage outage
	stops  atomic.Int32
}

func (m *machine) stop() {
	m.stops.Add(1)
	m.PowerOff()
}

// boot does not bring back a machine that is lost for good.
func (m *machine) boot() {
	if m.outage != loss {
		m.PowerOn()
	}
}

// addFences gives one to both twins, since it must never be used on the vetoed one.
func (b *batch) addFences(ctx context.Context, t *testing.T) error {
	for _, p := range b.pairs {
		if p.fence == "" {
			continue
		}
		for _, twin := range []*twin{p.selected, p.vetoed} {
			twin.machine = &machine{Node: b.Kubelets.Node(twin.home()), fence: p.fence, outage: p.outage}
			if p.fence == v1alpha1.ByWatchdog {
				b.agents.add(twin)
			} else if err := b.addDevice(ctx, t, twin.machine); err != nil {
				return err
			}
		}
	}
	return nil
}

// addDevice makes a BMC that says On until it is told otherwise, as one does while its machine hangs or reboots.
func (b *batch) addDevice(ctx context.Context, t *testing.T, m *machine) error {
	device := bmctest.NewRedfish(t, m.SystemUUID)
	device.OnCommand(func(resetType string) int {
		if resetType == "On" {
			device.SetPower(bmc.On)
			m.boot()
		} else {
			m.stop()
			device.SetPower(bmc.Off)
		}
		return http.StatusNoContent
	})
	meta := metav1.ObjectMeta{Namespace: types.DefaultNamespace, Name: m.Name}
	return b.Create(ctx,
		&corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"username": device.Username, "password": device.Password}},
		&v1alpha1.FenceDevice{
			TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "FenceDevice"}, ObjectMeta: meta,
			Spec: v1alpha1.FenceDeviceSpec{
				NodeName: m.Name, Address: device.Address,
				DeviceOptions: v1alpha1.DeviceOptions{CredentialsSecretName: m.Name, CABundle: string(device.CABundle)},
			},
		})
}

func (b *batch) awaitFences(ctx context.Context) error {
	return await.Eventually(ctx, waitLimit, "the fences", await.All(b.agents.atRest, func(ctx context.Context) error {
		devices, err := b.agents.store.LiveDevices(ctx)
		for _, device := range devices {
			if !device.Ready() {
				return fmt.Errorf("FenceDevice %s is %+v", device.Name, device.Readiness())
			}
		}
		return err
	}))
}

// cordonForReboot makes the reboots of the machines with a fence planned ones.
func (b *batch) cordonForReboot(ctx context.Context, cordoned bool) error {
	return b.eachTwin(ctx, func(ctx context.Context, t *twin) error {
		if t.machine == nil || t.machine.outage != reboot {
			return nil
		}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: t.home()}}
		return b.Patch(ctx, node, fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, cordoned))
	})
}
