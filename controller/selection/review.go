package selection

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// Review says whether the pods of one node would be replaced if they were stopped now. A value serves one decision.
type Review struct {
	*cluster.Snapshot
	cfg    settings.Settings
	around cluster.Surroundings
	// leaving holds the controllers that this decision moves.
	leaving sets.Set[k8stypes.UID]
	// unhealthy names the nodes that are down or failing, this one among them.
	unhealthy func() sets.Set[string]
	allNodes  func() []*cluster.Node
	schedule
}

// NewReview takes the pods whose replacements are on their way already.
func NewReview(s *cluster.Snapshot, cfg settings.Settings, underWay []Group) *Review {
	r := &Review{
		Snapshot: s, cfg: cfg, around: cmp.Or[cluster.Surroundings](s.Around, cluster.NoSurroundings{}),
		leaving: sets.New[k8stypes.UID](), schedule: newSchedule(underWay),
	}
	r.unhealthy = sync.OnceValue(func() sets.Set[string] {
		names := sets.New(s.Seen.Suspects...).Insert(s.NodeName)
		for _, node := range s.OtherNodes {
			if !node.IsReady() {
				names.Insert(node.Name)
			}
		}
		return names
	})
	r.allNodes = sync.OnceValue(func() []*cluster.Node {
		if s.Node == nil {
			return s.OtherNodes
		}
		return append(slices.Clip(s.OtherNodes), s.Node)
	})
	return r
}

// questions are what is asked before a pod that may still be running is stopped. Each blocks unless the answer is yes.
var questions = []func(*Review, Member, Group) types.Verdict{
	(*Review).willAPIServerAllowRelease,
	(*Review).willOwnerReplace,
	(*Review).willReplacementBeAdmitted,
	(*Review).willDependenciesExist,
	(*Review).WillBeScheduled,
	(*Review).willReplacementGetVolumes,
	(*Review).willControllersRun,
}

// WillBeReplaced returns the first answer that is no. Failing that, it blocks while one is unknown.
func (r *Review) WillBeReplaced(m Member, g Group) (unknown types.Verdict) {
	for _, ask := range questions {
		v := ask(r, m, g)
		if v.Reason.Outcome() == reason.Held {
			return v
		}
		unknown = cmp.Or(unknown, v)
	}
	return unknown
}

// DataHold blocks the deletion of a pod that would take a claim with it. Neither an eviction nor a machine that is off ends that.
func DataHold(pod cluster.Workload) types.Verdict {
	const rescue = "Set the reclaim policy of its PersistentVolume to Retain if you need the data, and then delete the pod yourself."
	switch {
	case pod.DeletedClaim != "":
		return types.NewVerdict(reason.ClaimWouldBeDeleted, "Claim %s has been deleted, and lasts only as long as this pod. %s",
			pod.DeletedClaim, rescue)
	case pod.OwnedClaim != "":
		return types.NewVerdict(reason.ClaimWouldBeDeleted, "The pod owns claim %s, which Kubernetes would delete after it. "+
			"Remove the pod from the claim's ownerReferences, or delete the pod yourself.", pod.OwnedClaim)
	default:
		return types.Verdict{}
	}
}

func (*Review) willAPIServerAllowRelease(m Member, _ Group) types.Verdict {
	switch p := m.Preflight; {
	case p == nil:
		return types.Verdict{}
	case p.Pending:
		return types.NewVerdict(reason.WaitingForPreflight,
			"Waiting for the API server to say whether the pod could be deleted and replaced.").Until(types.PreflightAnswer)
	case p.Failure != "":
		return types.NewVerdict(reason.PreflightFailed, "It is unknown whether the pod could be deleted and replaced: %q.", p.Failure)
	case p.Refusal != "":
		return types.NewVerdict(reason.DeletionRefused, "The API server refuses a dry run of the pod's release: %q.", p.Refusal)
	default:
		return types.Verdict{}
	}
}

func (*Review) willDependenciesExist(m Member, _ Group) types.Verdict {
	var missing []string
	if m.DeletedVolume != "" {
		missing = append(missing, "PersistentVolume "+m.DeletedVolume)
	}
	if m.Preflight.Answered() {
		missing = append(missing, m.Preflight.Missing...)
	}
	if len(missing) == 0 {
		return types.Verdict{}
	}
	const mostNamed = 5
	return types.NewVerdict(reason.DependencyMissing, "A replacement needs what is missing or is being deleted: %s.",
		strings.Join(missing[:min(len(missing), mostNamed)], ", "))
}

// willReplacementGetVolumes looks for another controller's pod that waits for a volume which only one node can have.
// That includes a pod of a Deployment's other ReplicaSet, since nothing shows that its template works.
func (r *Review) willReplacementGetVolumes(m Member, g Group) types.Verdict {
	for _, pod := range r.Elsewhere {
		waiting := pod.Phase == corev1.PodPending && pod.Deletion == nil
		replacesMember := pod.Controller != nil && slices.ContainsFunc(g, func(other Member) bool {
			return other.Controller != nil && other.Controller.UID == pod.Controller.UID
		})
		if waiting && !replacesMember && sharesSingleNodeVolume(m, Member{Workload: pod}) {
			return types.NewVerdict(reason.VolumeShared,
				"Pod %s waits for a volume of this pod that only one node can have, and could take it before the replacement.", pod.Key())
		}
	}
	return types.Verdict{}
}

func (r *Review) readyElsewhere(pod *cluster.Pod) bool {
	return pod.Ready && pod.Live() && pod.Deletion == nil && !r.unhealthy().Has(pod.Node)
}
