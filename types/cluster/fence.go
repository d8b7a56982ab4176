package cluster

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"
)

// FenceClass is a trimmed csi-addons NetworkFenceClass: one storage system of a driver.
type FenceClass struct {
	Meta
	Driver string
}

// FenceClient holds the addresses from which a node reaches the storage of one FenceClass.
type FenceClient struct {
	Class string
	CIDRs []netip.Prefix
	// LastSources is what the Node showed when this program last saw it. It outlasts the Node.
	LastSources Sources
	// Neighbours holds the other nodes that have an address in CIDRs or in LastSources.
	Neighbours []*Node
	// UnlistedOn names another node whose driver reports an address that its Sources lack, if there is one.
	UnlistedOn string
}

// Sources holds the addresses that a node's own connections can come from, as far as its Node shows them.
type Sources struct {
	// Addresses is empty unless the Node shows them all, and Unknown then says why, in a sentence with no full stop.
	Addresses []netip.Addr
	Unknown   string
	// Declared is true if they are from FenceAddressesAnnotation.
	Declared bool
}

// CIDRs returns a range for each address alone.
func (s Sources) CIDRs() []netip.Prefix {
	cidrs := make([]netip.Prefix, len(s.Addresses))
	for i, address := range s.Addresses {
		cidrs[i] = netip.PrefixFrom(address, address.BitLen())
	}
	return cidrs
}

// Within reports whether one of the addresses is in the range.
func (s Sources) Within(cidr netip.Prefix) bool {
	return slices.ContainsFunc(s.Addresses, cidr.Contains)
}

// ShowAll reports whether each of the ranges has one of the addresses.
func (s Sources) ShowAll(cidrs []netip.Prefix) bool {
	return !slices.ContainsFunc(cidrs, func(cidr netip.Prefix) bool { return !s.Within(cidr) })
}

// NetworkFence is a trimmed csi-addons NetworkFence that unmoor made. It says which boot
// of which node it is for, so it can be lifted long after its record is gone.
type NetworkFence struct {
	Meta
	Node    string
	NodeUID k8stypes.UID
	BootID  string
	Class   string
	CIDRs   []netip.Prefix
	// Lifting is true once it has been asked to unfence.
	Lifting bool
	// Done is true if the last thing asked of it, and not something earlier, has succeeded.
	Done bool
	// Failure is csi-addons' message if it has failed.
	Failure  string
	Deleting bool
}

// CSIAddonsVersion is the API version of csi-addons' kinds.
var CSIAddonsVersion = schema.GroupVersion{Group: "csiaddons.openshift.io", Version: "v1alpha1"}

// OldestCSIAddons is the first release whose NetworkFence can name a class.
const OldestCSIAddons = "v0.13.0"

// Reference points an Event at the fence.
func (f *NetworkFence) Reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: CSIAddonsVersion.String(), Kind: "NetworkFence", Name: f.Name, UID: f.UID}
}
