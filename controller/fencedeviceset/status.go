package fencedeviceset

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// The reasons of the condition Ready.
const (
	AllNodesMatched = "AllNodesMatched"
	NodesUnmatched  = "NodesUnmatched"
	NoNodeSelected  = "NoNodeSelected"
	InvalidSelector = "InvalidSelector"
)

// mostUnmatched bounds each of the status's lists.
const mostUnmatched = 100

func (e *enrolment) status() v1alpha1.FenceDeviceSetStatus {
	addresses, nodes := e.unmatchedAddresses(), e.unmatchedNodes
	why, message := AllNodesMatched, "Every selected node has a FenceDevice."
	switch {
	case len(nodes) > 0:
		why, message = NodesUnmatched, fmt.Sprintf("Selected nodes with no FenceDevice: %d. The first is %s.", len(nodes), nodes[0].Name)
	case !slices.ContainsFunc(e.nodes, e.selects):
		why, message = NoNodeSelected, "No node has the labels of nodeSelector."
	}
	if len(addresses) > 0 {
		first := addresses[0]
		message += fmt.Sprintf(" Addresses with no node: %d. The first is %s (%s). %s", len(addresses), first.Name, first.Reason, first.Message)
	}
	status := withReady(e.set, why, message)
	status.Devices = len(e.kept)
	status.UnmatchedAddresses, status.UnmatchedNodes = addresses[:min(len(addresses), mostUnmatched)], nodes[:min(len(nodes), mostUnmatched)]
	return status
}

func withReady(set *v1alpha1.FenceDeviceSet, why, message string) v1alpha1.FenceDeviceSetStatus {
	status := *set.Status.DeepCopy()
	ready := metav1.Condition{
		Type: v1alpha1.DeviceReady, Status: metav1.ConditionFalse, Reason: why, Message: message, ObservedGeneration: set.Generation,
	}
	if why == AllNodesMatched {
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

// unmatchedAddresses leaves out a BMC that has a device, whose own condition says how it is.
func (e *enrolment) unmatchedAddresses() []v1alpha1.Unmatched {
	all, devices := slices.Clone(e.invalid), e.devicesAtBMCs()
	var waiting []v1alpha1.Unmatched
	for _, address := range e.valid {
		switch found, scanned := e.findings[address]; {
		case devices[address] != nil:
		case !scanned:
			waiting = append(waiting, v1alpha1.Unmatched{
				Name: address.String(), Reason: v1alpha1.NotChecked,
				Message: "It has yet to answer, or waits for its turn. While other BMCs refuse the password, one is tried every 3 minutes.",
			})
		case found.err != nil:
			all = append(all, unmatched(address.String(), found.err))
		case !e.hasSelectedNode(found):
			all = append(all, v1alpha1.Unmatched{Name: address.String(), Reason: NoNode, Message: noNodeMessage(address, found)})
		}
	}
	return append(all, waiting...)
}

func noNodeMessage(address bmc.Address, found finding) string {
	switch reading := found.machines[address]; {
	case address.OnPlatform():
		return "None of the machines that the account can see there is a selected node."
	case reading.Identity().IsZero():
		return "The device gives no real UUID. Write a FenceDevice for it by hand, with verifyIdentity: false."
	default:
		return fmt.Sprintf("No selected node has the systemUUID %s.", reading.UUID)
	}
}

func (e *enrolment) hasSelectedNode(found finding) bool {
	for _, reading := range found.machines {
		if slices.ContainsFunc(e.nodesBy[reading.Identity()], e.selects) {
			return true
		}
	}
	return false
}

// devicesAtBMCs returns the FenceDevices that are not on a platform, whoever has made them, by their addresses.
func (v view) devicesAtBMCs() map[bmc.Address]*v1alpha1.FenceDevice {
	devices := map[bmc.Address]*v1alpha1.FenceDevice{}
	for _, device := range v.devices {
		if address, err := bmc.ParseAddress(device.Spec.Address); err == nil && !address.OnPlatform() {
			devices[address] = device
		}
	}
	return devices
}
