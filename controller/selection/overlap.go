package selection

import (
	"slices"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// AtRiskOnEviction returns a volume to which Kubernetes itself could let a second pod write. These controllers
// replace a pod as soon as it is Terminating, and only an attachment to one node keeps the new one out.
func AtRiskOnEviction(pod cluster.Workload, cfg settings.Settings) (cluster.Mount, bool) {
	replacedAtOnce := slices.Contains([]string{cluster.KindReplicaSet, "ReplicationController", cluster.KindJob}, pod.ControllerKind())
	if !replacedAtOnce || pod.Eviction.Never {
		return cluster.Mount{}, false
	}
	return FirstAllowingSecondWriter(pod, cfg)
}

// FirstAllowingSecondWriter returns a volume that the pod writes to, and that a replacement could mount on another
// node at the same time.
func FirstAllowingSecondWriter(pod cluster.Workload, cfg settings.Settings) (cluster.Mount, bool) {
	for _, mount := range pod.Mounts {
		if AllowsSecondWriter(mount, cfg) {
			return mount, true
		}
	}
	return cluster.Mount{}, false
}

// AllowsSecondWriter reports whether a replacement could mount the volume on another node. It leaves out the
// volumes on which the administrator accepts two writers.
func AllowsSecondWriter(mount cluster.Mount, cfg settings.Settings) bool {
	inlineWithoutHandle := mount.PersistentVolume == "" && mount.Handle == ""
	open := mount.MultiNode || mount.SkipsAttach || mount.Driver == "nfs" || inlineWithoutHandle
	writable := !mount.ReadOnly && !mount.SourceReadOnly
	return open && method.For(mount, cfg.Fencing).Method != settings.None && writable && !mount.Ephemeral && !Pinned(mount.Volume)
}

// ReplacedAtOnce is false for a pod whose controller is known to wait until it is gone.
func ReplacedAtOnce(pod cluster.Workload) bool {
	return pod.Controller != nil && pod.Controller.Kind != cluster.KindStatefulSet && pod.Controller.Kind != cluster.KindDaemonSet
}
