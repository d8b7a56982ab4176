package csiaddons

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/types"
)

func TestSourcesOf(t *testing.T) {
	type annotations = map[string]string
	const calico, declared, own = "projectcalico.org/", types.FenceAddressesAnnotation, "192.0.2.1"
	const subnets = `{"default":["10.128.2.0/23"],"blue":["10.1.0.0/24"]}`
	const routers = `{"default":{"ipv4":"100.64.0.4/16"},"blue":{"ipv4":"100.65.0.4/16"}}`
	ranges := []string{"10.244.1.0/24"}
	for name, c := range map[string]struct {
		annotations annotations
		podCIDRs    []string
		reason      string
		noAddress   bool
		// Either the addresses, or a word of why they are unknown.
		want, unknown string
	}{
		"a bridge":         {podCIDRs: ranges, want: "10.244.1.1 " + own},
		"two families":     {podCIDRs: []string{"10.244.1.128/25", "fd00:1::/64"}, want: "10.244.1.129 " + own + " fd00:1::1"},
		"a cloud's routes": {podCIDRs: ranges, reason: "RouteCreated", want: "10.244.1.1 " + own},
		"no pod range":     {unknown: "pod network"},
		"no status":        {podCIDRs: ranges, noAddress: true, unknown: "status"},
		"flannel": {
			annotations: annotations{flannelPrefix + "backend-type": "vxlan", flannelPrefix + "public-ip": "192.0.2.9"}, podCIDRs: ranges,
			want: "10.244.1.0 10.244.1.1 " + own + " 192.0.2.9",
		},
		"flannel with ranges of its own": {
			annotations: annotations{flannelPrefix + "backend-type": "vxlan", flannelPrefix + "public-ip": own}, unknown: "Flannel",
		},
		"Calico, which ignores the pod range": {
			annotations: annotations{calico + "IPv4Address": own + "/24", calico + "IPv4VXLANTunnelAddr": "10.244.7.64"},
			podCIDRs:    ranges, reason: "CalicoIsUp", want: "10.244.7.64 " + own,
		},
		"Calico on etcd": {podCIDRs: ranges, reason: "CalicoIsDown", unknown: "Calico"},
		"Calico garbled": {
			annotations: annotations{calico + "IPv4Address": own, calico + "IPv4IPIPTunnelAddr": "soon"}, unknown: "Calico",
		},
		"Cilium": {
			annotations: annotations{"network.cilium.io/ipv4-cilium-host": "10.0.1.77"}, podCIDRs: ranges, reason: "CiliumIsUp",
			want: "10.0.1.77 " + own,
		},
		"Cilium with no annotations": {podCIDRs: ranges, reason: "CiliumIsUp", unknown: "Cilium"},
		"Cilium after Calico": {
			annotations: annotations{calico + "IPv4Address": own + "/24"}, podCIDRs: ranges, reason: "CiliumIsUp", unknown: "Cilium",
		},
		"Kube-OVN": {
			annotations: annotations{"ovn.kubernetes.io/ip_address": "100.64.0.2,fd00::2"}, want: "100.64.0.2 " + own + " fd00::2",
		},
		"OVN-Kubernetes": {
			annotations: annotations{ovnSubnets: subnets, ovnRouters: routers}, want: "10.128.2.2 100.64.0.4 " + own,
		},
		"OVN-Kubernetes with no router": {annotations: annotations{ovnSubnets: subnets}, podCIDRs: ranges, unknown: "OVN-Kubernetes"},
		"Weave":                         {podCIDRs: ranges, reason: "WeaveIsUp", unknown: "Weave"},
		"declared": {
			annotations: annotations{declared: "192.0.2.7, 10.0.0.5"}, reason: "CiliumIsUp", want: "10.0.0.5 192.0.2.7",
		},
		"declared as a range": {annotations: annotations{declared: own + ",10.0.0.0/24"}, podCIDRs: ranges, unknown: declared},
		"declared as nothing": {annotations: annotations{declared: ""}, podCIDRs: ranges, unknown: declared},
		"declared as any":     {annotations: annotations{declared: "0.0.0.0"}, podCIDRs: ranges, unknown: declared},
	} {
		t.Run(name, func(t *testing.T) {
			node := &corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: c.podCIDRs}}
			node.Annotations = c.annotations
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeNetworkUnavailable, Reason: c.reason}}
			listed := []netip.Addr{netip.MustParseAddr(own)}
			if c.noAddress {
				listed = nil
			}
			got := SourcesOf(node, listed)
			if fmt.Sprint(got.Addresses) != "["+c.want+"]" || !strings.Contains(got.Unknown, c.unknown) {
				t.Errorf("got %+v, want [%s] or a word of %q", got, c.want, c.unknown)
			}
		})
	}
}
