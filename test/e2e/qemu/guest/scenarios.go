//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/unmoor-io/unmoor/internal/watchdog"
)

const (
	timeout = 5 * time.Second
	lease   = 5 * time.Second
	// longEnough is more than a watchdog that runs unfed may take to fire.
	longEnough = 2*timeout + 2*time.Second
)

var scenarios = map[string]func(){
	"deadline":    func() { outliveDeadline(false) },
	"stall":       func() { outliveDeadline(true) },
	"clean-stop":  cleanStop,
	"refusals":    refusals,
	"pressure":    pressure,
	"unstoppable": unstoppable,
	"agent":       func() { revokeAgent(false) },
	"agent-test":  func() { revokeAgent(true) },
}

func device(path string) watchdog.Device {
	return watchdog.Device{Path: path, AllowUnreliable: true, Feeder: []string{self, "feed"}}
}

func arm() *watchdog.Feeder {
	feeder, err := device("/dev/watchdog").Arm(watchdog.Uptime() + lease)
	must(err)
	if feeder.Timeout() != timeout {
		must(fmt.Errorf("the timeout is %s", feeder.Timeout()))
	}
	wantState("watchdog0", "active")
	return feeder
}

// renew extends the lease until done, and returns the last deadline.
func renew(feeder *watchdog.Feeder, done func() bool) (deadline time.Duration) {
	for ticks := time.Tick(time.Second); ; <-ticks {
		deadline = watchdog.Uptime() + lease
		feeder.Extend(deadline)
		if !feeder.Alive() {
			must(fmt.Errorf("the feeder died at %s", watchdog.Uptime()))
		}
		if done() {
			return deadline
		}
	}
}

func passed(span time.Duration) func() bool {
	end := watchdog.Uptime() + span
	return func() bool { return watchdog.Uptime() >= end }
}

func outliveDeadline(stall bool) {
	loadModule("i6300esb", "")
	feeder := arm()
	deadline := renew(feeder, passed(longEnough))
	if stall {
		// The feeder is stopped only just before the deadline, or the watchdog would fire ahead of it.
		time.Sleep(deadline - watchdog.Uptime() - 2*time.Second)
		must(unix.Kill(feederPID(), unix.SIGSTOP))
	}
	time.Sleep(deadline - watchdog.Uptime())
	report("deadline")
	time.Sleep(longEnough)
}

func cleanStop() {
	loadModule("i6300esb", "")
	for _, path := range []string{"/dev/watchdog", "/dev/watchdog0"} {
		must(device(path).Check())
		wantState("watchdog0", "inactive")
	}

	for _, rescue := range []func(*watchdog.Feeder) error{
		(*watchdog.Feeder).Disarm,
		func(*watchdog.Feeder) error { return device("/dev/watchdog").Check() },
	} {
		feeder := arm()
		for feeder.Alive() {
			time.Sleep(50 * time.Millisecond)
		}
		wantState("watchdog0", "active")
		must(rescue(feeder))
		wantState("watchdog0", "inactive")
	}

	feeder := arm()
	wantRefusal(device("/dev/watchdog0"), "another program holds")
	must(feeder.Disarm())
	wantState("watchdog0", "inactive")
	time.Sleep(lease + longEnough)
}

func unstoppable() {
	loadModule("i6300esb", "")
	feeder := arm()
	must(os.WriteFile("/sys/class/watchdog/watchdog0/nowayout", []byte("1"), 0))
	if err := feeder.Disarm(); !errors.Is(err, watchdog.ErrUnstoppable) {
		must(fmt.Errorf("disarming gives %q", fmt.Sprint(err)))
	}
	// The timeout has been raised for the next agent's sake, so it takes this long to show that the device is fed.
	time.Sleep(time.Minute + longEnough)
	wantState("watchdog0", "active")
}

func refusals() {
	wantRefusal(device("/dev/watchdog"), "there is no /dev/watchdog")

	loadModule("i6300esb", "")
	wantRefusal(watchdog.Device{Path: "/dev/watchdog", Feeder: []string{self, "feed"}}, "virtual machine")
	wantState("watchdog0", "inactive")
	must(unix.DeleteModule("i6300esb", 0))

	// The short heartbeat would reset the machine within this scenario, had the device been opened.
	loadModule("i6300esb", "nowayout=1 heartbeat=2")
	wantRefusal(device("/dev/watchdog"), "nowayout is set")
	wantRefusal(device("/dev/watchdog0"), "nowayout is set")
	wantState("watchdog0", "inactive")

	loadModule("softdog", "")
	wantRefusal(watchdog.Device{Path: "/dev/watchdog1", Feeder: []string{self, "feed"}}, "softdog")
	must(device("/dev/watchdog1").Check())
	wantState("watchdog1", "inactive")
	time.Sleep(timeout)
}

func pressure() {
	loadModule("i6300esb", "")
	// Before Harden, whose priority it would inherit.
	must(exec.Command(self, "load").Start())
	must(watchdog.Harden())
	feeder := arm()
	oomKills := func() string { return field("/proc/vmstat", "oom_kill") }
	longPassed := passed(3 * longEnough)
	renew(feeder, func() bool { return longPassed() && oomKills() != "0" })
	status := fmt.Sprintf("/proc/%d/status", feederPID())
	report("%s OOM kills, load %s, and a feeder of %s", oomKills(), strings.Fields(read("/proc/loadavg"))[0], field(status, "VmRSS:"))
	must(feeder.Disarm())
	wantState("watchdog0", "inactive")
}

func wantRefusal(d watchdog.Device, part string) {
	_, armErr := d.Arm(watchdog.Uptime() + lease)
	for _, err := range []error{d.Check(), armErr} {
		if err == nil || !strings.Contains(err.Error(), part) {
			must(fmt.Errorf("%s: want a refusal with %q, got %q", d.Path, part, fmt.Sprint(err)))
		}
	}
	report("refused: %v", armErr)
}

func wantState(name, want string) {
	if state := read("/sys/class/watchdog/" + name + "/state"); state != want {
		must(fmt.Errorf("%s is %s, want %s", name, state, want))
	}
}

func feederPID() int {
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	must(err)
	for _, path := range commands {
		if command, _ := os.ReadFile(path); strings.HasPrefix(string(command), self+"\x00feed\x00") {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			must(err)
			return pid
		}
	}
	must(fmt.Errorf("none of %d processes is the feeder", len(commands)))
	return 0
}

func field(path, name string) string {
	return regexp.MustCompile(`(?m)^` + name + `\s+(.*)$`).FindStringSubmatch(read(path))[1]
}

func read(path string) string {
	data, err := os.ReadFile(path)
	must(err)
	return strings.TrimSpace(string(data))
}
