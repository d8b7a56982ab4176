package controlplane

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"

	"github.com/unmoor-io/unmoor/test/cluster/binaries"
)

// Files in the control plane's directory.
const (
	caFile             = "ca.crt"
	servingCertFile    = "serving.crt"
	servingKeyFile     = "serving.key"
	serviceAccountFile = "service-account.key"
	kubeconfigFile     = "admin.kubeconfig"
)

var serviceRange = netip.MustParsePrefix("10.96.0.0/16")

type ports struct {
	etcdClient, etcdPeer, apiServer uint16
}

func freePorts() (ports, error) {
	var p ports
	for _, port := range []*uint16{&p.etcdClient, &p.etcdPeer, &p.apiServer} {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback.AsSlice()})
		if err != nil {
			return ports{}, fmt.Errorf("finding a free port: %w", err)
		}
		defer listener.Close() // Held to the end, so that the ports differ.
		*port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	return p, nil
}

func (c *ControlPlane) file(name string) string { return filepath.Join(c.dir, name) }

// EtcdURL is where etcd listens for clients.
func (c *ControlPlane) EtcdURL() string {
	return "http://" + netip.AddrPortFrom(loopback, c.ports.etcdClient).String()
}

func (c *ControlPlane) flags(program binaries.Program) []string {
	etcdURL := c.EtcdURL()
	peerURL := "http://" + netip.AddrPortFrom(loopback, c.ports.etcdPeer).String()
	controller := []string{"--kubeconfig=" + c.file(kubeconfigFile), "--leader-elect=false", "--secure-port=0"}

	switch program {
	case binaries.Etcd:
		return []string{
			"--data-dir=" + c.file("etcd"),
			"--listen-client-urls=" + etcdURL,
			"--advertise-client-urls=" + etcdURL,
			"--listen-peer-urls=" + peerURL,
			"--initial-advertise-peer-urls=" + peerURL,
			"--initial-cluster=default=" + peerURL,
			// The data is thrown away, and a slow disk must not delay heartbeats.
			"--unsafe-no-fsync",
		}
	case binaries.APIServer:
		flags := []string{
			"--etcd-servers=" + etcdURL,
			"--bind-address=" + c.options.Address.String(),
			"--advertise-address=" + c.options.Address.String(),
			fmt.Sprintf("--secure-port=%d", c.ports.apiServer),
			"--tls-cert-file=" + c.file(servingCertFile),
			"--tls-private-key-file=" + c.file(servingKeyFile),
			"--client-ca-file=" + c.file(caFile),
			"--authorization-mode=Node,RBAC",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + c.file(serviceAccountFile),
			"--service-account-signing-key-file=" + c.file(serviceAccountFile),
			"--service-cluster-ip-range=" + serviceRange.String(),
			"--allow-privileged",
		}
		if c.options.Address.IsLoopback() {
			// A Service's endpoint may not be a loopback address.
			flags = append(flags, "--endpoint-reconciler-type=none")
		}
		return flags
	case binaries.ControllerManager:
		return append(controller,
			"--root-ca-file="+c.file(caFile),
			"--service-account-private-key-file="+c.file(serviceAccountFile),
			// It creates this directory, by default under /usr.
			"--flex-volume-plugin-dir="+c.file("flex-volume"),
		)
	default:
		return controller
	}
}
