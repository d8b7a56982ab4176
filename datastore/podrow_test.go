package datastore

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestARowLosesNoFieldOfAPod(t *testing.T) {
	for seed := range int64(200) {
		var pod cluster.Pod
		randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Fill(&pod)
		// The API server keeps whole seconds.
		pod.Created = pod.Created.Truncate(time.Second)
		if diff := cmp.Diff(pod, unpackPod(packPod(&pod))); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

func TestSiblingsShareTraitsOnlyWhileTheyAreAlike(t *testing.T) {
	sibling := func(name string, allow cluster.AllowDeletion) *podRow {
		return packPod(&cluster.Pod{Meta: cluster.Meta{Name: name}, Node: name, Controller: &v1alpha1.Owner{UID: "web"}, AllowDeletion: allow})
	}
	a, b, c := sibling("a", cluster.AllowDeletionUnset), sibling("b", cluster.AllowDeletionUnset), sibling("c", cluster.AllowDeletionFalse)
	if a.podTraits != b.podTraits {
		t.Error("two like pods have a copy each")
	}
	if unpackPod(b).AllowDeletion != cluster.AllowDeletionUnset || unpackPod(c).AllowDeletion != cluster.AllowDeletionFalse {
		t.Error("one pod has taken on another's allow-deletion")
	}
}
