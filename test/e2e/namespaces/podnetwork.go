//go:build linux

package namespaces

import (
	"context"
	"fmt"
	"net/netip"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podScript has the node's CNI plugin connect a network namespace as it would a pod's, and runs a program in that.
const podScript = `set -e
export CNI_PATH=$1 CNI_ARGS=IP=$2 CNI_COMMAND=ADD CNI_CONTAINERID=fixed CNI_NETNS=/run/netns/fixed CNI_IFNAME=eth0
ip netns add fixed
ip -netns fixed link set lo up
echo "$3" | "$CNI_PATH/ptp"
shift 3
exec nsenter --net="$CNI_NETNS" -- "$@"
`

// fixedPodAddress is near the end of the range, which the node's pods do not get to.
func (l link) fixedPodAddress() netip.Addr { return netip.AddrFrom4([4]byte{10, 244, byte(l), 250}) }

// PodAddress is where a PodCommand on the node is reached, in every boot.
func (c *Cluster) PodAddress(name string) (address netip.Addr, err error) {
	err = c.on(name, func(n *node) error {
		address = n.link.fixedPodAddress()
		return nil
	})
	return address, err
}

// PodCommand is a Command that runs on the pod network, at PodAddress. A node takes one in each boot.
func (c *Cluster) PodCommand(ctx context.Context, name, program string, args ...string) (cmd *exec.Cmd, err error) {
	plugins, _ := findCNI()
	err = c.onRunning(name, func(n *node) error {
		config := fmt.Sprintf(cniPluginConfig, n.link.podRange())
		line := []string{"-c", podScript, "pod", plugins, n.link.fixedPodAddress().String(), config, program}
		cmd = n.command(ctx, "/bin/sh", append(line, args...)...)
		return nil
	})
	return cmd, err
}

// publishPodRange does what the controller manager would, which could not be told which range a node has.
func (n *node) publishPodRange(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"spec": {"podCIDR": %[1]q, "podCIDRs": [%[1]q]}}`, n.link.podRange())
	_, err := n.cluster.plane.Client.CoreV1().Nodes().Patch(ctx, n.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
