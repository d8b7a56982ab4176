package fencing

import (
	"strings"

	"github.com/unmoor-io/unmoor/types/cluster"
)

// FenceAdvice says how the machine could come to be known off, on the platform that the node's providerID shows.
// It starts a sentence. The node may be nil.
func FenceAdvice(node *cluster.Node) string {
	var platform string
	if node != nil {
		platform, _, _ = strings.Cut(node.ProviderID, "://")
	}
	switch platform {
	case "aws":
		return "Create a FenceDeviceSet with the address aws://REGION"
	case "vsphere":
		return "Create a FenceDeviceSet with the address vsphere://VCENTER"
	case "proxmox":
		return "Create a FenceDeviceSet with the address proxmox://HOST"
	case "gce", "azure", "digitalocean", "hcloud", "openstack", "scaleway", "linode", "oci", "ibm", "vultr":
		return "unmoor cannot ask this cloud, so have your own automation set the out-of-service taint once an instance has stopped"
	default:
		return "Give the node a FenceDevice or a watchdog"
	}
}
