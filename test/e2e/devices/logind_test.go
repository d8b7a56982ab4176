//go:build e2e && linux

package devices_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/unmoor-io/unmoor/internal/logind"
)

// inhibitor stands in for logind, whose lock is the writing end of a pipe.
type inhibitor struct{ lock *os.File }

func (i inhibitor) Inhibit(what, _, _, mode string) (dbus.UnixFD, *dbus.Error) {
	if what != "shutdown" || mode != "delay" {
		return 0, dbus.MakeFailedError(errors.New("that lock would not delay a shutdown"))
	}
	return dbus.UnixFD(i.lock.Fd()), nil
}

// startBus returns the root of a machine that systemd has booted, and a connection to its bus.
func startBus(t *testing.T) (string, *dbus.Conn) {
	t.Helper()
	root := t.TempDir()
	socket := filepath.Join(root, logind.Socket)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(socket), 0o700), os.MkdirAll(filepath.Join(root, logind.BootedDir), 0o700)))
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--session", "--print-address", "--address=unix:path="+socket)
	printed, err := daemon.StdoutPipe()
	must(t, errors.Join(err, daemon.Start()))
	t.Cleanup(func() { _ = daemon.Wait() })
	_, err = bufio.NewReader(printed).ReadString('\n')
	must(t, err)
	bus, err := dbus.Connect("unix:path="+socket, dbus.WithContext(t.Context()))
	must(t, err)
	return root, bus
}

// properties stands in for systemd's.
type properties map[string]uint64

func (p properties) GetAll(string) (map[string]dbus.Variant, *dbus.Error) {
	all := map[string]dbus.Variant{"Version": dbus.MakeVariant("any")}
	for name, value := range p {
		all[name+"WatchdogUSec"] = dbus.MakeVariant(value)
	}
	return all, nil
}

func TestSystemdsClaimsOnTheWatchdog(t *testing.T) {
	root, bus := startBus(t)
	if _, err := logind.WatchdogSettings(t.Context(), root); err == nil {
		t.Error("a systemd that does not answer gave no error")
	}
	_, err := bus.RequestName("org.freedesktop.systemd1", dbus.NameFlagDoNotQueue)
	must(t, err)
	for want, p := range map[string]properties{
		"":                                    {"Runtime": 0, "Reboot": 0, "KExec": 0},
		"RebootWatchdogSec":                   {"Runtime": 0, "Reboot": 600e6, "Shutdown": 600e6, "KExec": 0},
		"ShutdownWatchdogSec":                 {"Runtime": 0, "Shutdown": 600e6},
		"RuntimeWatchdogSec KExecWatchdogSec": {"Runtime": 30e6, "Reboot": 0, "KExec": 1},
	} {
		must(t, bus.Export(p, "/org/freedesktop/systemd1", "org.freedesktop.DBus.Properties"))
		got, err := logind.WatchdogSettings(t.Context(), root)
		if must(t, err); strings.Join(got, " ") != want {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

func TestAShutdownIsAnnouncedAndWaits(t *testing.T) {
	root, bus := startBus(t)
	if logind.DelayShutdown(t.Context(), root, "test", func() {}) == nil {
		t.Error("a machine with no logind gave no error")
	}

	unlocked, lock, err := os.Pipe()
	must(t, errors.Join(err, bus.Export(inhibitor{lock}, "/org/freedesktop/login1", "org.freedesktop.login1.Manager")))
	_, err = bus.RequestName("org.freedesktop.login1", dbus.NameFlagDoNotQueue)
	must(t, err)

	ctx, release := context.WithCancel(t.Context())
	defer release()
	begun := make(chan struct{})
	must(t, logind.DelayShutdown(ctx, root, "test", func() { close(begun) }))
	must(t, lock.Close())
	// The first says that a shutdown was called off. A second call would close the channel twice.
	for _, starting := range []bool{false, true} {
		must(t, bus.Emit("/org/freedesktop/login1", "org.freedesktop.login1.Manager.PrepareForShutdown", starting))
	}
	<-begun
	must(t, unlocked.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := io.ReadAll(unlocked); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the lock was given up early: %v", err)
	}
	release()
	must(t, unlocked.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(unlocked)
	must(t, err)
}
