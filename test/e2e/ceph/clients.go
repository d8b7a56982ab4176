//go:build linux

package ceph

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
)

// python is the one for which Debian installs Ceph's bindings.
const python = "/usr/bin/python3"

// addressScript makes the call of librados with which ceph-csi answers GetFenceClients.
const addressScript = `import rados, sys
with rados.Rados(conffile="", conf={"mon_host_override": sys.argv[1]}) as connection:
    print(connection.get_addrs())
`

// ClientAddress opens a connection from the node's own network, and returns the address that Ceph knows it by. That is
// the one which the first monitor to answer saw it come from. If first is empty, the monitors race.
func (c *Cluster) ClientAddress(ctx context.Context, node string, first Monitor) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd, err := c.nodes.Command(ctx, node, python, "-c", addressScript, string(first))
	if err != nil {
		return netip.Addr{}, err
	}
	out, err := output(c.configured(cmd))
	if err != nil {
		return netip.Addr{}, err
	}
	return parseClient(string(out))
}

// WriterAddress returns the address that Ceph knows an image's only client by.
func (c *Cluster) WriterAddress(ctx context.Context, image string) (netip.Addr, error) {
	out, err := c.run(ctx, "rbd", "status", "--format", "json", pool+"/"+image)
	if err != nil {
		return netip.Addr{}, err
	}
	var status struct {
		Watchers []struct {
			Address string `json:"address"`
		} `json:"watchers"`
	}
	if err := json.Unmarshal(out, &status); err != nil {
		return netip.Addr{}, err
	}
	if len(status.Watchers) != 1 {
		return netip.Addr{}, fmt.Errorf("image %s has the clients %v", image, status.Watchers)
	}
	return parseClient(status.Watchers[0].Address)
}

// parseClient reads an address as in 10.0.0.1:0/1234, which ends in a number that tells the clients there apart.
func parseClient(text string) (netip.Addr, error) {
	text, _, _ = strings.Cut(text, "/")
	at, err := netip.ParseAddrPort(text)
	return at.Addr(), err
}
