package csiaddons

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/cluster"
)

// plugin is a CNI plugin that gives a node addresses of its own on the pod network.
type plugin struct {
	name string
	// mark is an annotation that it puts on every Node. Others name themselves in the reason of the condition NetworkUnavailable.
	mark string
	// addresses gives none if the Node does not show them all.
	addresses func(*corev1.Node) []netip.Addr
}

// plugins has those whose addresses are not just the gateway of spec.podCIDRs. Most of them ignore that
// field, so the gateway's address could be that of a pod on another node, such as one of Ceph's.
var plugins = []plugin{
	{name: "Calico", addresses: inAnnotations("projectcalico.org/", "IPv4Address", "IPv6Address", "IPv4IPIPTunnelAddr",
		"IPv4VXLANTunnelAddr", "IPv6VXLANTunnelAddr", "IPv4WireguardInterfaceAddr", "IPv6WireguardInterfaceAddr")},
	{name: "Cilium", addresses: inAnnotations("network.cilium.io/", "ipv4-cilium-host", "ipv6-cilium-host")},
	{name: "Flannel", mark: flannelPrefix + "backend-type", addresses: flannelAddresses},
	{name: "Kube-OVN", addresses: inAnnotations("ovn.kubernetes.io/", "ip_address")},
	{name: "OVN-Kubernetes", mark: ovnSubnets, addresses: ovnAddresses},
	{name: "Weave", addresses: func(*corev1.Node) []netip.Addr { return nil }},
}

const (
	flannelPrefix = "flannel.alpha.coreos.com/"
	ovnSubnets    = "k8s.ovn.org/node-subnets"
	ovnRouters    = "k8s.ovn.org/node-gateway-router-lrp-ifaddrs"
)

// The offsets of a node's own addresses from the start of its pod CIDR.
const (
	flannelTunnel = 0
	gateway       = 1
	ovnManagement = 2
)

// SourcesOf finds the addresses that the node's connections can come from. listed holds those in its status.
func SourcesOf(node *corev1.Node, listed []netip.Addr) cluster.Sources {
	if text, declared := node.Annotations[types.FenceAddressesAnnotation]; declared {
		return declaredSources(text)
	}
	var onPodNetwork []netip.Addr
	for _, p := range plugins {
		found := p.addresses(node)
		unparsable := slices.Contains(found, netip.Addr{})
		missing := len(found) == 0 && p.runsOn(node)
		if unparsable || missing {
			return cluster.Sources{Unknown: fmt.Sprintf("The Node does not show the addresses that %s gave it", p.name)}
		}
		onPodNetwork = append(onPodNetwork, found...)
	}
	if len(onPodNetwork) == 0 {
		onPodNetwork = inRanges(node.Spec.PodCIDRs, gateway)
	}
	switch {
	case len(onPodNetwork) == 0 || slices.Contains(onPodNetwork, netip.Addr{}):
		return cluster.Sources{Unknown: "The Node does not show its addresses on the pod network"}
	case len(listed) == 0:
		return cluster.Sources{Unknown: "The Node's status lists no address"}
	default:
		return cluster.Sources{Addresses: distinct(slices.Concat(listed, onPodNetwork))}
	}
}

func declaredSources(text string) cluster.Sources {
	var addresses []netip.Addr
	// A range is refused: it could hold Ceph's own daemons, and CephFS fences each of its addresses in turn.
	for item := range strings.SplitSeq(text, ",") {
		address, err := netip.ParseAddr(strings.TrimSpace(item))
		if err != nil || address.Zone() != "" || address.IsUnspecified() {
			return cluster.Sources{Unknown: "The Node's annotation " + types.FenceAddressesAnnotation + " is not a list of IP addresses"}
		}
		addresses = append(addresses, address.Unmap())
	}
	return cluster.Sources{Addresses: distinct(addresses), Declared: true}
}

func distinct(addresses []netip.Addr) []netip.Addr {
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

func (p plugin) runsOn(node *corev1.Node) bool {
	return node.Annotations[p.mark] != "" || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && strings.HasPrefix(c.Reason, p.name)
	})
}

func inAnnotations(prefix string, names ...string) func(*corev1.Node) []netip.Addr {
	return func(node *corev1.Node) (addresses []netip.Addr) {
		for _, name := range names {
			addresses = append(addresses, parseAddresses(node.Annotations[prefix+name])...)
		}
		return addresses
	}
}

// parseAddresses takes a list with commas, and drops the lengths of prefixes. What it cannot read becomes the zero Addr.
func parseAddresses(list string) (addresses []netip.Addr) {
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		text, _, _ := strings.Cut(item, "/")
		address, _ := netip.ParseAddr(text)
		addresses = append(addresses, address)
	}
	return addresses
}

// inRanges returns the address at one place of each range.
func inRanges(ranges []string, place int) (addresses []netip.Addr) {
	for _, text := range ranges {
		prefix, _ := netip.ParsePrefix(text)
		address := prefix.Masked().Addr()
		for range place {
			address = address.Next()
		}
		addresses = append(addresses, address)
	}
	return addresses
}

// flannelAddresses are those of its tunnel, of its bridge, and of the interface that it routes over.
func flannelAddresses(node *corev1.Node) []netip.Addr {
	outer, ranges := inAnnotations(flannelPrefix, "public-ip", "public-ipv6")(node), node.Spec.PodCIDRs
	if len(outer) == 0 || len(ranges) == 0 {
		return nil
	}
	return slices.Concat(outer, inRanges(ranges, flannelTunnel), inRanges(ranges, gateway))
}

// ovnAddresses are those of its management port, and of the router that a connection to a Service passes.
func ovnAddresses(node *corev1.Node) []netip.Addr {
	var subnets struct{ Default []string }
	var routers struct{ Default struct{ IPv4, IPv6 string } }
	if json.Unmarshal([]byte(node.Annotations[ovnSubnets]), &subnets) != nil ||
		json.Unmarshal([]byte(node.Annotations[ovnRouters]), &routers) != nil {
		return nil
	}
	router := parseAddresses(routers.Default.IPv4 + "," + routers.Default.IPv6)
	if len(router) == 0 || len(subnets.Default) == 0 {
		return nil
	}
	return append(router, inRanges(subnets.Default, ovnManagement)...)
}
