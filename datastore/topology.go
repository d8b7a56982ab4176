package datastore

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
)

// LiveTopology reads the nodes' labels and the volumes' affinities, which no cache keeps.
func (c *Client) LiveTopology(ctx context.Context) (types.Topology, error) {
	topology := types.Topology{Affinity: map[string]*corev1.NodeSelector{}}
	if err := eachListed(ctx, c.kube.CoreV1().Nodes().List, func(node *corev1.Node) {
		n := TrimNode(node)
		topology.Sites = append(topology.Sites, types.Site{
			Name: n.Name, Labels: node.Labels, Usable: n.IsReady() && !node.Spec.Unschedulable && !n.HasTaint(types.FailedOverTaint),
		})
	}); err != nil {
		return topology, wrap(err, "listing", "the nodes")
	}
	slices.SortFunc(topology.Sites, func(a, b types.Site) int { return strings.Compare(a.Name, b.Name) })
	err := eachListed(ctx, c.kube.CoreV1().PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
		if affinity := affinityOf(pv); affinity != nil {
			topology.Affinity[pv.Name] = affinity
		}
	})
	return topology, wrap(err, "listing", "the PersistentVolumes")
}

// affinityOf falls back on the zone label, by which the scheduler places older volumes.
func affinityOf(pv *corev1.PersistentVolume) *corev1.NodeSelector {
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		return affinity.Required
	}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone} {
		if zones, labelled := pv.Labels[key]; labelled {
			return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: strings.Split(zones, "__")},
			}}}}
		}
	}
	return nil
}
