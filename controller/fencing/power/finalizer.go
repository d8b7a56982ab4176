package power

import (
	"context"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file makes sure that a machine is still powered on again if its FenceDevice or its record is deleted.

// Finalize is the write that adds PowerOnFinalizer to a device, or removes it.
type Finalize struct {
	Device  *v1alpha1.FenceDevice
	Present bool
}

// Apply implements fencing.Write.
func (w Finalize) Apply(ctx context.Context, c fencing.Client) error {
	return c.SetPowerOnFinalizer(ctx, w.Device, w.Present)
}

func (f *fence) finalizerWrites() (writes []fencing.Write) {
	current, state := f.current()
	owed := state != idle && !leftOffForGood(current) && f.sameMachine()
	for _, device := range f.Devices {
		// If a device is being deleted and the node has another, the finalizer moves to that one. Neither can be used while both exist.
		wanted := owed && (device.DeletionTimestamp == nil || len(f.Devices) == 1)
		// Nothing can be added to an object that is being deleted.
		missing := wanted && !device.OwesPowerOn() && device.DeletionTimestamp == nil
		if leftOver := !wanted && device.OwesPowerOn(); missing || leftOver {
			writes = append(writes, Finalize{device, wanted})
		}
	}
	return writes
}

// adopt takes up the power fence of a record that was deleted. A record that closes by itself has removed the finalizer first.
func (f *fence) adopt() {
	for _, device := range f.Devices {
		if len(f.Status.PowerFences) == 0 && device.OwesPowerOn() && f.sameMachine() {
			f.Status.PowerFences = []v1alpha1.PowerFence{f.newFence(device)}
		}
	}
}
