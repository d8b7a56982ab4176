package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Machine is what a kubelet registers. Only the name is required.
type Machine struct {
	Name   string
	Labels map[string]string
	Taints []corev1.Taint
	// Resources are added to an ample capacity of CPU, memory and pods.
	Resources corev1.ResourceList
	// Drivers are listed in the CSINode.
	Drivers     []storagev1.CSINodeDriver
	ClockOffset time.Duration
}

func (m Machine) hasDriver(name string) bool {
	return slices.ContainsFunc(m.Drivers, func(driver storagev1.CSINodeDriver) bool { return driver.Name == name })
}
