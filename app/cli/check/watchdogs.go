package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/controller/fencing/watchdog"
)

// checkWatchdogs names every node, together with those that are in the same state for the same cause.
func checkWatchdogs(all []report.Watchdog) (findings []finding) {
	condition := func(w report.Watchdog) report.Watchdog { w.Node, w.Test = "", report.WatchdogTest{}; return w }
	for _, alike := range report.Grouped(all, condition) {
		w, nodes, level := alike[0], nodesOf(alike), report.Note
		switch {
		case w.State == report.Armed && w.Cause == "":
			level = report.OK
		case w.State == report.Unable && w.Needed:
			level = report.Failed
		case w.State != report.NotNeeded:
			level = report.Warning
		}
		f := found(level, report.Topic("Watchdog"+w.State), "The watchdog is %s on %s", w.State.Text(), report.Count(len(nodes), "node"))
		findings = append(findings, f.about(nodes...).because(w.Cause))
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return strings.Compare(string(a.Topic), string(b.Topic)) })
	return findings
}

func nodesOf(watchdogs []report.Watchdog) (nodes []string) {
	for _, w := range watchdogs {
		nodes = append(nodes, w.Node)
	}
	return nodes
}

// checkWatchdogTests has a finding for each type of machine.
func checkWatchdogTests(all []report.Watchdog) (findings []finding) {
	for _, alike := range report.Grouped(all, func(w report.Watchdog) report.WatchdogTest { return w.Test }) {
		if test := alike[0].Test; test.State != "" {
			findings = append(findings, checkWatchdogTest(test, nodesOf(alike)))
		}
	}
	return findings
}

func checkWatchdogTest(t report.WatchdogTest, nodes []string) finding {
	is := func(level report.Level, state string) finding {
		return found(level, report.Topic("Watchdog"+t.State), "The watchdog %s on %s", state, report.Count(len(nodes), "node")).about(nodes...)
	}
	const mend = "Enable its reset in the machine's firmware. Then drain the node, and test it again:"
	advice := "Drain one of them and test it, which counts for all:"
	if len(nodes) == 1 {
		advice = "Drain the node, and test it:"
	} else if t.Hardware.Model == "" {
		advice = "These machines report no model, so drain and test each:"
	}
	switch {
	case t.RanOn:
		return is(report.Failed, "has failed").
			because(fmt.Sprintf("The machine was still running at %s, after its reset was due. %s", report.Timestamp(t.At), mend),
				report.FenceTestCommand(t.Node))
	case t.State == watchdog.Failed:
		return is(report.Failed, "has failed").
			because(fmt.Sprintf("The test of %s failed at %s. %s", t.Node, report.Timestamp(t.At), mend), report.FenceTestCommand(nodes[0]))
	case t.State == watchdog.Tested:
		return is(report.OK, "is tested").because(fmt.Sprintf("It reset %s in a test at %s.", t.Node, report.Timestamp(t.At)))
	case t.Waived:
		return is(report.Note, "is untested").
			because("agent.watchdog.allowUnreliable has it armed all the same. "+advice, report.FenceTestCommand(nodes[0]))
	default:
		return is(report.Warning, "is untested").
			because("It is not armed until it has been seen to reset such a machine. "+advice, report.FenceTestCommand(nodes[0]))
	}
}
