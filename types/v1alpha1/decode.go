package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A schema accepts more than Go decodes, such as a time with no fraction where microseconds
// are expected. One such object would fail every list and watch of its kind, so each kind falls
// back on the part that the API server itself has checked.

// UnmarshalJSON keeps a record that cannot be decoded, and marks it Unreadable.
func (f *NodeFailover) UnmarshalJSON(data []byte) error {
	type whole NodeFailover
	failure := json.Unmarshal(data, (*whole)(f))
	if failure == nil {
		return nil
	}
	var part struct {
		metav1.PartialObjectMetadata
		Spec struct {
			NodeName string `json:"nodeName"`
		} `json:"spec"`
	}
	err := json.Unmarshal(data, &part)
	*f = NodeFailover{
		TypeMeta:   part.TypeMeta,
		ObjectMeta: part.ObjectMeta,
		Spec:       NodeFailoverSpec{NodeName: part.Spec.NodeName},
		Unreadable: failure.Error(),
	}
	return err
}

// UnmarshalJSON keeps a request that cannot be decoded, and marks it Unreadable.
func (r *ContainerRecreateRequest) UnmarshalJSON(data []byte) error {
	type whole ContainerRecreateRequest
	failure := json.Unmarshal(data, (*whole)(r))
	if failure == nil {
		return nil
	}
	var part metav1.PartialObjectMetadata
	err := json.Unmarshal(data, &part)
	*r = ContainerRecreateRequest{TypeMeta: part.TypeMeta, ObjectMeta: part.ObjectMeta, Unreadable: failure.Error()}
	return err
}

// UnmarshalJSON drops conditions that cannot be decoded. The manager then writes them anew.
func (s *SettingStatus) UnmarshalJSON(data []byte) error {
	type whole SettingStatus
	if json.Unmarshal(data, (*whole)(s)) == nil {
		return nil
	}
	var part struct {
		whole
		Conditions json.RawMessage `json:"conditions"`
	}
	err := json.Unmarshal(data, &part)
	*s = SettingStatus(part.whole)
	return err
}
