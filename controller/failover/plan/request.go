package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/unmoor-io/unmoor/controller/fencing"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file serves `unmoor fence`. Once the machine is off, its pods move as in any other outage.

// RequestPatience is how long a request may take to begin. After that, its author no longer expects it.
const RequestPatience = time.Minute

// serveRequest takes a pending request, which may be nil, one step further.
func (o *outage) serveRequest(request *v1alpha1.FenceRequest) {
	// The fences tell their attempts for this request from earlier ones by the time.
	if request == nil || !o.Clock.ServerReached(request.At.Time) {
		return
	}
	if progress := o.advanceRequest(request); progress.Stage.Over() {
		o.Status.RequestResult = &v1alpha1.FenceResult{
			RequestedAt: request.At, FinishedAt: o.Clock.MicroTime(), Message: progress.Message,
			Succeeded: progress.Stage == fencing.Succeeded, CalledOff: progress.Stage == fencing.CalledOff,
			RanOn: progress.Stage == fencing.RanOn,
		}
	}
}

func (o *outage) advanceRequest(request *v1alpha1.FenceRequest) fencing.Progress {
	i := slices.IndexFunc(o.prover.OffFences, func(f fencing.OffFence) bool { return f.Kind() == request.Fence })
	if i < 0 || o.Node == nil || o.Health.Replaced {
		return fencing.Ended(fencing.CalledOff, "The Node is gone, or has no such fence.")
	}
	fence := o.prover.OffFences[i]
	progress := fence.Progress(request)
	if progress.Stage > fencing.Stopping {
		return progress
	}
	begun := progress.Stage == fencing.Stopping
	switch refusal, obstacle := o.refusal(request, begun), fence.Obstacle(request); {
	case refusal != "":
		return fencing.Ended(fencing.CalledOff, "%s", refusal)
	case !begun && o.Clock.ServerElapsed(&request.At, RequestPatience):
		return fencing.Ended(fencing.CalledOff, "%s", cmp.Or(obstacle, "No manager has taken the request up in time."))
	case obstacle == "":
		o.actions.Lift = append(o.actions.Lift, fence.Stop(request)...)
	}
	return progress
}

// refusal says why the request is called off, or is empty.
func (o *outage) refusal(request *v1alpha1.FenceRequest, begun bool) string {
	switch {
	case o.Node.BootID != request.BootID:
		return "The node has rebooted meanwhile."
	case !begun && o.Health.Off:
		return "The machine is off already."
	default:
		// Check the conditions of a test only before it begins, since the node stops being Ready once it has.
		return RefuseRequest(&o.Snapshot, o.Config, request.Test && !begun)
	}
}

// RefuseRequest says why a request would be called off, or is empty. The Node must exist.
func RefuseRequest(s *cluster.Snapshot, cfg settings.Settings, test bool) string {
	switch brake := cmp.Or(cfg.InvalidVerdict(), cfg.PausedVerdict(), nodehealth.MaintenanceVerdict(s.Node)); {
	case brake.Blocks():
		return brake.Text()
	case cfg.DryRun:
		return fmt.Sprintf("No machine is stopped in a dry run. To end it: %s", cfg.SetCommand(settings.NameDryRun, "false"))
	case test:
		return unfitForTest(s)
	default:
		return ""
	}
}

func unfitForTest(s *cluster.Snapshot) string {
	drain := types.NewCommand("kubectl", "drain", s.NodeName, "--ignore-daemonsets")
	if !s.Node.IsReady() {
		return "The node is not Ready, so a test could not show that it comes back."
	}
	if !s.Node.CordonedByOthers() {
		return fmt.Sprintf("The node is not cordoned. Drain it first: %s", drain)
	}
	for _, pod := range s.Pods {
		if pod.Live() && !pod.Mirror && pod.ControllerKind() != cluster.KindDaemonSet {
			return fmt.Sprintf("Pod %s is still on the node. Drain it first: %s", pod.Key(), drain)
		}
	}
	// Another server that is drained may be under a test too, and still count as Ready.
	undrained := *s
	undrained.Seen.Suspects = slices.Clone(s.Seen.Suspects)
	for _, node := range s.OtherNodes {
		if node.CordonedByOthers() && s.Node.IsServer() {
			undrained.Seen.Suspects = append(undrained.Seen.Suspects, node.Name)
		}
	}
	if risk := fencing.ControlPlaneRisk(&undrained); risk != "" {
		return fmt.Sprintf("The control plane might not outlast the test: %s. One that is cordoned does not count.", risk)
	}
	return ""
}

// requestSummary is for a record that has a request.
func requestSummary(record *v1alpha1.NodeFailover) types.Verdict {
	request := record.Spec.Request
	what := "stop the machine"
	if request.Test {
		what = "test that it can stop the machine"
	}
	asked := fmt.Sprintf("%s has asked unmoor to %s by its %s.", cmp.Or(request.By, "Someone"), what, request.Fence)
	switch result := record.RequestResult(); {
	case result == nil:
		return types.NewVerdict(reason.FenceRequested, "%s", asked)
	case result.Succeeded:
		return types.NewVerdict(reason.FenceSucceeded, "%s %s", asked, result.Message)
	default:
		return types.NewVerdict(reason.FenceFailed, "%s %s", asked, result.Message)
	}
}
