package watchdog

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Uptime reads CLOCK_BOOTTIME, the clock of all deadlines. Unlike Go's monotonic clock it
// means the same to the feeder as to its parent, and it counts the time spent suspended.
func Uptime() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		// Every kernel that Go runs on has this clock, and no made-up time would be safe.
		panic(fmt.Errorf("reading CLOCK_BOOTTIME: %w", err))
	}
	return time.Duration(now.Nano())
}

// BootID names this boot of the machine, as the kubelet does in its Node's status.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("reading the boot ID: %w", err)
	}
	return strings.TrimSpace(string(id)), nil
}

// Reboot restarts the machine at once, if the process is in the host's PID namespace. In any other it ends that namespace.
// It syncs nothing: another node may be about to take the volumes over.
func Reboot() error { return unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART) }
