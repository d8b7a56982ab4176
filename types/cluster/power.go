package cluster

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// DeviceVersion identifies one spec of one FenceDevice.
type DeviceVersion struct {
	Name       string
	UID        k8stypes.UID
	Generation int64
}

// VersionOf returns the device's.
func VersionOf(device *v1alpha1.FenceDevice) DeviceVersion {
	return DeviceVersion{device.Name, device.UID, device.Generation}
}

// DeviceReading is the outcome of the manager's latest question to a FenceDevice. It is zero if there has been none.
type DeviceReading struct {
	Device DeviceVersion
	// Asked and Answered are on the manager's monotonic clock.
	Asked, Answered time.Time
	// Power is Unknown unless the device is Ready, and Failure then says why it is not.
	Power   v1alpha1.PowerState
	Failure string
	// Silent is true if the failure is one that a device without power could show. It is false for others, such as a refused login.
	Silent bool
	// Booting is true if the device says that the machine is starting, and has not reached its operating system.
	Booting bool
}

// PowerCommand allows a device to be switched, for as long as the read that it rests on is fresh.
type PowerCommand struct {
	Device DeviceVersion
	// To is On or Off.
	To v1alpha1.PowerState
	// Heartbeat is the node's last. After any other, the machine must not be powered off.
	Heartbeat *metav1.MicroTime
}

// Credentials are a FenceDevice's. They must never be printed.
type Credentials struct{ Username, Password string }
