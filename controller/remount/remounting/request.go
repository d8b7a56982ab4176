package remounting

import (
	"errors"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// rememberedTimes is how many requests a receipt keeps, so that rolling a manifest back repeats none.
const rememberedTimes = 8

// ClaimDecision is what to do about one claim's request. It is zero if there is nothing to do or say.
type ClaimDecision struct {
	types.Verdict
	// Receipt is to be stored on the claim, if it is not nil.
	Receipt *cluster.RemountReceipt
}

// Accept ties a new request to the pods that it covers now. A pause or a dry run makes it wait, and
// is reported on those pods.
func Accept(s cluster.ClaimSnapshot, cfg settings.Settings) ClaimDecision {
	r, err := requestOf(s.Claim)
	switch {
	case errors.Is(err, errNoRequest):
		return ClaimDecision{}
	case err != nil:
		return ClaimDecision{Verdict: types.NewVerdict(reason.RemountTimeUnreadable,
			"The annotation %s is %q: %v. For the present time: kubectl -n %s annotate --overwrite pvc %s %[1]s=$(date +%%s)",
			types.RemountRequestedAnnotation, s.Claim.Remount.Text, err, s.Claim.Namespace, s.Claim.Name)}
	case r.accepted() || len(cfg.Problems) > 0:
		return ClaimDecision{}
	case !cfg.Remount:
		return ClaimDecision{Verdict: types.NewVerdict(reason.RemountDisabled, "The claim asks for a remount, but remounting is off.").
			Suggest(types.Remedy{Text: "To turn it on:", Command: cfg.SetCommand(settings.NameRemount, "true")})}
	case cfg.Paused || cfg.DryRun:
		return ClaimDecision{}
	}

	earlier := r.Receipt.Times[:min(len(r.Receipt.Times), rememberedTimes-1)]
	receipt := &cluster.RemountReceipt{Times: append([]time.Time{r.at}, earlier...)}
	for _, pod := range s.Pods {
		if r.covers(pod) && slices.ContainsFunc(pod.Claims, func(use cluster.ClaimUse) bool { return use.Name == s.Claim.Name && use.Mounted }) {
			receipt.Pods = append(receipt.Pods, pod.UID)
		}
	}
	if len(receipt.Pods) == 0 {
		return ClaimDecision{types.NewVerdict(reason.NothingToRemount, "No running pod of the claim started before %s.", r), receipt}
	}
	accepted := types.NewVerdict(reason.RemountAccepted, "The request for %s covers %d of the claim's pods.", r, len(receipt.Pods))
	return ClaimDecision{accepted, receipt}
}

// request is a claim's request, with its time read.
type request struct {
	*cluster.RemountRequest
	at time.Time
}

var errNoRequest = errors.New("the claim asks for no remount")

func requestOf(claim *cluster.Claim) (request, error) {
	if claim == nil || claim.Remount == nil {
		return request{}, errNoRequest
	}
	at, err := parseTime(claim.Remount.Text)
	return request{claim.Remount, at}, err
}

func (r request) String() string { return r.at.Format(time.RFC3339Nano) }

func (r request) accepted() bool { return slices.ContainsFunc(r.Receipt.Times, r.at.Equal) }

func (r request) covers(pod *cluster.Pod) bool {
	switch {
	case pod.Run == nil:
		return false
	case r.accepted():
		return r.at.Equal(r.Receipt.Times[0]) && slices.Contains(r.Receipt.Pods, pod.UID)
	default:
		// A pod that started after the request was written is not covered. Otherwise a time in the future would
		// remount each replacement, if something kept removing the receipt.
		return pod.Run.Started.Before(r.at) && (r.Written.IsZero() || !pod.Run.Started.After(r.Written))
	}
}
