package cluster

import "k8s.io/apimachinery/pkg/labels"

// Surroundings looks up what is too much to copy into every snapshot. It answers from memory, and its results must not be modified.
type Surroundings interface {
	// UsageOf sums up the pods on a node.
	UsageOf(node string) Usage
	// DriversOn holds the CSI drivers that are registered on a node, and how many volumes each can attach there. 0 is any number.
	DriversOn(node string) map[string]int32
	LabelsOfNamespace(name string) labels.Set
	// Siblings returns the pods of a pod's controller, itself among them.
	Siblings(pod *Pod) []*Pod
	// PodsOn returns the pods of another node.
	PodsOn(node string) []*Pod
}

// NoSurroundings knows of nothing.
type NoSurroundings struct{}

// UsageOf implements Surroundings.
func (NoSurroundings) UsageOf(string) Usage { return Usage{} }

// DriversOn implements Surroundings.
func (NoSurroundings) DriversOn(string) map[string]int32 { return nil }

// LabelsOfNamespace implements Surroundings.
func (NoSurroundings) LabelsOfNamespace(string) labels.Set { return nil }

// Siblings implements Surroundings.
func (NoSurroundings) Siblings(*Pod) []*Pod { return nil }

// PodsOn implements Surroundings.
func (NoSurroundings) PodsOn(string) []*Pod { return nil }
