package report

import (
	"fmt"

	"github.com/unmoor-io/unmoor/types"
)

// Maintenance is a node that unmoor leaves alone. It has no end if it was not started by the command.
type Maintenance struct {
	Node string `json:"node"`
	types.MaintenanceWindow
}

func (m Maintenance) String() string {
	if m.Until.IsZero() {
		return fmt.Sprintf("Node %s is in maintenance, until its annotation is removed.", m.Node)
	}
	text := fmt.Sprintf("Node %s is in maintenance until %s.", m.Node, Timestamp(m.Until))
	if m.By != "" {
		text += fmt.Sprintf(" Started by %s.", m.By)
	}
	if m.Reason != "" {
		text += " Reason: " + m.Reason
	}
	return text
}

func (c Cluster) inMaintenance() (all []Maintenance) {
	for _, summary := range c.CachedNodeSummaries() {
		if node := summary.Node; node != nil && node.Maintenance != "" {
			all = append(all, Maintenance{node.Name, node.MaintenanceWindow})
		}
	}
	return all
}
