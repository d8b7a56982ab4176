package types

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestAStoredVerdictComesBackWhole(t *testing.T) {
	plain := NewVerdict(reason.NoFencing, "Nothing shows it, so")
	first := Remedy{Text: "run:", Command: NewCommand("unmoor", "settings", "set", "a", "it's $HOME; x")}
	for _, want := range []Verdict{plain, plain.Suggest(first), plain.Suggest(first).Suggest(Remedy{Text: "wait."})} {
		var entry v1alpha1.PodRecord
		want.StoreIn(&entry)
		if diff := cmp.Diff(want, VerdictOf(entry)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAStoredCommandThatAShellWouldActOnIsNotOffered(t *testing.T) {
	for _, line := range []string{"unmoor status; id", "unmoor $(id)", "unmoor 'a", "unmoor status\nid", "id", "unmoor.sh"} {
		if got := VerdictOf(v1alpha1.PodRecord{Remedies: []v1alpha1.Remedy{{Command: line}}}).Remedy.Command; got != "" {
			t.Errorf("%q is offered", got)
		}
	}
}
