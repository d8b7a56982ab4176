package report

import (
	"fmt"
	"slices"

	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// unproved is shown in place of ProofAccepted, whose name could be misread as saying that there was a proof.
const unproved = "nothing proved"

func proofsText(proofs []v1alpha1.Proof) string {
	proofs = slices.Clone(proofs)
	if i := slices.Index(proofs, v1alpha1.ProofAccepted); i >= 0 {
		proofs[i] = unproved
	}
	return joined(proofs)
}

func wouldMove(proofs []v1alpha1.Proof) string {
	proper := slices.DeleteFunc(slices.Clone(proofs), func(p v1alpha1.Proof) bool { return p == v1alpha1.ProofAccepted })
	text := "The pod would be moved."
	if len(proper) > 0 {
		text = fmt.Sprintf("The pod would be moved, on the proof %s.", joined(proper))
	}
	if len(proper) < len(proofs) {
		text += " Nothing would be proved for a volume with the method none, so the old pod could still write to it."
	}
	return text
}
