package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unmoor-io/unmoor/types"
)

// StrayKey is an annotation or label that was meant for unmoor, and does not do what it was meant to.
type StrayKey struct {
	// Object is the resource and the name, as kubectl takes them.
	Object, Namespace string
	Key, Problem      string
}

const claims, nodes, classes = "persistentvolumeclaims", "nodes", "storageclasses"

var (
	podsAndAbove = []string{
		"pods", "namespaces", "statefulsets", "deployments", "replicasets", "daemonsets", "jobs", "cronjobs", "replicationcontrollers",
	}
	// annotated lists the resources that people annotate.
	annotated = slices.Concat(podsAndAbove, []string{claims, nodes, classes, "persistentvolumes", "csidrivers"})
	// homes gives the resources on which each annotation is read.
	homes = map[string][]string{
		types.AllowDeletionAnnotation: slices.Concat(podsAndAbove, []string{claims}), types.TriggerAnnotation: podsAndAbove,
		types.FencingAnnotation:          {classes},
		types.RemountRequestedAnnotation: {claims}, types.RemountAcceptedAnnotation: {claims},
		types.MaintenanceAnnotation: {nodes}, types.CordonedAnnotation: {nodes}, types.RemountingAnnotation: {nodes},
		types.FenceAddressesAnnotation: {nodes},
	}
)

// StrayKeys finds them on one object.
func StrayKeys(resource string, object Meta, annotations, labels map[string]string) (strays []StrayKey) {
	if !slices.Contains(annotated, resource) {
		return nil
	}
	add := func(key, problem string) {
		if problem != "" {
			strays = append(strays, StrayKey{resource + "/" + object.Name, object.Namespace, key, problem})
		}
	}
	for key, value := range annotations {
		add(key, annotationProblem(resource, key, value))
	}
	for key := range labels {
		if homes[key] != nil {
			add(key, "is a label, and is read only as an annotation")
		}
	}
	return strays
}

func annotationProblem(resource, key, value string) string {
	if !strings.HasPrefix(strings.ToLower(key), "unmo") {
		return ""
	}
	switch allowed, _ := types.ParseBool(value); {
	case homes[key] == nil:
		if meant, found := types.Nearest(key, slices.Sorted(maps.Keys(homes))); found {
			return fmt.Sprintf("is unknown; the nearest is %s", meant)
		}
		if strings.HasPrefix(key, "unmoor.io/") {
			return "is unknown"
		}
	case !slices.Contains(homes[key], resource):
		return "means nothing on " + resource
	case key == types.AllowDeletionAnnotation && resource == claims && allowed:
		return "selects nothing on a claim, where it can only protect"
	case key == types.TriggerAnnotation && ParseTrigger(value) == TriggerUnclear:
		return "names no trigger, so pod-terminating applies"
	}
	return ""
}
