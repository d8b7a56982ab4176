//go:build linux

package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
)

// A container shows the machine's boot ID. From its next start on, the node shows
// one of its own, which lasts as long as /run does.
const (
	bootIDPath = "/etc/systemd/system/kubelet.service.d/boot-id.conf"
	bootIDUnit = `[Service]
ExecStartPre=/bin/sh -ec '[ ! -e /run/boot-id ] || exit 0; cat /proc/sys/kernel/random/uuid >/run/boot-id; ` +
		`mount --bind /run/boot-id /proc/sys/kernel/random/boot_id'
`
)

// Dropping packets inside the node needs no root outside it, and unlike docker
// network disconnect it leaves the node's device, address and routes as they are.
const (
	cutRules = `table inet cut {
	chain in { type filter hook prerouting priority -400; iifname eth0 drop; }
	chain out { type filter hook postrouting priority 400; oifname eth0 drop; }
}`
	mendRules = "add table inet cut; delete table inet cut"
)

type power int

const (
	running power = iota
	frozen
	off
)

func (p power) String() string { return [...]string{"running", "frozen", "off"}[p] }

type worker struct {
	nodes.Node
	address string

	mu          sync.Mutex
	power       power
	partitioned bool
}

func newWorker(node nodes.Node) (*worker, error) {
	address, _, err := node.IP()
	if err != nil {
		return nil, err
	}
	return &worker{Node: node, address: address}, nodeutils.WriteFile(node, bootIDPath, bootIDUnit)
}

// PowerOff kills everything on the node at once. Its disk stays.
func (c *Cluster) PowerOff(ctx context.Context, name string) error {
	return c.on(name, func(w *worker) error {
		// The cable goes first: a machine with no power closes no connection.
		if w.power == running {
			if err := w.filter(ctx, true); err != nil {
				return err
			}
		}
		return w.change(ctx, "kill", off, running, frozen)
	})
}

// PowerOn boots the node with a new boot ID. A partition lasts through that.
func (c *Cluster) PowerOn(ctx context.Context, name string) error {
	return c.on(name, func(w *worker) error {
		if err := w.change(ctx, "start", running, off); err != nil {
			return err
		}
		if err := w.filter(ctx, w.partitioned); err != nil {
			return err
		}
		address, _, err := w.IP()
		if err == nil && address != w.address {
			return fmt.Errorf("it had the address %s, and Docker gave it %s: power nodes on in the order of their addresses", w.address, address)
		}
		return err
	})
}

// Partition silently drops all traffic between the node and the rest of the cluster.
func (c *Cluster) Partition(ctx context.Context, name string) error {
	return c.on(name, func(w *worker) error { return w.setPartitioned(ctx, true) })
}

// Heal ends a partition.
func (c *Cluster) Heal(ctx context.Context, name string) error {
	return c.on(name, func(w *worker) error { return w.setPartitioned(ctx, false) })
}

// Freeze stops every process on the node. It cuts the network first, or the kernel
// would go on accepting connections.
func (c *Cluster) Freeze(ctx context.Context, name string) error {
	return c.on(name, func(w *worker) error {
		if w.power == running {
			if err := w.filter(ctx, true); err != nil {
				return err
			}
		}
		return w.change(ctx, "pause", frozen, running)
	})
}

// Thaw lets a frozen node carry on.
func (c *Cluster) Thaw(ctx context.Context, name string) error {
	return c.on(name, func(w *worker) error {
		if err := w.change(ctx, "unpause", running, frozen); err != nil {
			return err
		}
		return w.filter(ctx, w.partitioned)
	})
}

func (w *worker) setPartitioned(ctx context.Context, partitioned bool) error {
	w.partitioned = partitioned
	if w.power != running {
		return nil
	}
	return w.filter(ctx, partitioned)
}

// change runs a Docker command that takes the node from one of some states to another.
func (w *worker) change(ctx context.Context, command string, to power, from ...power) error {
	if !slices.Contains(from, w.power) {
		return errors.New("it is " + w.power.String())
	}
	if err := docker(ctx, command, w.String()); err != nil {
		return err
	}
	w.power = to
	return nil
}

func (w *worker) filter(ctx context.Context, cut bool) error {
	rules := mendRules
	if cut {
		rules = cutRules
	}
	return docker(ctx, "exec", w.String(), "nft", rules)
}

// on calls do with the worker locked.
func (c *Cluster) on(name string, do func(*worker) error) error {
	i := slices.IndexFunc(c.workers, func(w *worker) bool { return w.String() == name })
	if i < 0 {
		return fmt.Errorf("there is no worker %q, only %v", name, c.Workers())
	}
	w := c.workers[i]
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := do(w); err != nil {
		return fmt.Errorf("node %s: %w", name, err)
	}
	return nil
}
