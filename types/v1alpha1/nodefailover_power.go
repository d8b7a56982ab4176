package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeviceReport is what a node's FenceDevice last said in an outage.
type DeviceReport struct {
	// Name is the FenceDevice's.
	Name string `json:"name"`
	// Power is On, Off, PoweringOn, PoweringOff or Unknown.
	Power PowerState `json:"power"`
	// Since is when it began to say so.
	Since metav1.MicroTime `json:"since"`
	// MayHaveStopped is true once the machine was off, or the device has long been unable to say.
	// +optional
	MayHaveStopped bool `json:"mayHaveStopped,omitempty"`
	// BootingSince is when the machine was reported on after that.
	// +optional
	BootingSince *metav1.MicroTime `json:"bootingSince,omitempty"`
}

// LeftOff is why unmoor does not power a machine on again.
type LeftOff string

// The causes.
const (
	// LeftOffByChoice means that the FenceDevice says StayOff.
	LeftOffByChoice LeftOff = "StayOff"
	// LeftOffRepeated means that it was the third power fence within an hour.
	LeftOffRepeated LeftOff = "RepeatedFences"
	// LeftOffForWork means that someone has confirmed the machine off, or marked it for maintenance.
	LeftOffForWork LeftOff = "Maintenance"
	// LeftOffByFailure means that the machine has not come on yet. unmoor keeps trying.
	LeftOffByFailure LeftOff = "PowerOnFailed"
)

// PowerFence is one attempt to power the machine off, and on again.
type PowerFence struct {
	// Device names the FenceDevice.
	Device string `json:"device"`
	// Of is the node and the address that the FenceDevice had then.
	// +optional
	Of string `json:"of,omitempty"`
	// RequestedAt is when unmoor set out to power the machine off.
	RequestedAt metav1.MicroTime `json:"requestedAt"`
	// LastRequestedAt is when it was last still trying, to within half a minute.
	LastRequestedAt metav1.MicroTime `json:"lastRequestedAt"`
	// DroppedAt is when the machine was seen to run still, long after that.
	// +optional
	DroppedAt *metav1.MicroTime `json:"droppedAt,omitempty"`
	// OffAt is when the device reported the machine off.
	// +optional
	OffAt *metav1.MicroTime `json:"offAt,omitempty"`
	// PowerOnRequestedAt is when unmoor set out to power it on again.
	// +optional
	PowerOnRequestedAt *metav1.MicroTime `json:"powerOnRequestedAt,omitempty"`
	// OnAt is when it was seen to be on again, whoever did that.
	// +optional
	OnAt *metav1.MicroTime `json:"onAt,omitempty"`
	// LeftOff is StayOff, RepeatedFences, Maintenance or PowerOnFailed, if unmoor leaves the machine off.
	// +optional
	LeftOff LeftOff `json:"leftOff,omitempty"`
}

// LastPowerFence returns nil if there has been none, also for nil.
func (s *NodeFailoverStatus) LastPowerFence() *PowerFence {
	if s == nil || len(s.PowerFences) == 0 {
		return nil
	}
	return &s.PowerFences[len(s.PowerFences)-1]
}

// PoweredOff reports whether unmoor has powered the machine off, and it has not been seen on since.
func (s *NodeFailoverStatus) PoweredOff() bool {
	last := s.LastPowerFence()
	return last != nil && last.OffAt != nil && last.OnAt == nil
}
