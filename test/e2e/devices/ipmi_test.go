//go:build e2e && linux

package devices_test

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/test/e2e/devices"
)

const machineUUID = "9f1c2a6e-77d0-4b1e-a3c5-0e8d6b2f4a91"

// machine is what a BMC switches.
type machine struct {
	off, jammed atomic.Bool
	commands    atomic.Int32
	device      *devices.IPMI
	config      bmc.Config
	// uuid is what the device gives.
	uuid string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withEachBMC(t *testing.T, test func(*testing.T, *machine)) {
	t.Run("ipmi_sim", func(t *testing.T) { test(t, startMachine(t, devices.IPMIOptions{})) })
	t.Run("pyghmi", func(t *testing.T) { test(t, startMachine(t, devices.IPMIOptions{Pyghmi: true})) })
}

func startMachine(t *testing.T, options devices.IPMIOptions) *machine {
	t.Helper()
	m := &machine{config: bmc.Config{Username: "fencer", Password: "sixteen-bytes-ok"}}
	if !options.Pyghmi {
		m.uuid = machineUUID
	}
	var err error
	m.device, err = devices.StartIPMI(t.Context(), devices.IPMIOptions{
		Pyghmi: options.Pyghmi,
		Listen: netip.MustParseAddrPort("127.0.0.1:0"),
		UUID:   machineUUID, Username: m.config.Username, Password: m.config.Password,
		IsOn: func() bool { return !m.off.Load() },
		SetPower: func(on bool) error {
			m.commands.Add(1)
			if m.jammed.Load() {
				return errors.New("the switch is jammed")
			}
			m.off.Store(!on)
			return nil
		},
	})
	must(t, err)
	t.Cleanup(m.device.Stop)
	m.config.Address, err = bmc.ParseAddress(m.device.Address)
	must(t, err)
	return m
}

func (m *machine) open(t *testing.T) bmc.Session {
	t.Helper()
	session, err := bmc.Open(t.Context(), m.config)
	must(t, err)
	t.Cleanup(session.Close)
	return session
}

func (m *machine) wantPower(t *testing.T, session bmc.Session, power bmc.Power) {
	t.Helper()
	got, err := session.Read(t.Context())
	must(t, err)
	if want := (bmc.Reading{UUID: m.uuid, Power: power}); got != want {
		t.Fatalf("read %+v, want %+v", got, want)
	}
}

func TestIPMISwitchesTheMachine(t *testing.T) {
	withEachBMC(t, func(t *testing.T, m *machine) {
		session := m.open(t)
		m.wantPower(t, session, bmc.On)
		must(t, session.PowerOff(t.Context()))
		m.wantPower(t, session, bmc.Off)
		must(t, session.PowerOn(t.Context()))
		m.wantPower(t, session, bmc.On)
		m.off.Store(true)
		m.wantPower(t, session, bmc.Off)
		if got := m.commands.Load(); got != 2 {
			t.Errorf("the switch was used %d times, want 2", got)
		}
	})
}

func TestIPMIReportsASwitchThatFails(t *testing.T) {
	withEachBMC(t, func(t *testing.T, m *machine) {
		m.jammed.Store(true)
		session := m.open(t)
		if err := session.PowerOff(t.Context()); bmc.CauseOf(err) != bmc.DeviceError {
			t.Errorf("got %v, want a DeviceError", err)
		}
		m.wantPower(t, session, bmc.On)
	})
}

func TestIPMIDeviceThatDiesGivesNoReading(t *testing.T) {
	withEachBMC(t, func(t *testing.T, m *machine) {
		session := m.open(t)
		m.off.Store(true)
		m.device.Stop()
		if reading, err := session.Read(t.Context()); bmc.CauseOf(err) != bmc.Unreachable || reading.Power != bmc.Unknown {
			t.Errorf("got %+v and %v, want Unknown and Unreachable", reading, err)
		}
	})
}

// ipmi_sim has 63 slots, so each kind of visit is made more often than that.
func TestIPMILeaksNoSession(t *testing.T) {
	m := startMachine(t, devices.IPMIOptions{})
	wrongPassword, wrongUser := m.config, m.config
	wrongPassword.Password, wrongUser.Username = "wrong", "nobody"
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 100 {
		for _, config := range []bmc.Config{wrongPassword, wrongUser} {
			if _, err := bmc.Open(t.Context(), config); bmc.CauseOf(err) != bmc.Unauthorized {
				t.Fatalf("got %v, want Unauthorized", err)
			}
		}
		session := m.open(t)
		m.wantPower(t, session, bmc.On)
		if _, err := session.Read(ended); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v from a cancelled call", err)
		}
		session.Close()
	}
}

// A request's sequence number wraps at 64.
func TestIPMISessionOutlastsItsSequenceNumbers(t *testing.T) {
	withEachBMC(t, func(t *testing.T, m *machine) {
		session := m.open(t)
		for range 50 {
			m.off.Store(true)
			m.wantPower(t, session, bmc.Off)
			m.off.Store(false)
			m.wantPower(t, session, bmc.On)
		}
	})
}

// pyghmi's BMC does not answer a user that it does not know.
func TestIPMIDeviceOutlivesLoginsThatFail(t *testing.T) {
	withEachBMC(t, func(t *testing.T, m *machine) {
		wrongPassword, wrongUser := m.config, m.config
		wrongPassword.Password, wrongUser.Username = "wrong", "nobody"
		if _, err := bmc.Open(t.Context(), wrongPassword); bmc.CauseOf(err) != bmc.Unauthorized {
			t.Errorf("got %v, want Unauthorized", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := bmc.Open(ctx, wrongUser); err == nil {
			t.Error("an unknown user has logged in")
		}
		m.wantPower(t, m.open(t), bmc.On)
	})
}
