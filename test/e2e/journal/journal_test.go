package journal

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

// parse reads one character for each second: a node's name, or a dot for no write.
func parse(timeline string) Journal {
	var j Journal
	for i, node := range timeline {
		if node != '.' {
			j = append(j, Entry{Time: second(i), Node: string(node)})
		}
	}
	return j
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		timeline  string
		handOvers int
		overlaps  []Overlap
		// pause is zero where Check must fail.
		pause time.Duration
	}{
		"no writes":      {timeline: ""},
		"never moved":    {timeline: "aa...aa"},
		"one hand-over":  {timeline: "a.....aa...bb", handOvers: 1, pause: 4 * time.Second},
		"moved twice":    {timeline: "aa.bb.cc", handOvers: 2},
		"two writers":    {timeline: "aababab", handOvers: 5, overlaps: []Overlap{{"a", "b", second(2), second(5)}}},
		"one late write": {timeline: "aa..bbbbab", handOvers: 3, overlaps: []Overlap{{"a", "b", second(4), second(8)}}},
		"late write comes last": {
			timeline: "abca", handOvers: 3,
			overlaps: []Overlap{{"a", "b", second(1), second(3)}, {"a", "c", second(2), second(3)}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := parse(c.timeline)
			if got := len(j.HandOvers()); got != c.handOvers {
				t.Errorf("got %d hand-overs, want %d", got, c.handOvers)
			}
			if got := j.Overlaps(); !slices.Equal(got, c.overlaps) {
				t.Errorf("got overlaps %v, want %v", got, c.overlaps)
			}
			handOver, err := j.Check()
			if (err == nil) != (c.pause > 0) || handOver.Pause() != c.pause {
				t.Errorf("Check gave a pause of %s and error %v, want a pause of %s", handOver.Pause(), err, c.pause)
			}
			if errors.As(err, &Overlap{}) != (c.overlaps != nil) {
				t.Errorf("Check gave error %v with overlaps %v", err, c.overlaps)
			}
		})
	}
}

func TestOverlapWithinOneClockTick(t *testing.T) {
	j := Journal{{second(0), "a"}, {second(0), "b"}, {second(0), "a"}}
	if _, err := j.Check(); !errors.As(err, &Overlap{}) {
		t.Errorf("got %v, want an overlap", err)
	}
}

func TestSince(t *testing.T) {
	j := parse("aab")
	for moment, want := range map[int]Journal{-1: j, 1: j[2:], 2: nil} {
		if got := j.Since(second(moment)); !slices.Equal(got, want) {
			t.Errorf("since second %d: got %s, want %s", moment, got, want)
		}
	}
}
