package datastore

import (
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

func allowDeletionOf(annotations map[string]string) cluster.AllowDeletion {
	allow := cluster.AllowDeletionUnset
	for _, key := range types.AllowDeletionAnnotations {
		text, present := annotations[key]
		if !present {
			continue
		}
		said := cluster.AllowDeletionFalse
		allowed, ok := types.ParseBool(text)
		if allowed {
			said = cluster.AllowDeletionTrue
		}
		contradicts := allow != cluster.AllowDeletionUnset && allow != said
		if !ok || contradicts {
			return cluster.AllowDeletionUnclear
		}
		allow = said
	}
	return allow
}

func triggerOf(annotations map[string]string) cluster.TriggerChoice {
	if text, present := annotations[types.TriggerAnnotation]; present {
		return cluster.ParseTrigger(text)
	}
	return cluster.TriggerUnset
}
