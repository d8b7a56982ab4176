package integration

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/controller/fencedevice"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/pool"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// deviceLoop runs the devices' loop alone, for one Ready device. The test takes the part of the failover loop.
type deviceLoop struct {
	*device
	store *datastore.Store
	loop  *fencedevice.Controller
}

func startDeviceLoop(t *testing.T) *deviceLoop {
	f, store, log := withoutManager(t, 1, nil), datastore.NewStore(admin), logrus.New()
	log.SetOutput(io.Discard)
	loop := fencedevice.New(t.Context(), store, &pool.Pool{}, func(datastore.Event) {}, log)
	loop.OnReading(func(string) {})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { store.Run(t.Context()) })
	must(t, store.WaitForSync(t.Context()))
	running.Go(func() { loop.Run(t.Context()) })
	return &deviceLoop{f.device(f.dying), store, loop}
}

func (l *deviceLoop) reads(power v1alpha1.PowerState, booting bool) await.Condition {
	since := time.Now()
	return func(context.Context) error {
		l.loop.AskDevice(l.name, 0)
		r := l.loop.DeviceReading(l.name)
		current := r.Asked.After(since) && r.Device == cluster.VersionOf(l.store.CachedDevice(l.name))
		return expect(current && r.Power == power && r.Booting == booting, "the reading is %+v", r)
	}
}

// poweredOn allows the command anew each time, until it has worked.
func (l *deviceLoop) poweredOn(ctx context.Context) error {
	lease := l.store.CachedLease(l.name)
	version := cluster.VersionOf(l.store.CachedDevice(l.name))
	command := cluster.PowerCommand{Device: version, To: v1alpha1.PowerStateOn, Heartbeat: lease.Heartbeat()}
	l.loop.SetPower(datastore.StartBy(ctx, time.Now().Add(5*time.Second)), command)
	return expect(l.Power() == bmc.On, "the machine is off, and the device got %q", l.Commands())
}

func (l *deviceLoop) goOff() {
	l.f.dying.Partition()
	l.SetPower(bmc.Off)
	l.f.Eventually("the reading", l.reads(v1alpha1.PowerStateOff, false))
}

func (l *deviceLoop) patch(mergePatch string, subresource ...string) {
	l.f.t.Helper()
	// It is also used in a cleanup, after the test's context has ended.
	ctx := context.Background()
	_, err := deviceObjects().Patch(ctx, l.name, k8stypes.MergePatchType, []byte(mergePatch), metav1.PatchOptions{}, subresource...)
	must(l.f.t, err)
}

func TestTheDeviceLoopRepeatsOnForAsLongAsItIsAllowed(t *testing.T) {
	l := startDeviceLoop(t)
	l.goOff()
	l.OnCommand(func(string) int {
		if len(l.Commands()) == 1 {
			return http.StatusUnauthorized
		}
		l.OnCommand(nil)
		return http.StatusServiceUnavailable
	})
	l.f.Eventually("the third try", l.poweredOn)
	must(t, l.got("On", "On", "On")(t.Context()))
}

func TestTheDeviceLoopPowersOnThroughADeviceThatIsDeletedWithItsSecret(t *testing.T) {
	l := startDeviceLoop(t)
	l.patch(`{"metadata": {"finalizers": ["test.unmoor.io/keep"]}}`)
	t.Cleanup(func() { l.patch(`{"metadata": {"finalizers": null}}`) })
	const at = `"2026-01-01T00:00:00.000000Z"`
	l.patch(`{"status": {"test": {"of": "it", "succeeded": true, "message": "", "requestedAt": `+at+`, "finishedAt": `+at+`}}}`, "status")
	l.goOff()
	must(t, shared.Client.CoreV1().Secrets(types.DefaultNamespace).Delete(t.Context(), l.name, metav1.DeleteOptions{}))
	must(t, deviceObjects().Delete(t.Context(), l.name, metav1.DeleteOptions{}))
	l.f.Eventually("it to be Ready", l.is("Verified"), l.reads(v1alpha1.PowerStateOff, false))
	l.f.Eventually("the command", l.poweredOn)
	l.f.Eventually("the status, with its test", func(context.Context) error {
		status := l.store.CachedDevice(l.name).Status
		return expect(status.Power == v1alpha1.PowerStateOn && status.Test != nil && status.Test.Succeeded, "the status is %+v", status)
	})
}

func TestTheDeviceLoopReportsABootAndOutlastsAStrayRefusal(t *testing.T) {
	l := startDeviceLoop(t)
	l.f.dying.Partition()
	l.SetBootProgress("MemoryInitializationStarted")
	l.f.Eventually("the boot", l.reads(v1alpha1.PowerStateOn, true))
	l.RefuseNext(1)
	l.SetBootProgress("OSRunning")
	l.f.Eventually("its end", l.reads(v1alpha1.PowerStateOn, false))
}

func TestTheDeviceLoopFindsAReadOnlyAccount(t *testing.T) {
	l := startDeviceLoop(t)
	l.SetReadOnly(true)
	l.edit("afterFailover", "StayOff")
	l.f.Eventually("the finding", l.is("CannotPowerOff"), l.got())
}

func TestTheDeviceLoopSendsNoCommandThroughADeviceThatOnlyReads(t *testing.T) {
	l := startDeviceLoop(t)
	l.patch(`{"spec": {"powerOff": false}}`)
	l.goOff()
	l.f.Consistently(aWhile, "no command", func(ctx context.Context) error {
		// It fails as long as the machine is off.
		_ = l.poweredOn(ctx)
		return l.got()(ctx)
	})
}
