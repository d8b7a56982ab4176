//go:build linux

package ceph

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
)

const monitorPort = 3300

// Monitor is the address of one, as Ceph's configuration takes it.
type Monitor string

// Monitor returns the one that runs on a node.
func (c *Cluster) Monitor(node string) Monitor { return c.monitors[node] }

func (c *Cluster) monitorList() string {
	var list []string
	for _, monitor := range slices.Sorted(maps.Values(c.monitors)) {
		list = append(list, string(monitor))
	}
	return strings.Join(list, ",")
}

func (c *Cluster) placeMonitors(nodes []string) error {
	for _, node := range nodes {
		address, err := c.nodes.PodAddress(node)
		if err != nil {
			return err
		}
		c.monitors[node] = Monitor("v2:" + netip.AddrPortFrom(address, monitorPort).String())
	}
	return nil
}

// createMonitors names each after its node.
func (c *Cluster) createMonitors(ctx context.Context, fsid string) error {
	monitorMap := filepath.Join(c.dir, "monmap")
	args := []string{"--create", "--fsid", fsid, monitorMap}
	for node, monitor := range c.monitors {
		args = append(args, "--addv", node, "["+string(monitor)+"]")
	}
	if _, err := c.run(ctx, "monmaptool", args...); err != nil {
		return err
	}
	for node := range c.monitors {
		if _, err := c.run(ctx, "ceph-mon", "--id", node, "--mkfs", "--monmap", monitorMap); err != nil {
			return err
		}
		if err := c.StartMonitor(node); err != nil {
			return err
		}
	}
	return nil
}

// StartMonitor must be called after each boot of the node, since its monitor loses power with it.
func (c *Cluster) StartMonitor(node string) error {
	cmd, err := c.nodes.PodCommand(context.Background(), node, "ceph-mon", "--id", node, "-d")
	if err != nil {
		return err
	}
	return c.startDaemon("mon-"+node, c.configured(cmd))
}

// AllInQuorum holds while every monitor is, so that the quorum survives the loss of any one.
func (c *Cluster) AllInQuorum(ctx context.Context) error {
	out, err := c.run(ctx, "ceph", "quorum_status", "--format", "json")
	if err != nil {
		return err
	}
	var status struct {
		Members []string `json:"quorum_names"`
	}
	if err := json.Unmarshal(out, &status); err != nil {
		return err
	}
	if len(status.Members) < len(c.monitors) {
		return fmt.Errorf("the quorum has only %v", status.Members)
	}
	return nil
}
