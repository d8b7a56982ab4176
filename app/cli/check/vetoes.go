package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func unreadableVetoes(facts Facts) (findings []finding) {
	for _, resource := range slices.Sorted(maps.Keys(facts.UnreadableVetoes)) {
		f := found(report.Failed, report.VetoUnreadableTopic, "The manager may not read %s, so it cannot see a veto", resource)
		findings = append(findings, f.about(slices.Sorted(slices.Values(facts.UnreadableVetoes[resource]))...).
			because(fmt.Sprintf("Add %s to the chart's value ownerKinds.", resource)))
	}
	return findings
}

// strayKeys warns of each, since it may be a veto that protects nothing.
func strayKeys(strays []cluster.StrayKey) (findings []finding) {
	strays = slices.SortedFunc(slices.Values(strays), func(a, b cluster.StrayKey) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Object, b.Object))
	})
	for _, alike := range report.Grouped(strays, func(s cluster.StrayKey) string { return s.Key + s.Problem }) {
		objects := make([]string, len(alike))
		for i, stray := range alike {
			if objects[i] = stray.Object; stray.Namespace != "" {
				objects[i] += " in " + stray.Namespace
			}
		}
		findings = append(findings, found(report.Warning, report.StrayKeyTopic, "%s %s", alike[0].Key, alike[0].Problem).about(objects...))
	}
	return findings
}
