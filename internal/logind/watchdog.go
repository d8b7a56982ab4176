package logind

import (
	"context"
	"errors"
	"fmt"

	"github.com/godbus/dbus/v5"
)

// WatchdogSettings names the settings in system.conf by which systemd takes the watchdog, now or in a reboot.
// Without systemd there are none.
func WatchdogSettings(ctx context.Context, root string) (settings []string, err error) {
	bus, err := connect(ctx, root)
	if errors.Is(err, ErrNoSystemd) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = bus.Close() }()
	var properties map[string]dbus.Variant
	systemd := bus.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1")
	call := systemd.CallWithContext(ctx, "org.freedesktop.DBus.Properties.GetAll", 0, "org.freedesktop.systemd1.Manager")
	if err := call.Store(&properties); err != nil {
		return nil, fmt.Errorf("reading systemd's settings: %w", err)
	}
	reboot := "Reboot"
	if _, found := properties["RebootWatchdogUSec"]; !found {
		// Its name in older releases.
		reboot = "Shutdown"
	}
	for _, when := range []string{"Runtime", reboot, "KExec"} {
		if timeout, _ := properties[when+"WatchdogUSec"].Value().(uint64); timeout != 0 {
			settings = append(settings, when+"WatchdogSec")
		}
	}
	return settings, nil
}
