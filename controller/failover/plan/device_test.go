package plan_test

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/controller/fencing/power"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file is the node's FenceDevice in a world, and the loop that talks to it.

const noAnswer = "It does not answer."

type device struct {
	// says is what it reports, which a test keeps true.
	says v1alpha1.PowerState
	// failure makes it not Ready, unasked leaves the last answer to age, and slow leaves commands for the test to carry out.
	failure       string
	unasked, slow bool
	booting       bool
	// accepted is the command that it has yet to carry out.
	accepted v1alpha1.PowerState
}

func (w *world) addDevice() *world {
	w.Devices = append(w.Devices, &v1alpha1.FenceDevice{ObjectMeta: metav1.ObjectMeta{Name: "bmc", UID: "bmc", Generation: 1}})
	w.device.says = v1alpha1.PowerStateOn
	return w
}

func (w *world) askDevice() {
	if len(w.Devices) == 0 || w.device.unasked {
		return
	}
	now := w.clocks().Local
	w.Seen.Device = cluster.DeviceReading{Device: cluster.VersionOf(w.Devices[0]), Asked: now, Answered: now, Power: w.device.says}
	w.Seen.Device.Booting = w.device.booting
	if w.device.failure != "" {
		w.Seen.Device.Power, w.Seen.Device.Failure = v1alpha1.PowerStateUnknown, w.device.failure
		w.Seen.Device.Silent = w.device.failure == noAnswer
	}
}

// commandWrites leaves out a command that only repeats the last, as the loop does.
func (w *world) commandWrites(c power.Command) []write {
	if c.To == w.device.accepted {
		return nil
	}
	return []write{{"power " + strings.ToLower(string(c.To)), func() {
		if c.To == v1alpha1.PowerStateOff && w.OpenRecord().PendingRequest() == nil {
			w.checkForce()
		}
		if !w.Devices[0].OwesPowerOn() {
			w.t.Errorf("the command %s went to a device that nothing keeps from being deleted", c.To)
		}
		if last := w.record().Status.LastPowerFence(); last == nil || c.To == v1alpha1.PowerStateOn && last.PowerOnRequestedAt == nil {
			w.t.Errorf("the command %s came before its intent was stored", c.To)
		}
		if w.device.accepted = c.To; !w.device.slow {
			w.switchTo(c.To)
		}
	}}}
}

func (w *world) switchTo(state v1alpha1.PowerState) {
	w.wait(time.Millisecond)
	if w.device.says, w.device.accepted = state, ""; state == v1alpha1.PowerStateOff {
		clear(w.writers)
	}
}

// finalize lets a device go that was being deleted.
func (w *world) finalize(write power.Finalize) {
	switch write.Device.Finalizers = nil; {
	case write.Present:
		write.Device.Finalizers = []string{v1alpha1.PowerOnFinalizer}
	case write.Device.DeletionTimestamp != nil:
		w.Devices = slices.DeleteFunc(w.Devices, func(d *v1alpha1.FenceDevice) bool { return d == write.Device })
	}
}
