package live

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unmoor-io/unmoor/datastore/snapshot"
)

// selection is what one list returns: the objects of a kind that match all the fields that are set.
// Even one object is listed, so that the commands need no permission to get it.
type selection struct{ namespace, name, node string }

// nothing needs no list. No object has that name.
var nothing = selection{name: "/"}

// selections says, by the name of an index, which list has all the objects under one of its keys.
type selections map[string]func(key string) selection

func named(key string) selection {
	if namespace, name, namespaced := strings.Cut(key, "/"); namespaced {
		return selection{namespace: namespace, name: name}
	}
	return selection{name: key}
}

func onNode(node string) selection           { return selection{node: node} }
func inNamespace(namespace string) selection { return selection{namespace: namespace} }
func inNamespaceOf(key string) selection     { return named(key).wholeNamespace() }

var podSelections = selections{
	snapshot.PodsByNode.Name:             onNode,
	snapshot.HelpersByNode.Name:          onNode,
	snapshot.PodsByNamespace.Name:        inNamespace,
	snapshot.PodsByAvoidedNamespace.Name: inNamespace,
	snapshot.PodsByClaim.Name:            inNamespaceOf,
	snapshot.PodsByController.Name:       inNamespaceOf,
}

// claimSelections goes by the volume's word for its claim, which spares a list of every claim.
func (r *Reader) claimSelections() selections {
	return selections{snapshot.ClaimsByVolume.Name: func(volume string) selection {
		if pv := r.Volumes.Get(volume); pv != nil && pv.Claim != "" {
			return named(pv.Claim)
		}
		return nothing
	}}
}

func (s selection) options() metav1.ListOptions {
	if s == (selection{}) {
		return metav1.ListOptions{}
	}
	terms := fields.Set{"metadata.namespace": s.namespace, "metadata.name": s.name, "spec.nodeName": s.node}
	maps.DeleteFunc(terms, func(_, value string) bool { return value == "" })
	// Version 0 has the API server answer from its cache. With an older etcd, it would otherwise read every object for each list.
	return metav1.ListOptions{FieldSelector: terms.AsSelector().String(), ResourceVersion: "0"}
}

func (s selection) wholeNamespace() selection { return selection{namespace: s.namespace} }

func (s selection) within(all sets.Set[selection]) bool {
	return all.HasAny(s, s.wholeNamespace(), selection{})
}
