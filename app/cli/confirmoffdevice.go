package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// devicePatience is long enough for the manager's next poll of a device to time out, if the device lost power with its machine.
const devicePatience = 25 * time.Second

// awaitDeviceNotOn fails if the node's Ready FenceDevice goes on saying that the machine has power. Its status may be
// older than a plug that has just been pulled.
func (k console) awaitDeviceNotOn(client *datastore.Client, node string) error {
	defer k.err.Progress("Waiting up to %s for the FenceDevice of %s to stop reporting it on", devicePatience, node)()
	var on *v1alpha1.FenceDevice
	notOn, err := k.awaitManager(client, devicePatience, func(ctx context.Context) (bool, error) {
		devices, err := client.LiveDevices(ctx)
		i := slices.IndexFunc(devices, func(d *v1alpha1.FenceDevice) bool {
			return d.Spec.NodeName == node && d.Ready() && !d.SwitchesAnother() && d.Status.Power.HasPower()
		})
		if i >= 0 {
			on = devices[i]
		}
		return i < 0, err
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w\nTo confirm without looking at the node's FenceDevice, add --%s", err, flagForce)
	case notOn:
		return nil
	default:
		return fmt.Errorf("FenceDevice %s reports node %s as %s, so nothing was changed.\n"+
			"If it has only just lost power, try again in a minute. If you have seen that the device is wrong, add --%s",
			on.Name, node, on.Status.Power, flagForce)
	}
}
