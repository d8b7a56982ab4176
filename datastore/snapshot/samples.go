package snapshot

import (
	"fmt"
	"maps"
	"slices"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// shapeOf is the same for the volumes that decisions treat alike.
func shapeOf(volume cluster.Volume) string {
	shape := fmt.Sprint(volume.Driver, " ", volume.Profile, " ", volume.Class.Name, " ", volume.MultiNode)
	for _, label := range volume.Confined {
		shape += " " + label.Key
	}
	return shape
}

func shapeKey(pv *cluster.PersistentVolume) string {
	return keyIf(pv.Claim != "" && !pv.Volume.ReadOnly, shapeOf(pv.Volume))
}

// CachedVolumeSamples returns one of each sort of writable volume that is bound to a
// claim: one for every driver, profile, StorageClass, kind of access and kind of topology.
func (b *Builder) CachedVolumeSamples() (samples []cluster.Mount) {
	for _, shape := range slices.Sorted(slices.Values(b.Volumes.Keys(VolumesByShape))) {
		if alike := b.Volumes.By(VolumesByShape, shape); len(alike) > 0 {
			samples = append(samples, b.sample(alike[0].Volume))
		}
	}
	return samples
}

// CachedInlineSamples is CachedVolumeSamples for the volumes that are written into a pod's spec.
func (b *Builder) CachedInlineSamples() (samples []cluster.Mount) {
	found := map[string]cluster.Volume{}
	for _, pod := range b.CachedPodsWhere(func(pod *cluster.Pod) bool { return len(pod.Inline) > 0 }) {
		for _, mount := range pod.Inline {
			// Read-only is no proof for a volume that is attached.
			if pod.Live() && (!mount.SourceReadOnly || mount.Attachable()) {
				found[shapeOf(mount.Volume)] = mount.Volume
			}
		}
	}
	for _, shape := range slices.Sorted(maps.Keys(found)) {
		samples = append(samples, b.sample(found[shape]))
	}
	return samples
}

func (b *Builder) sample(volume cluster.Volume) cluster.Mount {
	return cluster.Mount{Volume: b.WithClass(volume), SkipsAttach: b.skipsAttach(volume.Driver)}
}

// OnVolumeSamplesChange calls fn when a sort of volume may have come into use or gone out of it, or its class has changed.
func (b *Builder) OnVolumeSamplesChange(fn func()) {
	var known []string
	b.Volumes.OnChange(func(cache.Change[cluster.PersistentVolume]) {
		if shapes := slices.Sorted(slices.Values(b.Volumes.Keys(VolumesByShape))); !slices.Equal(shapes, known) {
			known = shapes
			fn()
		}
	})
	b.OnClassChange(fn)
}
