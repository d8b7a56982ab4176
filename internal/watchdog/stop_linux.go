package watchdog

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// mark comes before each open. sysfs can say that a watchdog runs, but not who has started it.
func (d Device) mark() error {
	if d.Marker == "" {
		return nil
	}
	boot, err := BootID()
	if err == nil {
		err = os.WriteFile(d.Marker, []byte(boot), 0o600)
	}
	if err != nil {
		return fmt.Errorf("noting on the node's disk that the watchdog runs: %w", err)
	}
	return nil
}

// unmark may fail, which costs the next agent a needless Stop.
func (d Device) unmark() { _ = os.Remove(d.Marker) }

func (d Device) marked() bool {
	boot, err := BootID()
	return err == nil && d.Marker != "" && contents("", d.Marker) == boot
}

// LeftRunning reports whether a Device with the same Marker has started the watchdog in this boot, and has not stopped it.
func (d Device) LeftRunning() bool { return d.leftRunning(thisMachine.entryOf(d.Path)) }

func (d Device) leftRunning(entry sysfsEntry) bool {
	return d.marked() && entry.read("state") != "inactive"
}

// Stop stops a watchdog that a dead feeder has left running, however unfit it is.
func (d Device) Stop() error {
	entry := thisMachine.entryOf(d.Path)
	if entry.read("state") == "inactive" {
		d.unmark()
		return nil
	}
	return d.stop(entry)
}

func (d Device) stop(entry sysfsEntry) error {
	h, err := open(d.Path)
	if err != nil {
		return err
	}
	if err := h.stop(); err != nil && !entry.active() {
		return err
	}
	return d.confirmStopped(entry)
}

// confirmStopped is needed because a close succeeds even if the driver refuses to stop. It feeds what still runs.
func (d Device) confirmStopped(entry sysfsEntry) error {
	if !entry.active() {
		d.unmark()
		return nil
	}
	h, err := open(d.Path)
	if errors.Is(err, unix.EBUSY) {
		// Another program has taken it, and feeds it.
		d.unmark()
		return nil
	}
	if err != nil {
		return err
	}
	// The longest timeout gives the next agent the time to take over.
	h.askForTimeout(longestUnasked, longestUnasked)
	timeout, _ := h.seconds(unix.WDIOC_GETTIMEOUT)
	// The device stays open, so no lease can be armed on it while it is fed in this way.
	go func() {
		for range time.Tick(pingInterval(max(timeout, time.Second))) {
			_ = h.ping()
		}
	}()
	return fmt.Errorf("%s %w, so the agent feeds it, and the machine resets if the agent is removed: "+
		"see the kernel's log, and reboot the node", d.Path, ErrUnstoppable)
}
