package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// hiddenAnnotations fails for each, since whoever wrote it counts on it.
func hiddenAnnotations(hidden []cluster.HiddenAnnotation) (findings []finding) {
	hidden = slices.SortedFunc(slices.Values(hidden), func(a, b cluster.HiddenAnnotation) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Owner, b.Owner))
	})
	for _, alike := range report.Grouped(hidden, func(h cluster.HiddenAnnotation) string { return fmt.Sprint(h.Resource, h.Vetoes) }) {
		resource, topic, what := alike[0].Resource, report.OptInUnreadableTopic, "an opt-in or a trigger"
		if alike[0].Vetoes {
			topic, what = report.VetoUnreadableTopic, "a veto"
		}
		owners := make([]string, len(alike))
		for i, h := range alike {
			owners[i] = h.Owner
		}
		findings = append(findings, found(report.Failed, topic, "The manager may not read %s, so it cannot see %s", resource, what).
			about(slices.Compact(owners)...).because(fmt.Sprintf("Add %s to the chart's value ownerKinds.", resource)))
	}
	return findings
}

func unreadOwners(mode report.Mode) []finding {
	if len(mode.UnreadOwners) == 0 {
		return nil
	}
	return []finding{found(report.Warning, report.UnreadTopic, "Not checked").because(mode.UnreadOwnersText())}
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
