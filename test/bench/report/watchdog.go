package main

import (
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/test/bench/result"
)

var watchdogSteps = slices.Concat([]step{
	{"pause", func(r result.Run) (time.Time, time.Time) {
		return r.Volumes[result.Unmoor].LastWrite, r.Volumes[result.Unmoor].FirstWrite
	}},
	{"last write to proof", func(r result.Run) (time.Time, time.Time) {
		return r.Volumes[result.Unmoor].LastWrite, r.Steps.ProvedAt
	}},
}, steps[:1], stepsOnceDue[:4])

func (m *markdown) watchdogs(all results) {
	m.steps(all, []result.Scenario{result.WatchdogAuto, result.Watchdog, result.WatchdogShort}, watchdogSteps)
	m.watchdogCuts(all[result.WatchdogCuts])
	if runs := slices.Concat(all[result.WatchdogNearMiss], all[result.WatchdogAPIOutage]); len(runs) > 0 {
		m.header("with every node armed", "runs", "resets", "failed")
		for _, group := range groups(runs, func(run result.Run) string { return run.Fault }) {
			m.row(group[0].Fault, len(group), resets(group), count(group, failed))
		}
	}
}

func (m *markdown) watchdogCuts(runs []result.Run) {
	if len(runs) == 0 {
		return
	}
	m.header("cut", "runs", "revoked", "resets", "proved", "moved", "overlaps", "failed")
	for _, group := range groups(runs, func(run result.Run) string { return run.Healing }) {
		m.row(group[0].Healing, len(group),
			count(group, func(run result.Run) bool { return !run.Steps.RevokedAt.IsZero() }), resets(group),
			count(group, func(run result.Run) bool { return !run.Steps.ProvedAt.IsZero() }),
			count(group, func(run result.Run) bool { return run.Volumes[result.Unmoor].Moved() }),
			count(group, overlapped), count(group, failed))
	}
	proved := slices.DeleteFunc(slices.Clone(runs), func(run result.Run) bool { return len(run.Resets) == 0 || run.Steps.ProvedAt.IsZero() })
	// With two nodes this takes the later reset, which can only make the margin look smaller.
	resetToProof := func(r result.Run) (time.Time, time.Time) { return r.Resets[len(r.Resets)-1].Time, r.Steps.ProvedAt }
	if margins := measure(proved, resetToProof); len(margins) > 0 {
		m.line("\nThe shortest time from a reset to its proof is %.2f s.", margins[0])
	}
}

func resets(runs []result.Run) (n int) {
	for _, run := range runs {
		n += len(run.Resets)
	}
	return n
}
