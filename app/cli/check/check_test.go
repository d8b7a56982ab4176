package check_test

import (
	"slices"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/check"
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/app/cli/report/reporttest"
	"github.com/unmoor-io/unmoor/app/cli/screen"
	"github.com/unmoor-io/unmoor/internal/golden"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func TestCheck(t *testing.T) {
	w := reporttest.NewWorld()
	w.Pod("db-0").Eviction.Never = true
	facts := check.Facts{UnknownKinds: []string{"statefulsett"}, Installation: cluster.Installation{
		ServerVersion: "v1.31.2", Managers: &cluster.Managers{Wanted: 2, Ready: 1, Denied: []string{"delete pods"}},
	}}
	result := check.Run(w.Cluster(), facts)
	reporttest.Matches(t, "check-problems", result, true)
	golden.Match(t, "check.json", reporttest.Data(t, screen.JSON, result))

	w = reporttest.NewWorld()
	w.Pod("ledger-0").Mounts[0].Affinity = nil
	w.Values[settings.NameDriverFencing], w.Values[settings.NameDryRun] = "*=detach,"+reporttest.Shared+"=none", "true"
	facts = check.Facts{Installation: cluster.Installation{
		ServerVersion: "v1.34.3", Admission: true, Managers: &cluster.Managers{Wanted: 2, Ready: 2},
	}}
	reporttest.Matches(t, "check-good", check.Run(w.Cluster(), facts), false)

	w.Values = nil
	before := w.Cluster()
	before.Installed = false
	reporttest.Matches(t, "check-not-installed", check.Run(before, facts), true)
}

func checkOf(w *reporttest.World, keep func(report.Finding) bool) report.Check {
	result := check.Run(w.Cluster(), check.Facts{})
	result.Findings = slices.DeleteFunc(result.Findings, func(f report.Finding) bool { return !keep(f) })
	return result
}
