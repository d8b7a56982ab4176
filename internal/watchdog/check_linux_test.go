package watchdog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files maps paths to contents, or to "-> target" for a link.
type files map[string]string

func (f files) machine(t *testing.T) machine {
	t.Helper()
	root := t.TempDir()
	for name, content := range f {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return machine(root)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRefusal wants no error if part is empty.
func wantRefusal(t *testing.T, err error, part string) {
	t.Helper()
	if (err == nil) != (part == "") || err != nil && !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want %q", err, part)
	}
}

func TestWhatSysfsSaysOfADevice(t *testing.T) {
	// /dev/null is the character device 1:3 everywhere, and is only examined.
	const (
		entry     = "sys/dev/char/1:3/"
		attribute = entry + "nowayout"
		parameter = entry + "device/driver/module/parameters/nowayout"
		identity  = entry + "identity"
		virtual   = "flags\t: fpu hypervisor sse\n"
	)
	for name, c := range map[string]struct {
		files files
		// The refusals without and with AllowUnreliable.
		strict, lenient string
	}{
		"sound":                   {files{attribute: "0\n", identity: "iTCO_wdt\n"}, "", ""},
		"nowayout":                {files{attribute: "1\n"}, "nowayout=0", "nowayout=0"},
		"nowayout set after load": {files{attribute: "1\n", parameter: "N\n"}, "nowayout=0", "nowayout=0"},
		"boolean parameter off":   {files{parameter: "N\n"}, "", ""},
		"boolean parameter on":    {files{parameter: "Y\n"}, "nowayout=0", "nowayout=0"},
		"integer parameter on":    {files{parameter: "2\n"}, "nowayout=0", "nowayout=0"},
		"nowayout unknown":        {files{}, "CONFIG_WATCHDOG_SYSFS", "CONFIG_WATCHDOG_SYSFS"},
		"nowayout unreadable":     {files{attribute: "\n"}, "CONFIG_WATCHDOG_SYSFS", "CONFIG_WATCHDOG_SYSFS"},
		"another class of device": {
			files{entry + "subsystem": "-> ../class/mem", parameter: "N\n"}, "/sys/class/watchdog", "/sys/class/watchdog",
		},
		"softdog":                   {files{attribute: "0\n", identity: "Software Watchdog\n"}, "softdog", ""},
		"virtual machine":           {files{attribute: "0\n", "proc/cpuinfo": virtual}, "agent.watchdog.allowUnreliable", ""},
		"virtual machine, nowayout": {files{attribute: "1\n", "proc/cpuinfo": virtual}, "nowayout=0", "nowayout=0"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.files[entry+"subsystem"] == "" {
				c.files[entry+"subsystem"] = "-> ../class/watchdog"
			}
			m := c.files.machine(t)
			_, err := Device{Path: os.DevNull}.inspect(m)
			wantRefusal(t, err, c.strict)
			_, err = Device{Path: os.DevNull, AllowUnreliable: true}.inspect(m)
			wantRefusal(t, err, c.lenient)
		})
	}
}

func TestDevWatchdogIsWatchdog0AndNoOther(t *testing.T) {
	for name, want := range map[string]bool{"watchdog0": true, "watchdog1": false} {
		dir := "sys/class/watchdog/" + name
		m := files{dir + "/subsystem": "-> ../../watchdog", dir + "/nowayout": "0\n"}.machine(t)
		if _, known := m.sysfsEntry(miscMajor, watchdogMinor).nowayout(); known != want {
			t.Errorf("with only %s, nowayout is known: %t", name, known)
		}
	}
}

