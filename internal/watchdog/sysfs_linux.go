package watchdog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

// machine is the directory that holds /sys and /proc.
type machine string

const thisMachine machine = "/"

// The numbers of /dev/watchdog.
const (
	miscMajor     = 10
	watchdogMinor = 130
)

// sysfsEntry is a watchdog's directory in sysfs, or empty if it has none.
type sysfsEntry string

func (m machine) sysfsEntry(major, minor uint32) sysfsEntry {
	dir := filepath.Join(string(m), fmt.Sprintf("sys/dev/char/%d:%d", major, minor))
	if major == miscMajor && minor == watchdogMinor {
		// This is a second name of watchdog0. If an old driver outside the kernel's watchdog
		// core has taken it, the core numbers its own devices from 1.
		dir = filepath.Join(string(m), "sys/class/watchdog/watchdog0")
	}
	if class, err := os.Readlink(filepath.Join(dir, "subsystem")); err != nil || filepath.Base(class) != "watchdog" {
		return ""
	}
	return sysfsEntry(dir)
}

func (e sysfsEntry) read(attribute string) string {
	if e == "" {
		return ""
	}
	return strings.TrimSpace(contents(string(e), attribute))
}

func (e sysfsEntry) nowayout() (set, known bool) {
	// The attribute comes first, because it can be set after the driver was loaded.
	for _, attribute := range []string{"nowayout", "device/driver/module/parameters/nowayout"} {
		value := e.read(attribute)
		if value == "Y" || value == "N" {
			return value == "Y", true
		}
		if number, err := strconv.Atoi(value); err == nil {
			return number != 0, true
		}
	}
	return false, false
}

// active is true from an open until a stop that has worked, and false if sysfs does not say.
func (e sysfsEntry) active() bool { return e.read("state") == "active" }

func (e sysfsEntry) causedBoot() bool {
	status, err := strconv.ParseUint(e.read("bootstatus"), 10, 32)
	return err == nil && status&unix.WDIOF_CARDRESET != 0
}

// entryOf is empty for what is no character device.
func (m machine) entryOf(path string) sysfsEntry {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return ""
	}
	return m.sysfsEntry(unix.Major(stat.Rdev), unix.Minor(stat.Rdev))
}

// Hardware does not open the device.
func (d Device) Hardware() Hardware { return thisMachine.hardware(d.Path) }

// CausedBoot reports whether the driver says that the watchdog ended the last boot. Many cannot tell.
func (d Device) CausedBoot() bool { return thisMachine.entryOf(d.Path).causedBoot() }

func (m machine) hardware(path string) Hardware {
	// Firmware may put any bytes here, and they must come back from the API server unchanged.
	text := func(raw string) string {
		separates := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
		return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(raw, "?"), separates), " ")
	}
	dmi := func(name string) string { return contents(string(m), "sys/class/dmi/id/"+name) }
	return Hardware{
		Model:    cmp.Or(text(dmi("sys_vendor")+" "+dmi("product_name")), text(contents(string(m), "sys/firmware/devicetree/base/model"))),
		Firmware: text(dmi("bios_version")),
		Driver:   text(m.entryOf(path).read("identity")),
	}
}

// contents is empty for a file that cannot be read. Which files exist depends on the kernel.
func contents(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}
