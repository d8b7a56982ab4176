package main

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/test/bench/result"
	"github.com/unmoor-io/unmoor/test/e2e/provider"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func outage(pause time.Duration) result.Run {
	return result.Run{Scenario: result.Stock, Volumes: map[result.Method]result.Volume{
		result.Unmoor: {LastWrite: epoch, FirstWrite: epoch.Add(pause)},
	}}
}

func TestFiguresFlatterNothing(t *testing.T) {
	stuck := result.Run{Scenario: result.Stock, Number: 3, Error: "no hand-over", Volumes: map[result.Method]result.Volume{result.Unmoor: {}}}
	for name, test := range map[string]struct {
		runs []result.Run
		want []string
	}{
		"an even count":     {[]result.Run{outage(20 * time.Second), outage(10 * time.Second)}, []string{"| unmoor | 2 | 15.00 s | 20.00 s |"}},
		"just over a limit": {[]result.Run{outage(8001 * time.Millisecond)}, []string{"| unmoor | 1 | 8.01 s | 8.01 s |"}},
		"a pod that never moved": {
			[]result.Run{outage(10 * time.Second), outage(20 * time.Second), stuck},
			[]string{"| unmoor | 3 | 20.00 s | never |", "FAILED: stock 3: no hand-over"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, run := range test.runs {
				if err := result.Append(dir, run); err != nil {
					t.Fatal(err)
				}
			}
			runs, err := result.Read(dir, result.Stock)
			if err != nil {
				t.Fatal(err)
			}
			all := results{result.Stock: runs}
			for _, want := range test.want {
				if got := tables(all); !strings.Contains(got, want) {
					t.Errorf("no %q in:\n%s", want, got)
				}
			}
			var drawn struct {
				Dots []struct{} `xml:"circle"`
			}
			if err := xml.Unmarshal([]byte(chart(all)), &drawn); err != nil || len(drawn.Dots) != len(runs) {
				t.Errorf("the chart has %d dots for %d outages (%v)", len(drawn.Dots), len(runs), err)
			}
		})
	}
}

func TestPowerTables(t *testing.T) {
	fenced := outage(4 * time.Second)
	fenced.StruckAt, fenced.Commands = epoch.Add(-10*time.Second), []provider.PowerCommand{{}, {}, {On: true}}
	missed := result.Run{Fault: "a blip", Error: "a command", Commands: []provider.PowerCommand{{}}}
	got := tables(results{result.PowerFence: {fenced}, result.APIOutage: {missed}})
	for _, want := range []string{
		"| power-fence | 1 | 2 | 1 | 0 | 0 |",
		"| fault to first write | 14.00 s / 14.00 s |",
		"| pause | 4.00 s / 4.00 s |",
		"| a blip | 1 | 1 | 1 |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestHealedMidway(t *testing.T) {
	steps := result.Steps{StartedAt: epoch, AttachedAt: epoch.Add(time.Second)}
	for healed, want := range map[time.Duration]bool{-time.Second: false, time.Second / 2: true, 2 * time.Second: false} {
		if got := healedMidway(result.Run{Steps: steps, HealedAt: epoch.Add(healed)}); got != want {
			t.Errorf("healed %s after the intent: got %t", healed, got)
		}
	}
}
