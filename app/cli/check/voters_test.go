package check_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/unmoor-io/unmoor/app/cli/report"
)

func TestCheckFailsIfOneDomainHasAMajorityOfTheVoters(t *testing.T) {
	for racks, want := range map[string]string{
		"aabbc": "",
		"aaabc": "failed: rack=a has a majority of the voters of 5 nodes",
		"aaaaa": "",
		"aaaa":  "note: The voters are chosen at random",
		"aaab":  "failed: rack=a has a majority of the voters of 4 nodes",
	} {
		w := withWatchdogs()
		for i, name := range slices.Sorted(maps.Keys(w.Nodes)) {
			if node := w.Nodes[name]; i < len(racks) {
				node.Node.Labels["rack"], node.Watchdog.Spec.TopologyKey = racks[i:i+1], "rack"
			} else {
				node.Watchdog = nil
			}
		}
		var got string
		for _, f := range checkOf(w, func(f report.Finding) bool { return f.Topic == report.VotersTopic }).Findings {
			got += string(f.Level) + ": " + f.Summary
		}
		if got != want {
			t.Errorf("the racks %s give %q, want %q", racks, got, want)
		}
	}
}
