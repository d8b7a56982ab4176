// Package simulation drives the real failover code against a seeded model of a cluster
// and its faults. docs/contributing/simulation.md says what is real, what is judged and what is allowed.
package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

var (
	schedules  = flag.Uint64("schedules", 250, "how many schedules to run")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first schedule")
	traceLines = flag.Int("lines", 40, "how many lines of a failure's trace to print")
	failures   = flag.Int("failures", 1, "how many failed schedules to stop after")
	only       = flag.String("only", "", "pass over schedules that break another invariant than this one")
	traceAll   = flag.Bool("traces", false, "print every schedule's trace, to compare two builds")
)

// countsNeed is the number of schedules below which the counts are too much a matter of chance.
const countsNeed = 250

// rare holds higher numbers, for what few schedules count, some of them many times. Only a manager that lags reaches resetOwed.
var rare = map[tally]uint64{resetOwed: 3000, releasedFromDeletedNode: 1000}

func runner(t *testing.T, equipment equipment) func(seed uint64, tracing bool) outcome {
	wire, err := newWire()
	if err != nil {
		t.Fatal(err)
	}
	return func(seed uint64, tracing bool) (result outcome) {
		synctest.Test(t, func(*testing.T) { result = simulate(seed, wire, equipment, tracing) })
		return result
	}
}

func TestSchedules(t *testing.T) { runSchedules(t, nothing, 0, slowDevice) }

// Each node has a FenceDevice here. Polling it makes these schedules slower.
func TestPowerFences(t *testing.T) { runSchedules(t, fenceDevices, slowDevice, lostPacket) }

// Each node has a watchdog and an agent here.
func TestWatchdogs(t *testing.T) { runSchedules(t, watchdogs, lostPacket, tallies) }

// runSchedules expects the schedules to reach the tallies from first up to end.
func runSchedules(t *testing.T, equipment equipment, first, end tally) {
	// The heap is tiny, so at the default the collector would hardly ever rest.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	run := runner(t, equipment)
	var counts [tallies]int
	var failed []string
	for seed := *firstSeed; seed < *firstSeed+*schedules && len(failed) < *failures; seed++ {
		result := run(seed, *traceAll)
		if *traceAll {
			fmt.Printf("%s, seed %d\n%s\n", t.Name(), seed, strings.Join(result.trace, "\n"))
		}
		for kind, n := range result.counts {
			counts[kind] += n
		}
		if result.broken != "" && (*only == "" || result.broken == invariant(*only)) {
			// Tracing is slow, so only a failure is run again with it.
			trace := run(seed, true).trace
			failed = append(failed, fmt.Sprintf("seed %d breaks %q: %s\n%s\n"+
				"For all of it: go test ./simulation -run %[6]s -seed %[1]d -schedules 1 -lines %[5]d",
				seed, result.broken, result.because, strings.Join(trace[max(0, len(trace)-*traceLines):], "\n"), len(trace), t.Name()))
		}
	}
	if len(failed) > 0 {
		t.Fatal(strings.Join(failed, "\n"))
	}

	t.Run("reach the states that matter", func(t *testing.T) {
		if *schedules < countsNeed {
			t.Skipf("needs %d schedules", countsNeed)
		}
		for kind := first; kind < end; kind++ {
			t.Logf("%9d  %s", counts[kind], kind)
			if *schedules < rare[kind] {
				continue
			}
			if least := expected[kind].least * int(*schedules) / 1000; counts[kind] < max(least, 1) {
				t.Errorf("%q was counted %d times, want at least %d", kind, counts[kind], max(least, 1))
			}
		}
	})
}

func TestASeedGivesTheSameTraceTwice(t *testing.T) {
	t.Run("FenceDevices", func(t *testing.T) { traceTwice(t, fenceDevices) })
	t.Run("watchdogs", func(t *testing.T) { traceTwice(t, watchdogs) })
}

func traceTwice(t *testing.T, equipment equipment) {
	run := runner(t, equipment)
	var previous outcome
	for seed := range max(*schedules/20, 2) {
		first, second := run(seed, true), run(seed, true)
		if diff := cmp.Diff(strings.Join(first.trace, "\n"), strings.Join(second.trace, "\n")); diff != "" {
			t.Fatalf("seed %d gave two traces:\n%s", seed, diff)
		}
		if first.counts != run(seed, false).counts {
			t.Fatalf("seed %d goes another way when it is traced", seed)
		}
		if cmp.Equal(first.trace, previous.trace) {
			t.Fatalf("seed %d gave the trace of the seed before", seed)
		}
		previous = first
	}
}
