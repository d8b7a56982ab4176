package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unmoor-io/unmoor/test/cluster/await"
)

// closedPort is the port that a kubelet reports until Listen. Every fleet on the machine gives out the same addresses, so
// if anything listened at the port that they share, it would answer for other clusters' nodes too.
const closedPort = 1

// Listen opens a kubelet's port for the node, and returns once its Node shows that. It answers until it is closed.
func (n *Node) Listen(ctx context.Context) (net.Listener, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(n.Address, 0)))
	if err != nil {
		return nil, err
	}
	port := int32(listener.Addr().(*net.TCPAddr).Port)
	n.port.Store(port)
	err = await.Eventually(ctx, joinTimeout, "node "+n.Name+" to report its port", func(ctx context.Context) error {
		node, err := n.fleet.client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err == nil && node.Status.DaemonEndpoints.KubeletEndpoint.Port != port {
			return fmt.Errorf("it is %d", node.Status.DaemonEndpoints.KubeletEndpoint.Port)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