func TestOnlyAWatchdogThatThisBootHasStartedIsLeftRunning(t *testing.T) {
	boot, err := BootID()
	must(t, err)
	const entry = "sys/dev/char/1:3/"
	for name, c := range map[string]struct {
		marker, state string
		want          bool
		refusal       string
	}{
		"ours":                {boot, "active\n", true, ""},
		"ours, with no state": {boot, "", true, ""},
		"ours, since stopped": {boot, "inactive\n", false, ""},
		"an earlier boot's":   {"earlier", "", false, ""},
		"another program's":   {"earlier", "active\n", false, "another program holds"},
	} {
		t.Run(name, func(t *testing.T) {
			m := files{
				"marker": c.marker, entry + "state": c.state, entry + "nowayout": "0", entry + "subsystem": "-> ../watchdog",
			}.machine(t)
			d := Device{Path: os.DevNull, Marker: filepath.Join(string(m), "marker")}
			if got := d.leftRunning(m.entryOf(d.Path)); got != c.want {
				t.Errorf("it is left running: %t", got)
			}
			_, err := d.inspect(m)
			wantRefusal(t, err, c.refusal)
		})
	}
}

func TestTheHardwareIsReadFromSysfs(t *testing.T) {
	const dmi, entry = "sys/class/dmi/id/", "sys/dev/char/1:3/"
	server := files{
		dmi + "sys_vendor": "Acme  Inc.\n", dmi + "product_name": "R1\xff\x1b\n", dmi + "bios_version": "2.1 \n",
		entry + "subsystem": "-> ../watchdog", entry + "identity": "iTCO_wdt\n",
	}
	board := files{"sys/firmware/devicetree/base/model": "Acme Board 4\x00"}
	for want, f := range map[Hardware]files{{"Acme Inc. R1?", "2.1", "iTCO_wdt"}: server, {Model: "Acme Board 4"}: board} {
		if got := f.machine(t).hardware(os.DevNull); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyACardResetConfirmsThatTheWatchdogFired(t *testing.T) {
	for status, want := range map[string]bool{"32\n": true, "33\n": true, "1\n": false, "0\n": false, "": false} {
		if got := sysfsEntry(files{"bootstatus": status}.machine(t)).causedBoot(); got != want {
			t.Errorf("the status %q gives %t", status, got)
		}
	}
}

func TestVirtualMachinesAreRecognized(t *testing.T) {
	bios := func(length, flags byte) string {
		structure := make([]byte, 0x1a)
		structure[1], structure[0x13] = length, flags
		return string(structure)
	}
	const dmi, smbios, tree = "sys/class/dmi/id/", "sys/firmware/dmi/entries/0-0/raw", "sys/firmware/devicetree/base/"
	for name, c := range map[string]struct {
		files files
		want  bool
	}{
		"a server": {
			files{"proc/cpuinfo": "flags\t: fpu vmx\n", dmi + "sys_vendor": "Dell Inc.\n", smbios: bios(0x1a, 0x0f)},
			false,
		},
		"a board":               {files{tree + "compatible": "raspberrypi,4-model-b\x00"}, false},
		"an old BIOS's strings": {files{smbios: bios(0x13, 'P')}, false},
		"the processor's flag":  {files{"proc/cpuinfo": "flags\t: fpu hypervisor\n"}, true},
		"the BIOS's flag":       {files{smbios: bios(0x1a, 0x1c)}, true},
		"a vendor":              {files{dmi + "sys_vendor": "QEMU\n"}, true},
		"a product":             {files{dmi + "sys_vendor": "Microsoft Corporation\n", dmi + "product_name": "Virtual Machine\n"}, true},
		"Xen":                   {files{"sys/hypervisor/type": "xen\n"}, true},
		"a device tree":         {files{tree + "compatible": "linux,dummy-virt\x00"}, true},
	} {
		if got := c.files.machine(t).isVirtual(); got != c.want {
			t.Errorf("%s: virtual is %t", name, got)
		}
	}
}

func TestCheckRefusesWhatIsNoWatchdog(t *testing.T) {
	dir := string(files{"notes": "unchanged"}.machine(t))
	for name, want := range map[string]string{
		"missing": "there is no",
		".":       "not a watchdog device",
		"notes":   "does not answer as a watchdog",
	} {
		wantRefusal(t, Device{Path: filepath.Join(dir, name), AllowUnreliable: true}.Check(), want)
	}
	if got := contents(dir, "notes"); got != "unchanged" {
		t.Errorf("the file now holds %q", got)
	}
}
