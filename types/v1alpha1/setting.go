package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Condition types of a Setting.
const (
	// SettingApplied is False, with the cause, while the value is refused.
	SettingApplied = "Applied"
	// SettingWarning is True while a valid value is unlikely to do what was meant.
	SettingWarning = "Warning"
)

// Setting is one of unmoor's settings. The object's name says which. The manager
// reads Settings in its own namespace, and creates missing ones with their defaults.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=unmoor
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Value",type=string,JSONPath=`.value`
// +kubebuilder:printcolumn:name="Applied",type=boolean,JSONPath=`.status.applied`
// +kubebuilder:printcolumn:name="Warning",type=string,JSONPath=`.status.conditions[?(@.type=="Warning")].reason`
// +kubebuilder:printcolumn:name="Understood",type=string,JSONPath=`.status.understood`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Setting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Value is read as people type it: a string, boolean, number or list, in any
	// letter case. A change applies at once.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value json.RawMessage `json:"value,omitempty"`

	// Status says how the manager read the value.
	// +optional
	Status SettingStatus `json:"status,omitzero"`
}

// SettingStatus says how the manager read a Setting.
type SettingStatus struct {
	// Applied is true when the value was understood and is in force.
	// +optional
	Applied bool `json:"applied"`
	// Understood is the value in its canonical form.
	// +optional
	Understood string `json:"understood,omitempty"`
	// Default is the setting's default, as the manager that last read the value knew it.
	// +optional
	Default string `json:"default,omitempty"`
	// FromConfigMap is the value last taken from the default-setting ConfigMap.
	// The ConfigMap overwrites this Setting only when its value differs from this one.
	// +optional
	FromConfigMap *string `json:"fromConfigMap,omitempty"`

	// ConfigMapUID is the ConfigMap that FromConfigMap speaks of. A new one, as a new
	// install makes it, overwrites this Setting whatever its value.
	// +optional
	ConfigMapUID types.UID `json:"configMapUID,omitempty"`

	// DriversWithoutFencing lists the drivers that a NoFencing warning is about.
	// +optional
	// +listType=atomic
	DriversWithoutFencing []string `json:"driversWithoutFencing,omitempty"`

	// Conditions are Applied, which says why a value was refused, and Warning.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SettingList is a list of Settings.
//
// +kubebuilder:object:root=true
type SettingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Setting `json:"items"`
}
