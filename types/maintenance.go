package types

import "time"

// MaintenanceWindow is the value that `unmoor maintenance` gives MaintenanceAnnotation, as JSON. Any other value has no end.
type MaintenanceWindow struct {
	// Until is by the API server's clock.
	Until  time.Time `json:"until,omitzero"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
}
