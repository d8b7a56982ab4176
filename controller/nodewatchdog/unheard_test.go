package nodewatchdog

import (
	"slices"
	"testing"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

func TestVotersAreNotBlamedForTheirSilenceAfterARevocation(t *testing.T) {
	for name, c := range map[string]struct {
		revocation *v1alpha1.Revocation
		unheard    int
	}{
		"revoked":                  {&v1alpha1.Revocation{Lease: "lease"}, 0},
		"revoked, and withdrawn":   {&v1alpha1.Revocation{Lease: "lease", Withdrawn: true}, 0},
		"an earlier lease revoked": {&v1alpha1.Revocation{Lease: "earlier"}, 3},
	} {
		w := newWorld(t, 12)
		w.run("n00")
		w.expectArmed("n00")
		voters, own := w.votersOf("n00"), w.watchdogs["n00"]
		own.Spec.Revocation, own.Status.SilentVoters = c.revocation, voters[:3]
		w.reconcile()
		unheard, kept := w.spec("n00").UnheardVoters, slices.Equal(w.votersOf("n00"), voters)
		if len(unheard) != c.unheard || kept != (c.unheard == 0) {
			t.Errorf("%s: %q count as unheard, and the voters go from %q to %q", name, unheard, voters, w.votersOf("n00"))
		}
	}
}
