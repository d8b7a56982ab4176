// Package v1alpha1 holds the unmoor.io/v1alpha1 API.
//
// +kubebuilder:object:generate=true
// +groupName=unmoor.io
package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "unmoor.io", Version: "v1alpha1"}

// The resources of this API.
const (
	SettingsResource      = "settings"
	NodeFailoversResource = "nodefailovers"
	DevicesResource       = "fencedevices"
	DeviceSetsResource    = "fencedevicesets"
	WatchdogsResource     = "nodewatchdogs"
	RequestsResource      = "containerrecreaterequests"
)

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Setting{}, &SettingList{}, &NodeFailover{}, &NodeFailoverList{},
		&ContainerRecreateRequest{}, &ContainerRecreateRequestList{}, &FenceDevice{}, &FenceDeviceList{},
		&FenceDeviceSet{}, &FenceDeviceSetList{}, &NodeWatchdog{}, &NodeWatchdogList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Stamp records a time in a field that is not set yet, at the precision with which it is stored.
func Stamp(field **metav1.MicroTime, now time.Time) {
	if *field == nil {
		*field = &metav1.MicroTime{Time: now.Truncate(time.Microsecond)}
	}
}
