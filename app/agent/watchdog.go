package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unmoor-io/unmoor/app/daemon"
	"github.com/unmoor-io/unmoor/controller/selffence"
	"github.com/unmoor-io/unmoor/controller/selffence/quorum"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/datastore/rbac"
	"github.com/unmoor-io/unmoor/internal/logind"
	"github.com/unmoor-io/unmoor/internal/loop"
	"github.com/unmoor-io/unmoor/internal/watchdog"
)

// WatchdogOptions say where the watchdog's agent is.
type WatchdogOptions struct {
	Node    string
	Address netip.AddrPort
	// HostRoot is where the node's paths are mounted. The Device's is one of those.
	HostRoot string
	Device   watchdog.Device
	// Reboot restarts a machine that has outlived its reset. If it is nil, the machine runs on.
	Reboot func() error
}

// shutdownTime is how long the agent stays idle, without exiting, once the node has begun to shut down.
// If it exited, the kubelet would start another agent, which would arm the watchdog again.
const shutdownTime = 5 * time.Minute

// RunWatchdog arms the node's watchdog when it is needed, and votes at the address. Once the context has ended, it
// returns as soon as the watchdog is disarmed. That is never, if the node is being fenced.
func RunWatchdog(stop context.Context, d *daemon.Daemon, options WatchdogOptions) error {
	node := options.Node
	bootID, err := watchdog.BootID()
	if err != nil {
		return err
	}
	// The port is on the node's own network, so it also keeps a second agent of this node from touching the device.
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(options.Address))
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	// A large buffer keeps a burst of junk packets from displacing the voters' grants. The kernel may allow a smaller one.
	_ = socket.SetReadBuffer(readBuffer)
	machine := newMachine(options.HostRoot, options.Reboot, d.Log)
	if err := watchdog.Harden(); err != nil {
		d.Log.WithError(err).Warn("The agent is not fully shielded from a busy node")
	}

	return d.UntilStopped(stop, rbac.Watchdog, func(stop context.Context, _ *sync.WaitGroup) error {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
		defer cancel()

		var a *selffence.Agent
		l := loop.New(ctx, loop.Config[string]{
			Name: "watchdog", Workers: 1, Routine: datastore.IsStale, Log: d.Log,
			Reconcile: func(ctx context.Context, _ string) (time.Duration, error) { return a.Reconcile(ctx) },
		})
		wake := func() { l.Wake(node) }
		view := d.Client.WatchWatchdogs(node, wake)
		a, err := selffence.New(selffence.Config{
			Node: node, BootID: bootID, Address: socket.LocalAddr().String(), Cluster: view,
			Device: newFeedable(options.HostRoot, options.Device), Machine: machine, AllowUntested: options.Device.AllowUnreliable,
			Send: func(p quorum.Packet) { send(socket, p) }, Uptime: watchdog.Uptime, Now: time.Now,
			Random: rand.Reader, Wake: wake, Log: d.Log,
		})
		if err != nil {
			return err
		}
		wake()
		running.Go(func() { view.Run(ctx) })
		running.Go(func() { l.Run(ctx) })
		running.Go(func() { receive(socket, a) })
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		context.AfterFunc(stop, a.Stop)
		running.Go(func() {
			if err := logind.DelayShutdown(ctx, options.HostRoot, "Disarming the watchdog", a.Stop); err != nil {
				d.Log.WithError(err).Warn("The agent learns of a shutdown only when it is stopped")
			}
		})
		d.SetReady()
		d.Log.WithFields(logrus.Fields{"version": d.Version, "node": node, "address": a.Address}).Info("Watching this node's NodeWatchdog")
		err = wait.PollUntilContextCancel(ctx, selffence.TickInterval, true, func(context.Context) (bool, error) {
			a.Tick()
			return a.Done(), nil
		})
		cancel()
		select {
		case <-stop.Done():
		case <-time.After(shutdownTime):
		}
		return err
	})
}

const readBuffer = 4 << 20

// sendTimeout keeps a socket whose buffer is full of packets for an unreachable node from stopping all others.
const sendTimeout = 10 * time.Millisecond

// send drops what it cannot send, as the network might have.
func send(socket *net.UDPConn, p quorum.Packet) {
	if to, err := netip.ParseAddrPort(p.Address); err == nil {
		_ = socket.SetWriteDeadline(time.Now().Add(sendTimeout))
		_, _ = socket.WriteToUDPAddrPort(p.Data, to)
	}
}

func receive(socket *net.UDPConn, a *selffence.Agent) {
	// One byte more shows a packet that is too long.
	buffer := make([]byte, quorum.PacketSize+1)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			a.Receive(from.String(), buffer[:n])
		}
	}
}
