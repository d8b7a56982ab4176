package watchdog

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

const (
	chooseAnother   = "name another device in the chart value agent.watchdog.device"
	allowUnreliable = "set the chart value agent.watchdog.allowUnreliable to accept that risk"

	softdogIdentity = "Software Watchdog"

	// The time left comes in whole seconds, so it takes more than one to be sure of a change.
	countdownWindow = 2 * time.Second
	countdownPoll   = 100 * time.Millisecond
)

// Inspect says why the device must not be armed, as far as that shows without opening it.
func (d Device) Inspect() error {
	_, err := d.inspect(thisMachine)
	return err
}

// Check says why the device must not be armed, if there is a reason. Unless it can refuse the
// device unopened, it runs the watchdog for up to two seconds and then stops it. That also stops
// a watchdog that a dead feeder left running.
func (d Device) Check() error {
	entry, err := d.inspect(thisMachine)
	if err != nil {
		return err
	}
	if err := d.mark(); err != nil {
		return err
	}
	h, err := open(d.Path)
	if err != nil {
		d.unmark()
		return err
	}
	return errors.Join(d.try(h), h.stop(), d.confirmStopped(entry))
}

// inspect finds the reasons that show without opening the device, since opening starts it.
func (d Device) inspect(m machine) (sysfsEntry, error) {
	var stat unix.Stat_t
	switch err := unix.Stat(d.Path, &stat); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no %s: enable the machine's watchdog in its firmware and load its driver, or %s", d.Path, chooseAnother)
	case err != nil:
		return "", fmt.Errorf("%s cannot be examined: %w", d.Path, err)
	}
	var entry sysfsEntry
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFCHR:
		entry = m.sysfsEntry(unix.Major(stat.Rdev), unix.Minor(stat.Rdev))
		if err := d.inspectDriver(entry); err != nil {
			return "", err
		}
	case unix.S_IFREG:
		// Served from user space, if it is a watchdog at all, so sysfs knows nothing of it.
	default:
		return "", fmt.Errorf("%s is not a watchdog device: load the watchdog's driver, or %s", d.Path, chooseAnother)
	}
	if !d.AllowUnreliable && m.isVirtual() {
		return "", fmt.Errorf("this is a virtual machine, which can be paused and then resume with its watchdog unexpired: "+
			"use a power fence, or %s", allowUnreliable)
	}
	return entry, nil
}

func (d Device) inspectDriver(entry sysfsEntry) error {
	switch nowayout, known := entry.nowayout(); {
	case !known:
		return fmt.Errorf("sysfs does not say whether %s can be stopped once it is opened: "+
			"use a kernel with CONFIG_WATCHDOG_SYSFS and a driver that appears in /sys/class/watchdog, or %s", d.Path, chooseAnother)
	case nowayout:
		return fmt.Errorf("%s cannot be disarmed, because nowayout is set: load its driver with nowayout=0", d.Path)
	case entry.active() && d.Marker != "" && !d.marked():
		return fmt.Errorf("another program holds %s: %s", d.Path, freeIt)
	}
	return d.refuseSoftdog(entry.read("identity"))
}

func (d Device) refuseSoftdog(identity string) error {
	if identity == softdogIdentity && !d.AllowUnreliable {
		return fmt.Errorf("%s is softdog, which cannot reset a machine whose kernel hangs: "+
			"load the driver of a hardware watchdog, or %s", d.Path, allowUnreliable)
	}
	return nil
}

func (d Device) try(h *handle) error {
	if err := d.refuseSoftdog(unix.ByteSliceToString(h.info.Identity[:])); err != nil {
		return err
	}
	timeout, err := h.prepare(d.Timeout)
	if err != nil {
		return err
	}
	// Watching a shorter timeout run down would risk the reset.
	if timeout >= 2*countdownWindow && standsStill(h) {
		return fmt.Errorf("%s opens, but never counts down: enable the watchdog in the machine's firmware, or %s", d.Path, chooseAnother)
	}
	return nil
}

// standsStill is false for the many drivers that do not report the time left.
func standsStill(h *handle) bool {
	// Each reading is compared with the one before, as a device may take a moment to reload after a ping.
	previous, err := h.seconds(unix.WDIOC_GETTIMELEFT)
	if err != nil {
		return false
	}
	for end := Uptime() + countdownWindow; ; time.Sleep(countdownPoll) {
		late := Uptime() >= end
		left, err := h.seconds(unix.WDIOC_GETTIMELEFT)
		if err != nil || left < previous {
			return false
		}
		if late {
			return true
		}
		previous = left
	}
}
