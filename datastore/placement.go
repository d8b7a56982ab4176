package datastore

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/unmoor-io/unmoor/datastore/cache"
	"github.com/unmoor-io/unmoor/types/cluster"
)

var (
	sharedPlacements cache.Interner[cluster.Placement]
	sharedResources  cache.Interner[cluster.Resources]
	sharedAffinities cache.Interner[corev1.NodeSelector]
)

// placementOf returns nil for a pod that demands nothing.
func placementOf(pod *corev1.Pod) *cluster.Placement {
	p := cluster.Placement{NamesNode: setsField(pod.ManagedFields, "nodeName") != nil, NodeSelector: pod.Spec.NodeSelector}
	p.HostPorts, p.ClaimsDevices = hostPortsOf(pod), len(pod.Spec.ResourceClaims) > 0
	p.Preemptible, p.NeverPreempts = ptr.Deref(pod.Spec.Priority, 0) < 0, ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever
	for _, t := range pod.Spec.Tolerations {
		nodeDownKey := t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
		aboutEviction := t.Effect == corev1.TaintEffectNoExecute && nodeDownKey
		if !aboutEviction {
			p.Tolerations = append(p.Tolerations, t)
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			p.Spread = append(p.Spread, constraint)
		}
	}
	if affinity := pod.Spec.Affinity; affinity != nil {
		if affinity.NodeAffinity != nil {
			p.NodeAffinity = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		}
		if affinity.PodAffinity != nil {
			p.Affinity = affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		}
		if affinity.PodAntiAffinity != nil {
			p.AntiAffinity = affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		}
	}
	var likeness string
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if likeness = string(owner.UID); owner.Kind == "DaemonSet" {
			// These never move, and each has an affinity of its own that would fill the cache.
			p = cluster.Placement{AntiAffinity: p.AntiAffinity, HostPorts: p.HostPorts}
		}
	}
	if reflect.ValueOf(p).IsZero() {
		return nil
	}
	return sharedPlacements.Of(likeness, &p)
}

// setsField returns the entry of the client that last set a field of that name, or nil. The
// scheduler's binding of a pod has none.
func setsField(entries []metav1.ManagedFieldsEntry, name string) *metav1.ManagedFieldsEntry {
	field := managedField(name)
	for i, entry := range entries {
		if entry.Subresource == "" && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), field) {
			return &entries[i]
		}
	}
	return nil
}

func managedField(name string) []byte { return []byte(`"f:` + name + `"`) }

func hostPortsOf(pod *corev1.Pod) (ports []cluster.HostPort) {
	// Any other init container has given its ports back.
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
	})
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, sidecars} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.HostIP == "0.0.0.0" {
					port.HostIP = ""
				}
				if port.HostPort > 0 {
					ports = append(ports, cluster.HostPort{IP: port.HostIP, Protocol: port.Protocol, Port: port.HostPort})
				}
			}
		}
	}
	return ports
}

// resourcesOf returns a map that others share.
func resourcesOf(list corev1.ResourceList) cluster.Resources {
	resources := cluster.Resources{}
	// The sum does not depend on the map's order.
	var likeness int64
	for name, quantity := range list {
		if resources[name] = quantity.Value(); name == corev1.ResourceCPU {
			resources[name] = quantity.MilliValue()
		}
		likeness += resources[name]
	}
	return *sharedResources.Of(strconv.FormatInt(likeness, 36), &resources)
}

// affinityOf falls back on the zone label, by which the scheduler places older volumes.
func affinityOf(pv *corev1.PersistentVolume) *corev1.NodeSelector {
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		return sharedAffinities.Of(affinity.Required.String(), affinity.Required)
	}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone} {
		if zones, labelled := pv.Labels[key]; labelled {
			inZones := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: strings.Split(zones, "__")},
			}}
			return sharedAffinities.Of(zones, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{inZones}})
		}
	}
	return nil
}
