package bmc_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
)

// systemWith has the given fields, which come last and so win.
func systemWith(fields string) string {
	return strings.TrimSuffix(system(machine, "/reset", ""), "}") + ", " + fields + "}"
}

func forbid(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }

func TestRedfishReadsASystemThatStraysFromTheSchema(t *testing.T) {
	for _, fields := range []string{
		`"OperatingSystem": {"@odata.id": "/1/OperatingSystem"}`,
		`"Redundancy@odata.count": 0`,
		`"ProcessorSummary": {"Count": "2"}`,
		`"BootProgress": "OSRunning", "Manufacturer": 7, "SystemType": null`,
	} {
		t.Run(fields, func(t *testing.T) {
			wantReading(t, open(t, redfishWith(t, "/1", map[string]string{"/1": systemWith(fields)}, http.NotFound)), machine, bmc.On)
		})
	}
	odd := strings.Replace(system(machine, "", ""), `"On"`, `{"State": "Off"}`, 1)
	wantReading(t, open(t, redfishWith(t, "/1", map[string]string{"/1": odd}, http.NotFound)), machine, bmc.Unknown)
}

func TestRedfishTakesNoReadingFromABridgeToVMs(t *testing.T) {
	for name, pages := range map[string]map[string]string{
		"sushy-tools":           {"/1": systemWith(`"PowerState": "Off", "Manufacturer": "Sushy Emulator"`)},
		"sushy-tools, stripped": {"/1": systemWith(`"PowerState": "Off"`), "/redfish/v1/": `{"Id": "RedvirtService"}`},
		"KubeVirtBMC":           {"/1": systemWith(`"PowerState": "Off", "Manufacturer": "KubeVirt"`)},
		"proxmox-redfish":       {"/1": systemWith(`"PowerState": "Off", "Manufacturer": "Proxmox"`)},
		"any other, while on":   {"/1": systemWith(`"SystemType": "Virtual"`)},
	} {
		t.Run(name, func(t *testing.T) {
			wantNoReading(t, redfishWith(t, "/1", pages, http.NotFound), bmc.VirtualMachineBridge, "saved or paused")
		})
	}
}

func TestRedfishPassesOverSystemsThatTheAccountMayNotRead(t *testing.T) {
	c := redfishWith(t, "", map[string]string{
		systems: `{"Members": [{"@odata.id": "/a"}, {"@odata.id": "/b"}, {"@odata.id": "/c"}]}`, "/b": system(machine, "", ""),
	}, forbid)
	c.UUIDs = []string{machine}
	wantReading(t, open(t, c), machine, bmc.On)
	c.UUIDs = []string{otherMachine}
	wantNoReading(t, c, bmc.SeveralSystems, "3 systems")
}

const actionWithInfo = `"Actions": {"#ComputerSystem.Reset": {"target": "/reset", "@Redfish.ActionInfo": "/info"}}`

func actionInfo(allowed string) string {
	return `{"Parameters": [{"Name": "ResetType", "AllowableValues": [` + allowed + `]}, {"Name": "Other", "AllowableValues": ["On"]}]}`
}

func TestRedfishFindsTheResetTypesInActionInfo(t *testing.T) {
	commands := make(chan string, 2)
	pages := map[string]string{"/1": systemWith(actionWithInfo), "/info": actionInfo(`"ForceOn", "ForceOff"`)}
	s := open(t, redfishWith(t, "/1", pages, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		commands <- string(body)
	}))
	must(t, s.PowerOff(t.Context()))
	must(t, s.PowerOn(t.Context()))
	if got := <-commands + <-commands; got != `{"ResetType":"ForceOff"}{"ResetType":"ForceOn"}` {
		t.Errorf("the device received %s", got)
	}
}

