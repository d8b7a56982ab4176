//go:build linux

// Package devices runs the devices that can end a machine, and connects their switches to a test:
// two BMCs that others wrote, and a stand-in for a watchdog.
package devices

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/test/cluster/await"
	"github.com/unmoor-io/unmoor/test/cluster/process"
)

const startTimeout = 30 * time.Second

const lanConfig = `name "bmc"
set_working_mc 0x20
startlan 1
  addr %s %d
  priv_limit admin
  guid %x
endlan
chassis_control "sh chassis.sh"
user 2 true "%s" "%s" operator 4
`

const startCommands = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x01 1 0 0x80 0x000000 0x0000
mc_enable 0x20
`

// pyghmiBMC switches the machine through the same script as ipmi_sim. Its arguments are the host, port, user and password.
const pyghmiBMC = `import subprocess, sys
from pyghmi.ipmi.bmc import Bmc

def chassis(*words):
    return subprocess.check_output(["sh", "chassis.sh", *words], text=True).strip()

class Machine(Bmc):
    def get_power_state(self):
        return int(chassis("get", "power") == "power:1")

    def power_off(self):
        chassis("set", "power", "0")

    def power_on(self):
        chassis("set", "power", "1")

host, port, user, password = sys.argv[1:]
Machine({user: password}, port=int(port), address=host).listen()
`

// IPMIOptions describes a BMC and the machine behind it.
type IPMIOptions struct {
	// Pyghmi runs the BMC that VirtualBMC is built on, from Debian's python3-pyghmi, in place of ipmi_sim. It gives no UUID.
	Pyghmi bool
	// Listen is a UDP address. Port 0 means any free one.
	Listen netip.AddrPort
	// The account is an Operator. ipmi_sim takes at most 16 bytes each for its name and password.
	UUID, Username, Password string
	// IsOn and SetPower are called one at a time, and the device answers nothing until they return.
	IsOn     func() bool
	SetPower func(on bool) error
}

// IPMI is a running BMC. By default that is ipmi_sim, from Debian's package openipmi.
type IPMI struct {
	// Address is the device's, as a FenceDevice names it.
	Address string
	undo    []func()
}

// StartIPMI returns once the device accepts a login. The context bounds only the start.
func StartIPMI(ctx context.Context, options IPMIOptions) (*IPMI, error) {
	device := &IPMI{}
	if err := device.start(ctx, options); err != nil {
		device.Stop()
		return nil, fmt.Errorf("starting a BMC: %w", err)
	}
	return device, nil
}

// Stop ends the device, and waits for a callback in progress, so a callback must not call it. It may be called again.
func (d *IPMI) Stop() {
	for _, undo := range slices.Backward(d.undo) {
		undo()
	}
	d.undo = nil
}

func (d *IPMI) start(ctx context.Context, options IPMIOptions) (err error) {
	if options.Listen, err = freeAddress(options.Listen); err != nil {
		return err
	}
	d.Address = "ipmi://" + options.Listen.String()
	address, err := bmc.ParseAddress(d.Address)
	if err != nil {
		return err
	}
	dir, remove, err := process.TempDir("unmoor-ipmi-")
	if err != nil {
		return err
	}
	d.undo = append(d.undo, func() { _ = remove() })
	if err := writeConfig(dir, options); err != nil {
		return err
	}
	stopChassis, err := serveChassis(dir, options)
	if err != nil {
		return err
	}
	d.undo = append(d.undo, stopChassis)

	cmd := exec.Command("ipmi_sim", "-n", "-c", "lan.conf", "-f", "start.emu", "-s", dir)
	if options.Pyghmi {
		// Debian's packages are for the system's Python, which need not be the first in PATH.
		host, port := options.Listen.Addr().String(), strconv.Itoa(int(options.Listen.Port()))
		cmd = exec.Command("/usr/bin/python3", "-c", pyghmiBMC, host, port, options.Username, options.Password)
	}
	cmd.Dir = dir
	simulator, err := process.Start(cmd, filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	d.undo = append(d.undo, simulator.Kill)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return await.Eventually(ctx, startTimeout, "a login", func(ctx context.Context) error {
		if err := simulator.Err(); err != nil {
			cancel(err)
			return err
		}
		session, err := bmc.Open(ctx, bmc.Config{Address: address, Username: options.Username, Password: options.Password})
		if err == nil {
			session.Close()
		}
		return err
	})
}

// freeAddress fills in a port, and fails if the address is taken.
func freeAddress(address netip.AddrPort) (netip.AddrPort, error) {
	if !address.IsValid() {
		return address, errors.New("no address to listen on")
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return address, err
	}
	defer conn.Close()
	return netip.AddrPortFrom(address.Addr(), uint16(conn.LocalAddr().(*net.UDPAddr).Port)), nil
}

func writeConfig(dir string, options IPMIOptions) error {
	guid, err := uuid.Parse(options.UUID)
	if err != nil {
		return err
	}
	// Most BMCs send the GUID in SMBIOS's byte order.
	for _, field := range [][]byte{guid[:4], guid[4:6], guid[6:8]} {
		slices.Reverse(field)
	}
	config := fmt.Appendf(nil, lanConfig, options.Listen.Addr(), options.Listen.Port(), guid[:], options.Username, options.Password)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "lan.conf"), config, 0o600),
		os.WriteFile(filepath.Join(dir, "start.emu"), []byte(startCommands), 0o600),
	)
}
