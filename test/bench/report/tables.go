package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/test/bench/result"
)

type markdown struct{ strings.Builder }

func (m *markdown) line(format string, args ...any) { fmt.Fprintf(m, format+"\n", args...) }

func (m *markdown) row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprintf(m, "| %v ", cell)
	}
	m.line("|")
}

func (m *markdown) header(cells ...any) {
	m.line("")
	m.row(cells...)
	m.line("%s|", strings.Repeat("|---", len(cells)))
}

func tables(all results) string {
	var m markdown
	m.provenance(all)
	m.pauses(all)
	m.steps(all, []result.Scenario{result.Stock, result.Tuned, result.Leader}, steps)
	m.power(all)
	m.watchdogs(all)
	m.clouds(all)
	m.nearMisses("near miss", slices.Concat(all[result.NearMiss], all[result.APIOutage]))
	m.nearMisses("near miss, tuned kubelets", all[result.NearMissTuned])
	m.overlaps(all[result.Overlap])
	m.partitions(all[result.Partitions])
	return m.String()
}

func (m *markdown) provenance(all results) {
	for _, scenario := range result.Scenarios {
		var commits []string
		var loads sample
		for _, run := range all[scenario] {
			commits, loads = append(commits, run.Commit), append(loads, run.Load)
			if run.Error != "" {
				m.line("- FAILED: %s %d: %s", scenario, run.Number, run.Error)
			}
		}
		if len(commits) > 0 {
			slices.Sort(commits)
			slices.Sort(loads)
			m.line("- %s: %d runs at %s; load average %.1f to %.1f",
				scenario, len(loads), strings.Join(slices.Compact(commits), ", "), loads[0], loads.worst())
		}
	}
}

func (m *markdown) pauses(all results) {
	var begun bool
	for _, series := range allSeries {
		if s := pauses(all[series.scenario], series.method); len(s) > 0 {
			if !begun {
				m.header("method", "outages", "median pause", "worst")
				begun = true
			}
			m.row(series.name, len(s), seconds(s.median()), seconds(s.worst()))
		}
	}
	ours, theirs := pauses(all[result.Stock], result.Unmoor), pauses(all[result.Stock], result.OutOfService)
	if len(ours) > 0 && len(theirs) > 0 {
		m.line("\nThe out-of-service taint's median is %.2f times unmoor's.", theirs.median()/ours.median())
	}
}

func (m *markdown) steps(all results, scenarios []result.Scenario, steps []step) {
	columns := []any{"median / worst"}
	var timed [][]result.Run
	for _, scenario := range scenarios {
		if runs := all[scenario]; len(runs) > 0 {
			columns, timed = append(columns, scenario), append(timed, runs)
		}
	}
	if len(timed) == 0 {
		return
	}
	m.header(columns...)
	for _, step := range steps {
		cells := []any{step.name}
		for _, runs := range timed {
			s := measure(runs, step.ends)
			cells = append(cells, seconds(s.median())+" / "+seconds(s.worst()))
		}
		m.row(cells...)
	}
}

func (m *markdown) nearMisses(title string, runs []result.Run) {
	if len(runs) == 0 {
		return
	}
	m.header(title, "runs", "failed", "power commands", "longest silence of the Lease, as watched")
	for _, group := range groups(runs, func(run result.Run) string { return run.Fault }) {
		var silence float64
		for _, run := range group {
			silence = max(silence, run.LongestSilence.Seconds())
		}
		off, on := commands(group)
		m.row(group[0].Fault, len(group), count(group, failed), off+on, seconds(silence))
	}
}

func (m *markdown) overlaps(runs []result.Run) {
	if len(runs) == 0 {
		return
	}
	name := func(run result.Run) string { return run.Fault + ", " + run.Healing }
	m.header("fault", "runs", "healed in the middle", "seen back in the middle", "old pod refused", "overlaps", "failed")
	for _, group := range groups(runs, name) {
		m.row(name(group[0]), len(group), count(group, healedMidway), count(group, returnedMidway),
			count(group, func(run result.Run) bool { return run.Volumes[result.Unmoor].Refused > 0 }),
			count(group, overlapped), count(group, failed))
	}
}

func (m *markdown) partitions(runs []result.Run) {
	var outlasted sample
	for _, run := range runs {
		for _, d := range run.TaintOutlasted {
			outlasted = append(outlasted, d.Seconds())
		}
	}
	if len(outlasted) == 0 {
		return
	}
	slices.Sort(outlasted)
	m.header("partitions", "failed runs", "median until untainted", "worst")
	m.row(len(outlasted), count(runs, failed), seconds(outlasted.median()), seconds(outlasted.worst()))
}

func failed(run result.Run) bool { return run.Error != "" }

func overlapped(run result.Run) bool { return run.Volumes[result.Unmoor].Overlaps > 0 }

// healedMidway reports a fault that ended after the intent was written, and before the volume was attached elsewhere.
func healedMidway(run result.Run) bool {
	return !run.Steps.StartedAt.IsZero() && run.HealedAt.After(run.Steps.StartedAt) &&
		(run.Steps.AttachedAt.IsZero() || run.HealedAt.Before(run.Steps.AttachedAt))
}

// returnedMidway is the same for the moment at which unmoor heard from the node again, which can be much later.
func returnedMidway(run result.Run) bool {
	run.HealedAt = run.Steps.ReturnedAt
	return healedMidway(run)
}

// groups are in the order of their keys.
func groups(runs []result.Run, key func(result.Run) string) (sorted [][]result.Run) {
	byKey := map[string][]result.Run{}
	for _, run := range runs {
		byKey[key(run)] = append(byKey[key(run)], run)
	}
	for _, k := range slices.Sorted(maps.Keys(byKey)) {
		sorted = append(sorted, byKey[k])
	}
	return sorted
}

func count[T any](all []T, match func(T) bool) (n int) {
	for _, one := range all {
		if match(one) {
			n++
		}
	}
	return n
}
