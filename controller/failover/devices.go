package failover

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// Devices asks and switches the nodes' FenceDevices. No call waits for a device.
type Devices interface {
	DeviceReading(node string) cluster.DeviceReading
	AskDevice(node string, within time.Duration)
	SetPower(ctx context.Context, command cluster.PowerCommand)
	// OnReading names the node after each answer that AskDevice has asked for.
	OnReading(wake func(node string))
}

// withDevices is the Cluster of a running manager.
type withDevices struct {
	*datastore.Store
	Devices
}

var hostName = sync.OnceValue(func() string {
	// If the host name cannot be read, the empty name matches no node.
	name, _ := os.Hostname()
	return name
})

func (w withDevices) OwnNode() string { return w.CachedNodeOfHost(hostName()) }

// ShouldYield reports that a standby should take the lead, because the manager's own node may have to be powered
// off. It says so once for each outage, since there may be no standby, and other nodes need a leader too.
func (c *Controller) ShouldYield() bool {
	record := c.store.CachedOpenRecord(c.store.CachedNodeOfHost(hostName()))
	if request := record.PendingRequest(); request != nil && request.Fence == v1alpha1.ByDevice && request.At.After(c.yieldedFor) {
		c.yieldedFor = request.At.Time
		return true
	}
	newOutage := record != nil && record.Status.NodeLost() && record.Status.DownAt.After(c.yieldedFor)
	maySwitch := func(device *v1alpha1.FenceDevice) bool { return device.Spec.MaySwitch() }
	if !newOutage || !slices.ContainsFunc(c.store.CachedDevicesOf(record.Spec.NodeName), maySwitch) {
		return false
	}
	// Any held pod may be waiting for a power fence, which this manager does not start on its own node.
	needsPower := func(pod v1alpha1.PodRecord) bool { return pod.Reason.Outcome() == reason.Held }
	if !slices.ContainsFunc(record.Status.Pods, needsPower) {
		return false
	}
	c.yieldedFor = record.Status.DownAt.Time
	return true
}
