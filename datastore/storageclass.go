package datastore

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	csitranslation "k8s.io/csi-translation-lib"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/datastore/snapshot"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// maxMethodText is more than any method needs, and keeps other text out of the records.
const maxMethodText = 40

var classResource = cache.Resource[*storagev1.StorageClass, snapshot.Class]{
	Name:    "storageclasses",
	Example: &storagev1.StorageClass{}, Same: cache.SameButForVersion[snapshot.Class],
	Trim: func(class *storagev1.StorageClass) *snapshot.Class {
		return &snapshot.Class{Meta: cache.MetaOf(class), Fencing: fencingOf(class), Topology: topologyOf(class)}
	},
}

func fencingOf(class *storagev1.StorageClass) string {
	return Truncate(strings.TrimSpace(class.Annotations[types.FencingAnnotation]), maxMethodText)
}

func topologyOf(class *storagev1.StorageClass) *corev1.NodeSelector {
	if len(class.AllowedTopologies) == 0 {
		return nil
	}
	terms := make([]corev1.NodeSelectorTerm, len(class.AllowedTopologies))
	for i, allowed := range class.AllowedTopologies {
		for _, label := range allowed.MatchLabelExpressions {
			requirement := corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values}
			terms[i].MatchExpressions = append(terms[i].MatchExpressions, requirement)
		}
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}

// TrimDrillClass describes the volume that the class would make.
func TrimDrillClass(class *storagev1.StorageClass) *cluster.DrillClass {
	migrated, _ := csitranslation.New().GetCSINameFromInTreeName(class.Provisioner) // It is empty for all but the in-tree names.
	volume := cluster.Volume{
		Driver: cmp.Or(migrated, class.Provisioner),
		Class:  cluster.StorageClass{Name: class.Name, Fencing: fencingOf(class)},
	}
	return &cluster.DrillClass{Mount: cluster.Mount{Volume: withProfile(volume, class.Parameters)}}
}
