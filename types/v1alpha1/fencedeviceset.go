package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeviceSetKind is the kind of a FenceDeviceSet.
const DeviceSetKind = "FenceDeviceSet"

// FenceDeviceSet keeps a FenceDevice for each node whose machine is found at its addresses.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=unmoor
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Devices",type=integer,JSONPath=`.status.devices`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FenceDeviceSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the machines are, and which nodes are to have a device.
	Spec FenceDeviceSetSpec `json:"spec"`
	// Status is what the manager last found.
	// +optional
	Status FenceDeviceSetStatus `json:"status,omitzero"`
}

// FenceDeviceSetSpec says where the machines are, and which nodes are to have a device.
type FenceDeviceSetSpec struct {
	// Addresses are those of BMCs, in any order, or the endpoints of one platform, which are tried in turn. Each is
	// redfish://HOST/PATH, ipmi://HOST:PORT, proxmox://HOST:PORT, vsphere://VCENTER or aws://REGION.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=1024
	Addresses []string `json:"addresses"`
	// NodeSelector chooses the nodes. If it is empty, all are chosen.
	// +optional
	NodeSelector  metav1.LabelSelector `json:"nodeSelector,omitzero"`
	DeviceOptions `json:",inline"`
}

// FenceDeviceSetStatus is what the manager last found.
type FenceDeviceSetStatus struct {
	// Devices counts the FenceDevices that the set keeps.
	// +optional
	Devices int `json:"devices"`
	// UnmatchedAddresses holds the first 100 that lead to no chosen node.
	// +optional
	// +listType=atomic
	UnmatchedAddresses []Unmatched `json:"unmatchedAddresses,omitempty"`
	// UnmatchedNodes holds the first 100 chosen nodes that have no FenceDevice.
	// +optional
	// +listType=atomic
	UnmatchedNodes []Unmatched `json:"unmatchedNodes,omitempty"`
	// Conditions holds Ready, which is True while every chosen node has a FenceDevice. Each of those has a condition of its own.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Unmatched is an address with no node, or a node with no machine.
type Unmatched struct {
	// Name is the node's, or the address. An address that cannot be read is given by its position, since it may hold a password.
	Name string `json:"name"`
	// Reason is the cause, in one word.
	Reason string `json:"reason"`
	// Message says more.
	Message string `json:"message"`
}

// Readiness returns the condition Ready, which is Unknown until the present spec has been checked.
func (s *FenceDeviceSet) Readiness() metav1.Condition {
	return readiness(s.Status.Conditions, s.Generation)
}

// FenceDeviceSetList is a list of FenceDeviceSets.
//
// +kubebuilder:object:root=true
type FenceDeviceSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FenceDeviceSet `json:"items"`
}
