//go:build linux

package namespaces

import (
	"context"
	"errors"
	"os/exec"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PowerOff kills everything on the node at once. Its disk stays.
func (c *Cluster) PowerOff(_ context.Context, name string) error {
	return c.onRunning(name, (*node).powerOff)
}

// PowerOn boots the node with a new boot ID. A partition lasts through that.
func (c *Cluster) PowerOn(ctx context.Context, name string) error {
	return c.on(name, func(n *node) error { return n.powerOn(ctx) })
}

// Powered reports whether any of the node's processes may be running.
func (c *Cluster) Powered(name string) bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return n.name == name && n.powered.Load() })
}

// Partition silently drops all traffic between the node and the rest of the cluster.
func (c *Cluster) Partition(ctx context.Context, name string) error {
	return c.setPartitioned(ctx, name, true)
}

// Heal ends a partition.
func (c *Cluster) Heal(ctx context.Context, name string) error {
	return c.setPartitioned(ctx, name, false)
}

func (c *Cluster) setPartitioned(ctx context.Context, name string, partitioned bool) error {
	return c.on(name, func(n *node) error {
		n.partitioned = partitioned
		if n.init == nil {
			return nil
		}
		return n.plug(ctx)
	})
}

// PartitionFromAPIServer silently drops the traffic between the API server and the node or
// its pods, and no other. That lasts through a reboot.
func (c *Cluster) PartitionFromAPIServer(ctx context.Context, name string) error {
	return c.on(name, func(n *node) error { return n.dropAPITraffic(ctx) })
}

// HealFromAPIServer undoes PartitionFromAPIServer.
func (c *Cluster) HealFromAPIServer(ctx context.Context, name string) error {
	return c.on(name, func(n *node) error { return n.passAPITraffic(ctx) })
}

// Freeze stops every process on the node. It cuts the network too, or the kernel
// would go on answering for them.
func (c *Cluster) Freeze(ctx context.Context, name string) error { return c.setFrozen(ctx, name, true) }

// Thaw lets a frozen node carry on.
func (c *Cluster) Thaw(ctx context.Context, name string) error { return c.setFrozen(ctx, name, false) }

func (c *Cluster) setFrozen(ctx context.Context, name string, frozen bool) error {
	return c.onRunning(name, func(n *node) error {
		n.frozen = frozen
		return errors.Join(n.plug(ctx), n.cgroups.setFrozen(ctx, frozen))
	})
}

// StopKubelet kills the node's kubelet. Its pods and its network carry on.
func (c *Cluster) StopKubelet(name string) error {
	return c.onRunning(name, func(n *node) error {
		if n.kubelet == nil {
			return errors.New("its kubelet is already stopped")
		}
		err := n.kubelet.Err()
		n.kubelet.Kill()
		n.kubelet = nil
		return err
	})
}

// StartKubelet undoes StopKubelet.
func (c *Cluster) StartKubelet(name string) error { return c.onRunning(name, (*node).startKubelet) }

// Unregister stops the node's kubelet and deletes its Node, which leaves a machine that has not joined the cluster.
func (c *Cluster) Unregister(ctx context.Context, name string) error {
	return errors.Join(c.StopKubelet(name), c.plane.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
}

// Register undoes Unregister, and returns once the new Node is Ready.
func (c *Cluster) Register(ctx context.Context, name string) error {
	return c.onRunning(name, func(n *node) error { return n.register(ctx) })
}

// StopAPIServer kills the API server, and with it the controller manager and the scheduler.
func (c *Cluster) StopAPIServer() error { return c.plane.StopAPIServer() }

// StartAPIServer undoes StopAPIServer, and returns once the API server is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error { return c.plane.StartAPIServer(ctx) }

// Command returns a command that runs one of the machine's programs inside the
// node, where it freezes and loses power with the rest.
func (c *Cluster) Command(ctx context.Context, name, program string, args ...string) (cmd *exec.Cmd, err error) {
	err = c.onRunning(name, func(n *node) error {
		cmd = n.command(ctx, program, args...)
		return nil
	})
	return cmd, err
}

func (c *Cluster) onRunning(name string, do func(*node) error) error {
	return c.on(name, func(n *node) error {
		if n.init == nil {
			return errors.New("it is off")
		}
		return do(n)
	})
}
