// Package journal is the content of a test volume: who wrote to it, and when. It
// tells a clean hand-over from two writers.
package journal

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Entry is one write that reached the volume.
type Entry struct {
	Time time.Time
	Node string
}

// Journal has a volume's writes in the order in which they arrived.
type Journal []Entry

// HandOver is one change of writer.
type HandOver struct {
	// Last is the old writer's last entry before the change, and First the new one's first.
	Last, First Entry
}

// Pause is how long the volume went unwritten.
func (h HandOver) Pause() time.Duration { return h.First.Time.Sub(h.Last.Time) }

// Overlap is a period in which a node still wrote, although another had begun to.
type Overlap struct {
	Old, New string
	// From is the new writer's first entry, and Until the old one's last.
	From, Until time.Time
}

// Error makes an overlap the reason why Check fails.
func (o Overlap) Error() string {
	return fmt.Sprintf("%s wrote until %s after %s had begun", o.Old, o.Until.Sub(o.From).Round(time.Millisecond), o.New)
}

// HandOvers returns every change of writer. Two writers at once make many.
func (j Journal) HandOvers() []HandOver {
	var changes []HandOver
	for i := 1; i < len(j); i++ {
		if j[i].Node != j[i-1].Node {
			changes = append(changes, HandOver{Last: j[i-1], First: j[i]})
		}
	}
	return changes
}

// Overlaps goes by the order of the entries and not by their times, so it finds
// even one stray write. A node that gets the volume back counts as an overlap too:
// use a volume for one outage.
func (j Journal) Overlaps() []Overlap {
	var writers []string
	first, last := map[string]int{}, map[string]int{}
	for i, entry := range j {
		if _, seen := first[entry.Node]; !seen {
			writers, first[entry.Node] = append(writers, entry.Node), i
		}
		last[entry.Node] = i
	}
	var overlaps []Overlap
	for i, old := range writers {
		for _, later := range writers[i+1:] {
			if last[old] > first[later] {
				overlaps = append(overlaps, Overlap{Old: old, New: later, From: j[first[later]].Time, Until: j[last[old]].Time})
			}
		}
	}
	return overlaps
}

// Check returns the journal's hand-over, provided that there was exactly one. With
// two writers at once the error is an Overlap.
func (j Journal) Check() (HandOver, error) {
	if overlaps := j.Overlaps(); len(overlaps) > 0 {
		return HandOver{}, overlaps[0]
	}
	changes := j.HandOvers()
	if len(changes) != 1 {
		return HandOver{}, fmt.Errorf("%d hand-overs instead of one: %s", len(changes), j)
	}
	return changes[0], nil
}

// Since returns the entries that are later than a moment.
func (j Journal) Since(moment time.Time) Journal {
	i := slices.IndexFunc(j, func(e Entry) bool { return e.Time.After(moment) })
	if i < 0 {
		return nil
	}
	return j[i:]
}

// String gives each writer's span, however many entries there are.
func (j Journal) String() string {
	if len(j) == 0 {
		return "no writes"
	}
	const clock = "15:04:05.000"
	var spans []string
	seen := map[string]bool{}
	for _, first := range j {
		if seen[first.Node] {
			continue
		}
		seen[first.Node] = true
		own := slices.DeleteFunc(slices.Clone(j), func(e Entry) bool { return e.Node != first.Node })
		spans = append(spans, fmt.Sprintf("%s wrote %d times from %s to %s",
			first.Node, len(own), first.Time.Format(clock), own[len(own)-1].Time.Format(clock)))
	}
	return strings.Join(spans, "; ")
}