func TestRedfishCheckFailsOnlyWhereTheDeviceShowsThatItWouldRefuse(t *testing.T) {
	account := func(fields string) string {
		return `{"UserName": "fencer", "Links": {"Role": {"@odata.id": "/role"}}, ` + fields + `}`
	}
	iLO := func(role string, mayReset bool) string {
		return account(fmt.Sprintf(`"RoleId": %q, "Oem": {"Hpe": {"Privileges": {"VirtualPowerAndResetPriv": %t}}}`, role, mayReset))
	}
	const noForceOff, readOnly = "ForceOff", "may not switch"
	custom := account(`"RoleId": "Custom"`)
	for name, test := range map[string]struct {
		page, content, role string
		want                string
	}{
		"a role that may reset":    {"/own", custom, `{"AssignedPrivileges": ["Login", "ConfigureComponents"]}`, ""},
		"a read-only account":      {"/own", account(`"RoleId": "ReadOnly"`), `{}`, readOnly},
		"a role that only reads":   {"/own", custom, `{"AssignedPrivileges": ["Login", "ConfigureSelf"]}`, readOnly},
		"a vendor's privilege":     {"/own", custom, `{"AssignedPrivileges": ["Login"], "OemPrivileges": ["PowerRestart"]}`, ""},
		"a role that says nothing": {"/own", custom, `{}`, ""},
		"an iLO that allows it":    {"/own", iLO("ReadOnly", true), `{}`, ""},
		"an iLO that does not":     {"/own", iLO("Operator", false), `{}`, readOnly},
		"a directory's account":    {},
		"no ForceOff":              {"/1", system(machine, "/reset", `"On", "GracefulShutdown"`), `{}`, noForceOff},
		"none in ActionInfo":       {"/1", systemWith(actionWithInfo), `{}`, noForceOff},
		"no action at all":         {"/1", system(machine, "", ""), `{}`, noForceOff},
	} {
		t.Run(name, func(t *testing.T) {
			pages := map[string]string{
				"/1": system(machine, "/reset", ""), "/info": actionInfo(`"On"`), "/role": test.role,
				"/redfish/v1/": `{"AccountService": {"@odata.id": "/service"}}`,
				"/service":     `{"Accounts": {"@odata.id": "/accounts"}}`,
				"/accounts":    `{"Members": [{"@odata.id": "/hidden"}, {"@odata.id": "/other"}, {"@odata.id": "/own"}]}`,
				"/other":       `{"UserName": "monitor", "RoleId": "ReadOnly"}`,
			}
			pages[test.page] = test.content
			wantCheck(t, redfishWith(t, "/1", pages, forbid), test.want)
		})
	}
}

// wantCheck wants it to pass if there are no words.
func wantCheck(t *testing.T, c bmc.Config, words string) {
	t.Helper()
	s := open(t, c)
	wantReading(t, s, machine, bmc.On)
	if err := s.Check(t.Context()); words == "" {
		must(t, err)
	} else {
		wantFailure(t, err, bmc.CannotPowerOff, words)
	}
}

func TestRedfishShowsAMessageIDAsText(t *testing.T) {
	for body, want := range map[string]string{
		`{"code": "Base.1.0.GeneralError", "@Message.ExtendedInfo": [{"MessageId": "IDRAC.2.8.PSU501"}]}`: `"IDRAC.2.8.PSU501"`,
		`{"@Message.ExtendedInfo": [{"MessageID": "iLO.0.10.InvalidOperation"}]}`:                         `"iLO.0.10.InvalidOperation"`,
		`{"code": "Base.1.8.ActionNotSupported"}`:                                                         `"Base.1.8.ActionNotSupported"`,
		`{"code": "a\u001b[2J\nb"}`:                                                                       `"a\x1b[2J\nb"`,
		`{"code": "` + strings.Repeat("x", 5000) + `"}`:                                                   `xx".`,
		`{"code": "Base.1.0.` + password + `"}`:                                                           "withheld",
		`"busy"`:                                                                                          "(HTTP 400).",
	} {
		c := redfishWith(t, "/1", map[string]string{"/1": system(machine, "/reset", "")}, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error": `+body+`}`, http.StatusBadRequest)
		})
		wantFailure(t, open(t, c).PowerOff(t.Context()), bmc.DeviceError, want)
	}
}

func TestRedfishReportsOnlyTheStagesOfTheFirmware(t *testing.T) {
	device := bmctest.NewRedfish(t, machine)
	s := open(t, configFor(t, device))
	wantStage := func(state, want string) {
		t.Helper()
		device.SetBootProgress(state)
		if got, err := s.Read(t.Context()); err != nil || got.BootStage != want {
			t.Errorf("%s: got %+v and %v, want the stage %q", state, got, err, want)
		}
	}
	for _, state := range []string{"None", "OEM", "SystemHardwareInitializationComplete", "OSBootStarted", "OSRunning", "anything else"} {
		wantStage(state, "")
	}
	wantStage("MemoryInitializationStarted", "MemoryInitializationStarted")
	device.SetPower(bmc.Off)
	wantStage("MemoryInitializationStarted", "")
}
