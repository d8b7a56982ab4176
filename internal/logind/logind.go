// Package logind has systemd wait before it shuts the machine down. Otherwise a container is told of a shutdown
// only at its very end, when the network may be gone. It also asks whether systemd wants the watchdog for itself.
package logind

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/godbus/dbus/v5"
)

const (
	// Socket is the system bus's.
	Socket = "/run/dbus/system_bus_socket"
	// BootedDir exists only on a machine that systemd has booted.
	BootedDir = "/run/systemd/system"
)

// ErrNoSystemd says that the bus was left alone. Talos has one that serves a single client, and the kubelet hangs if that is another.
var ErrNoSystemd = errors.New("the machine does not run systemd")

// connect takes the directory in which the machine's paths are.
func connect(ctx context.Context, root string) (*dbus.Conn, error) {
	if _, err := os.Stat(filepath.Join(root, BootedDir)); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoSystemd
	}
	bus, err := dbus.Connect("unix:path="+dbus.EscapeBusAddressValue(filepath.Join(root, Socket)), dbus.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("connecting to the system bus: %w", err)
	}
	return bus, nil
}

const (
	service = "org.freedesktop.login1"
	object  = "/org/freedesktop/login1"
	manager = service + ".Manager"
)

// DelayShutdown calls begun when a shutdown begins. That then waits until the context ends, or for logind's InhibitDelayMaxSec.
func DelayShutdown(ctx context.Context, root, why string, begun func()) error {
	bus, err := connect(ctx, root)
	if err != nil {
		return err
	}
	signals := make(chan *dbus.Signal, 8)
	bus.Signal(signals)
	var lock dbus.UnixFD
	err = bus.AddMatchSignal(dbus.WithMatchSender(service), dbus.WithMatchInterface(manager), dbus.WithMatchMember("PrepareForShutdown"))
	if err == nil {
		err = bus.Object(service, object).Call(manager+".Inhibit", 0, "shutdown", "unmoor", why, "delay").Store(&lock)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("asking logind to delay a shutdown: %w", err), bus.Close())
	}
	file := os.NewFile(uintptr(lock), "inhibitor lock")
	context.AfterFunc(ctx, func() { _ = file.Close() })
	go func() {
		for signal := range signals {
			var starting bool
			if signal.Name == manager+".PrepareForShutdown" && dbus.Store(signal.Body, &starting) == nil && starting {
				begun()
			}
		}
	}()
	return nil
}
