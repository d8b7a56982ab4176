package datastore

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

var claimResource = cache.Resource[*corev1.PersistentVolumeClaim, cluster.Claim]{
	Name:    "persistentvolumeclaims",
	Example: &corev1.PersistentVolumeClaim{}, Same: cache.SameButForVersion[cluster.Claim],
	Trim:    trimClaim,
	Indexes: []cache.Index[cluster.Claim]{snapshot.ClaimsByVolume},
}

func trimClaim(claim *corev1.PersistentVolumeClaim) *cluster.Claim {
	c := &cluster.Claim{
		Meta: cache.MetaOf(claim), PersistentVolume: claim.Spec.VolumeName, Deleting: claim.DeletionTimestamp != nil,
		AllowDeletion: allowDeletionOf(claim.Annotations), Remount: remountRequestOf(claim),
	}
	for _, owner := range claim.OwnerReferences {
		if owner.Kind == "Pod" {
			c.OwnerPods = append(c.OwnerPods, owner.UID)
		}
	}
	return c
}

var driverResource = cache.Resource[*storagev1.CSIDriver, cluster.Driver]{
	Name:    "csidrivers",
	Example: &storagev1.CSIDriver{}, Same: cache.SameButForVersion[cluster.Driver],
	Trim: func(driver *storagev1.CSIDriver) *cluster.Driver {
		return &cluster.Driver{
			Meta:        cache.MetaOf(driver),
			Created:     driver.CreationTimestamp.Time,
			SkipsAttach: !ptr.Deref(driver.Spec.AttachRequired, true),
		}
	},
}

var volumeResource = cache.Resource[*corev1.PersistentVolume, cluster.PersistentVolume]{
	Name:    "persistentvolumes",
	Example: &corev1.PersistentVolume{}, Trim: TrimPersistentVolume, Same: cache.SameButForVersion[cluster.PersistentVolume],
	Indexes: []cache.Index[cluster.PersistentVolume]{snapshot.VolumesByStorage, snapshot.VolumesByShape},
}

// TrimPersistentVolume keeps what decisions read.
func TrimPersistentVolume(pv *corev1.PersistentVolume) *cluster.PersistentVolume {
	meta, volume := cache.MetaOf(pv), persistentVolumeSource(pv)
	volume.PersistentVolume, volume.Driver = meta.Name, cache.Intern(volume.Driver)
	volume.Affinity, volume.Class.Name = affinityOf(pv), cache.Intern(storagehelpers.GetPersistentVolumeClass(pv))
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		volume.Confined = confinement(affinity.Required.NodeSelectorTerms)
	}
	trimmed := &cluster.PersistentVolume{Meta: meta, Deleting: pv.DeletionTimestamp != nil, Volume: volume}
	if claim := pv.Spec.ClaimRef; claim != nil {
		trimmed.Claim = types.Key(claim.Namespace, claim.Name)
	}
	return trimmed
}

// confinement returns the labels that every one of the alternative terms demands.
func confinement(terms []corev1.NodeSelectorTerm) []cluster.Label {
	var common []cluster.Label
	for i, term := range terms {
		var demanded []cluster.Label
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if r.Operator != corev1.NodeSelectorOpIn || len(r.Values) != 1 {
				continue
			}
			if label := (cluster.Label{Key: cache.Intern(r.Key), Value: cache.Intern(r.Values[0])}); i == 0 || slices.Contains(common, label) {
				demanded = append(demanded, label)
			}
		}
		common = demanded
	}
	return common
}
