package report

import (
	"fmt"
	"slices"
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
	text := strings.TrimSpace(fmt.Sprintf("It is %s. %s", watchdogTexts[w.State], w.Cause))
	if w.Test.due() {
		text += fmt.Sprintf(" To test it: %s", testCommand(w.Node))
	}
	s.Paragraph(label("Watchdog"), text)
}

var watchdogTexts = map[WatchdogState]string{
	Armed:     "armed",
	Arming:    "needed, but not armed yet",
	NotNeeded: "not needed",
	Unable:    "unable to arm",
}

// watchdogs has an entry for each node for which they are turned on.
func (c Cluster) watchdogs() (all []Watchdog) {
	for _, summary := range c.CachedNodeSummaries() {
		if w := watchdogOf(c.CachedWatchdog(summary.Name), summary.Node); w != nil {
			all = append(all, *w)
		}
	}
	return all
}

// checkWatchdogs names every node, together with those that are in the same state for the same cause.
func checkWatchdogs(all []Watchdog) (findings []Finding) {
	for _, alike := range grouped(all, func(w Watchdog) Watchdog { w.Node, w.Test = "", WatchdogTest{}; return w }) {
		w, nodes, level := alike[0], nodesOf(alike), Note
		switch {
		case w.State == Armed && w.Cause == "":
			level = OK
		case w.State == Unable && w.Needed:
			level = Failed
		case w.State != NotNeeded:
			level = Warning
		}
		f := found(level, Topic("Watchdog"+w.State), "The watchdog is %s on %s", watchdogTexts[w.State], count(len(nodes), "node"))
		findings = append(findings, f.about(nodes...).because(w.Cause))
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return strings.Compare(string(a.Topic), string(b.Topic)) })
	return findings
}

func nodesOf(watchdogs []Watchdog) (nodes []string) {
	for _, w := range watchdogs {
		nodes = append(nodes, w.Node)
	}
	return nodes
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
	text := fmt.Sprintf("The watchdog's lease was revoked at %s.", clock(f.Revoked))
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
