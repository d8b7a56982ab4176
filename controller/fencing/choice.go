package fencing

import (
	"strings"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// This file stores in a volume's entry what is needed to choose its fencing method after its pods are gone.

// strictestMount picks among the PersistentVolumes that share the mount's storage.
func (o *Outage) strictestMount(mount cluster.Mount) cluster.Mount {
	for _, other := range o.MountsOf(mount.Name) {
		if method.For(mount, o.Config.Fencing).Method == settings.None || method.For(other, o.Config.Fencing).Method == settings.NodeOff {
			mount = other
		}
	}
	return mount
}

// TrackVolumes brings the entries' annotations up to date, and gives a profile to those that were stored without one.
func (o *Outage) TrackVolumes() {
	for i := range o.Status.Volumes {
		volume := &o.Status.Volumes[i]
		if class, exists := o.StorageClasses[volume.StorageClass]; exists && !class.Unknown {
			volume.StorageClassFencing = method.Annotation(class)
		}
		if volume.Profile == "" {
			_, handle, _ := strings.Cut(string(volume.Name), "^")
			volume.Profile = string(profile.Of(profile.Volume{Driver: volume.Driver, Handle: handle, MultiNode: volume.MultiNode}).Name)
		}
	}
}

// methodOfMount goes by the record while the class cannot be read, if stopping now would leave a pod without its volume.
func (o *Outage) methodOfMount(mount cluster.Mount, volume *v1alpha1.VolumeRecord) method.Choice {
	mount.SharedFileSystem = volume.SharedFileSystem
	if mount.Class.Unknown && volume.Touched {
		mount.Class = cluster.StorageClass{Fencing: volume.StorageClassFencing}
	}
	return method.For(mount, o.Config.Fencing)
}

func (o *Outage) methodOfEntry(volume *v1alpha1.VolumeRecord) method.Choice {
	return method.For(cluster.Mount{Volume: cluster.Volume{
		Driver: volume.Driver, Profile: profile.Name(volume.Profile), SharedFileSystem: volume.SharedFileSystem,
		Class: cluster.StorageClass{Fencing: volume.StorageClassFencing},
		// The choice asks only whether there is a handle, and a volume with an attachment has one.
		Handle: volume.Attachment,
	}}, o.Config.Fencing)
}
