package fencing

import (
	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/controller/nodehealth"
	"github.com/unmoor-io/unmoor/controller/selection"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/reason"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// awaitingOff is the verdict for a volume with the method node-off, until the machine is known to be off.
func awaitingOff(o *Outage, volume *v1alpha1.VolumeRecord, choice method.Choice) types.Verdict {
	switch {
	case choice.Source == method.Default:
		return types.NewVerdict(reason.NoFencing, "Nothing shows that the node has stopped writing to volume %s: %s has no entry in %s for it.",
			volume.Label(), volume.Driver, settings.NameDriverFencing).
			Suggest(o.Config.AddFencingRemedy(volume.Driver)).
			Suggest(nodehealth.ConfirmOff(o.NodeName))
	case choice.Override == method.InvalidAnnotation:
		return o.Unproven(reason.NoFencing, "Volume %s has no method, because the annotation %s of StorageClass %s says %q. Correct it, or",
			volume.Label(), types.FencingAnnotation, volume.StorageClass, volume.StorageClassFencing)
	case choice.Override == method.UnreadAnnotation:
		return o.Unproven(reason.WatchBroken,
			"The manager cannot watch storageclasses, so the method of volume %s is unknown. Repair that, or", volume.Label())
	}
	var why string
	if volume.SharedFileSystem {
		why = " is a shared file system, which no detach cuts off. It"
	} else if choice.Override == method.NoAttachment {
		why = " has no attachment to detach. It"
	}
	return o.Unproven(reason.NodeNotKnownOff,
		"Volume %s (%s)%s moves only once the node is known to be off. %s, or", volume.Label(), volume.Driver, why, FenceAdvice(o.Node))
}

// DriversWithoutEntry lists the drivers of those writable volumes to which nothing gives a method.
func DriversWithoutEntry(mounts []cluster.Mount, cfg settings.Settings) (drivers []string) {
	for _, mount := range mounts {
		if method.For(mount, cfg.Fencing).Source == method.Default && !selection.Pinned(mount.Volume) {
			drivers = types.AppendNew(drivers, mount.Driver)
		}
	}
	return drivers
}

// WaitsForOff reports whether the pod is known to be selected, and to have a volume that could move only once its machine was off.
func WaitsForOff(pod cluster.Workload, cfg settings.Settings) bool {
	return isSelected(pod, cfg) == yes && hasNodeOffVolume(pod, cfg) == yes
}

// MayWaitForOff is WaitsForOff, but also true if the answer depends on something that cannot be read.
func MayWaitForOff(pod cluster.Workload, cfg settings.Settings) bool {
	return isSelected(pod, cfg) != no && hasNodeOffVolume(pod, cfg) != no
}

type answer int

const (
	no answer = iota
	unknown
	yes
)

func isSelected(pod cluster.Workload, cfg settings.Settings) answer {
	switch v := selection.Select(pod, cfg); {
	case !pod.Live():
		return no
	case !v.Blocks():
		return yes
	case v.Reason.Unreadable() || selection.OptInMayBeHidden(pod, cfg):
		return unknown
	default:
		return no
	}
}

func hasNodeOffVolume(pod cluster.Workload, cfg settings.Settings) (found answer) {
	if pod.Unresolved != "" {
		// Such a pod is held whatever becomes of its machine.
		return unknown
	}
	if pod.BrokenWatch != "" {
		found = unknown
	}
	for _, mount := range pod.Mounts {
		switch choice := method.For(mount, cfg.Fencing); {
		case mount.ReadOnly || selection.Pinned(mount.Volume):
		case choice.Override == method.UnreadAnnotation:
			found = unknown
		case choice.Method == settings.NodeOff:
			return yes
		}
	}
	return found
}
