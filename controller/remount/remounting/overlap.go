package remounting

import (
	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
)

// overlap blocks if a replacement could write from another node while the old pod is still
// stopping.
func overlap(s cluster.RemountSnapshot, cfg settings.Settings) types.Verdict {
	if !selection.ReplacedAtOnce(s.Pod) {
		return types.Verdict{}
	}
	if mount, found := selection.FirstAllowingSecondWriter(s.Pod, cfg); found {
		return types.NewVerdict(reason.RemountWouldOverlap,
			"Nothing keeps volume %s to one node, so a replacement could write to it while this pod stops. "+
				"Replace the pod yourself, or give %s the method none if that is harmless.",
			mount, mount.Driver)
	}
	for _, v := range s.Volumes {
		// Without its attachment a volume is free for another node, and nothing shows that the driver revoked anything.
		lost := s.Node.Uses(v.Volume.Name) && v.Volume.Handle != "" && (v.Attachment == nil || v.Attachment.Deleting || !v.Attachment.Attached)
		if lost && method.For(cluster.Mount{Volume: v.Volume}, cfg.Fencing).Method != settings.None {
			return types.NewVerdict(reason.RemountWouldOverlap,
				"Until Kubernetes has attached volume %s there again, a replacement could write to it from another node while this pod stops.",
				v.Volume)
		}
	}
	return types.Verdict{}
}
