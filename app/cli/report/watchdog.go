package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// WatchdogState sums up a node's watchdog.
type WatchdogState string

// The states.
const (
	Armed WatchdogState = "Armed"
	// Arming is needed, and nothing is known to keep it from being armed.
	Arming    WatchdogState = "Arming"
	NotNeeded WatchdogState = "NotNeeded"
	Unable    WatchdogState = "Unable"
)

// Watchdog is a node's watchdog.
type Watchdog struct {
	Node   string        `json:"node"`
	State  WatchdogState `json:"state"`
	Needed bool          `json:"needed"`
	// Cause says why it is Unable, or what is amiss although it is Armed.
	Cause string       `json:"cause,omitempty"`
	Test  WatchdogTest `json:"test"`
}

// watchdogOf returns nil unless the node exists, and watchdogs are turned on for it.
func watchdogOf(w *v1alpha1.NodeWatchdog, node *cluster.Node) *Watchdog {
	if w == nil || node == nil {
		return nil
	}
	found := &Watchdog{Node: node.Name, State: NotNeeded, Needed: w.Spec.Needed || w.Spec.Withheld}
	found.Cause, found.Test = watchdog.Obstacle(w, node.BootID), watchdogTestOf(w)
	switch {
	case watchdog.Armed(w, node.BootID):
		found.State = Armed
	case found.Cause != "":
		found.State = Unable
	case found.Needed:
		found.State = Arming
	}
	return found
}

func (w *Watchdog) write(s *screen.Screen) {
	if w == nil {
		return
	}
	text := strings.TrimSpace(fmt.Sprintf("It is %s. %s", w.State.Text(), w.Cause))
	if w.Test.due() {
		text += fmt.Sprintf(" To test it: %s", FenceTestCommand(w.Node))
	}
	s.Paragraph(label("Watchdog"), text)
}

// Text completes "The watchdog is".
func (s WatchdogState) Text() string { return watchdogTexts[s] }

var watchdogTexts = map[WatchdogState]string{
	Armed:     "armed",
	Arming:    "needed, but not armed yet",
	NotNeeded: "not needed",
	Unable:    "unable to arm",
}

// Watchdogs has an entry for each node for which they are turned on.
func (c Cluster) Watchdogs() (all []Watchdog) {
	for _, summary := range c.CachedNodeSummaries() {
		if w := watchdogOf(c.CachedWatchdog(summary.Name), summary.Node); w != nil {
			all = append(all, *w)
		}
	}
	return all
}

// WatchdogFence is an attempt to have a machine reset by its watchdog.
type WatchdogFence struct {
	Revoked   time.Time `json:"revoked,omitzero"`
	Expired   time.Time `json:"expired,omitzero"`
	Withdrawn time.Time `json:"withdrawn,omitzero"`
	// Reset is set, and nothing else, for a reset that is part of no failover.
	Reset *Reset `json:"reset,omitempty"`
}

func watchdogFenceOf(f *v1alpha1.WatchdogFence) *WatchdogFence {
	return &WatchdogFence{Revoked: timeOf(&f.RevokedAt), Expired: timeOf(f.ExpiredAt), Withdrawn: timeOf(f.WithdrawnAt)}
}

func (f WatchdogFence) String() string {
	text := fmt.Sprintf("The watchdog's lease was revoked at %s.", Timestamp(f.Revoked))
	switch {
	case f.Reset != nil:
		return f.Reset.String()
	case !f.Expired.IsZero():
		return fmt.Sprintf("%s The machine had been reset %s later.", text, age(f.Revoked, f.Expired))
	case !f.Withdrawn.IsZero():
		return fmt.Sprintf("%s That was withdrawn after %s.", text, age(f.Revoked, f.Withdrawn))
	default:
		return text
	}
}
