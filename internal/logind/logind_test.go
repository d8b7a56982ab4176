package logind_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/internal/logind"
)

// The socket is like Talos's while the kubelet has it: a connection waits in its queue, and is served once the kubelet restarts.
func TestTheBusOfAMachineWithoutSystemdIsLeftAlone(t *testing.T) {
	// A socket's path has to be short.
	t.Chdir(t.TempDir())
	socket := filepath.Join(".", logind.Socket)
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		t.Fatal(err)
	}
	bus, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := logind.DelayShutdown(ctx, ".", "test", func() {}); !errors.Is(err, logind.ErrNoSystemd) {
		t.Errorf("got the error %v", err)
	}
	if settings, err := logind.WatchdogSettings(ctx, "."); len(settings) > 0 || err != nil {
		t.Errorf("got %v and the error %v", settings, err)
	}
	_ = bus.SetDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := bus.Accept(); err == nil {
		t.Error("a connection waits for the bus")
	}
}
