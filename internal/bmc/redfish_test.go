package bmc_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
)

func TestRedfishSwitchesHardAndReadsAfresh(t *testing.T) {
	device := bmctest.NewRedfish(t, machine)
	s := open(t, configFor(t, device))
	wantReading(t, s, machine, bmc.On)
	must(t, s.PowerOff(t.Context()))
	wantReading(t, s, machine, bmc.Off)
	must(t, s.PowerOn(t.Context()))
	device.SetUUID(otherMachine)
	wantReading(t, s, otherMachine, bmc.On)
	if got := device.Commands(); !slices.Equal(got, []string{"ForceOff", "On"}) {
		t.Errorf("the device received %v", got)
	}
}

func TestRedfishReportsALaggingMachineAsItIs(t *testing.T) {
	device := bmctest.NewRedfish(t, machine)
	device.OnCommand(func(string) int { return http.StatusAccepted })
	s := open(t, configFor(t, device))
	must(t, s.PowerOff(t.Context()))
	wantReading(t, s, machine, bmc.On)
	for state, want := range map[bmc.Power]bmc.Power{
		"PoweringOff": bmc.PoweringOff, "Off": bmc.Off, "PoweringOn": bmc.PoweringOn,
		"Paused": bmc.On, "Hibernating": bmc.Unknown, "": bmc.Unknown,
	} {
		device.SetPower(state)
		wantReading(t, s, machine, want)
	}
}

func TestRedfishRefusalIsReportedAndNotRetried(t *testing.T) {
	device := bmctest.NewRedfish(t, machine)
	device.SetPower(bmc.Off)
	device.OnCommand(func(string) int { return http.StatusConflict })
	s := open(t, configFor(t, device))
	wantFailure(t, s.PowerOff(t.Context()), bmc.DeviceError, "HTTP 409")
	wantReading(t, s, machine, bmc.Off)
	if got := device.Commands(); !slices.Equal(got, []string{"ForceOff"}) {
		t.Errorf("the device received %v", got)
	}
}

func TestRedfishCallsEndWithTheirContextAndLeaveNoCommand(t *testing.T) {
	device := bmctest.NewRedfish(t, machine)
	c := configFor(t, device)
	s := open(t, c)
	device.SetHanging(true)
	for _, call := range everyCall(s, c) {
		cancelOnceBusy(t, device.Requests, call)
	}
	device.SetHanging(false)
	wantReading(t, s, machine, bmc.On)
	if got := device.Commands(); len(got) > 0 {
		t.Errorf("the device received %v", got)
	}
}

func TestRedfishNamesAWrongPasswordOrPath(t *testing.T) {
	device := bmctest.NewRedfish(t, machine)
	c := configFor(t, device)
	c.Password = "wrong"
	wantNoReading(t, c, bmc.Unauthorized, "credentials")
	c = configFor(t, device)
	c.Address = address(t, device.Address+"0")
	wantNoReading(t, c, bmc.MachineNotFound, "HTTP 404")
}

const systems = "/redfish/v1/Systems"

// redfishWith starts a device that serves the pages, and passes other requests on.
func redfishWith(t *testing.T, path string, pages map[string]string, otherwise http.HandlerFunc) bmc.Config {
	host, caBundle := serveTLS(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch page, ok := pages[r.URL.RequestURI()]; {
		case !ok && r.URL.Path == "/redfish/v1/":
			fmt.Fprint(w, `{}`)
		case ok:
			w.Header().Set("ETag", `"1"`)
			fmt.Fprint(w, page)
		default:
			otherwise(w, r)
		}
	})
	return bmc.Config{Address: address(t, "redfish://"+host+path), Username: "fencer", Password: password, CABundle: caBundle}
}

func system(uuid, resetTarget, allowed string) string {
	return fmt.Sprintf(`{"@odata.type": "#ComputerSystem.v1_5_0.ComputerSystem", "UUID": %q, "PowerState": "On",
		"Actions": {"#ComputerSystem.Reset": {"target": %q, "ResetType@Redfish.AllowableValues": [%s]}}}`, uuid, resetTarget, allowed)
}

func TestRedfishChoosesASystemByIdentityOrNotAtAll(t *testing.T) {
	const (
		both  = `{"Members": [{"@odata.id": "/a"}, {"@odata.id": "/b"}]}`
		first = `{"Members": [{"@odata.id": "/a"}], "Members@odata.nextLink": "/more"}`
	)
	for name, test := range map[string]struct {
		list, uuid string
		want       bmc.Cause
	}{
		"the only one":            {`{"Members": [{"@odata.id": "/b"}]}`, "", ""},
		"the second":              {both, machine, ""},
		"on the second page":      {first, machine, ""},
		"no UUID":                 {both, "", bmc.SeveralSystems},
		"no UUID, and two pages":  {first, "", bmc.SeveralSystems},
		"another UUID":            {both, "9f1c2a6e-77d0-4b1e-a3c5-000000000001", bmc.SeveralSystems},
		"two with the UUID":       {`{"Members": [{"@odata.id": "/b"}, {"@odata.id": "/twin"}]}`, machine, bmc.SeveralSystems},
		"one that cannot be read": {`{"Members": [{"@odata.id": "/a"}, {"@odata.id": "/gone"}]}`, machine, bmc.MachineNotFound},
		"none":                    {`{"Members": []}`, machine, bmc.MachineNotFound},
		"pages in a circle":       {`{"Members@odata.nextLink": "` + systems + `"}`, machine, bmc.DeviceError},
	} {
		t.Run(name, func(t *testing.T) {
			c := redfishWith(t, "", map[string]string{
				systems: test.list, "/more": `{"Members": [{"@odata.id": "/b"}]}`,
				"/a": system(otherMachine, "", ""), "/b": system(machine, "", ""), "/twin": system(machine, "", ""),
			}, http.NotFound)
			c.UUIDs = []string{test.uuid}
			if test.want == "" {
				wantReading(t, open(t, c), machine, bmc.On)
			} else {
				wantNoReading(t, c, test.want, "")
			}
		})
	}
}

func TestRedfishDoesNotTakeAChassisForTheMachine(t *testing.T) {
	const chassis = `{"@odata.type": "#Chassis.v1_0_0.Chassis", "PowerState": "Off"}`
	c := redfishWith(t, "/chassis", map[string]string{"/chassis": chassis}, http.NotFound)
	wantNoReading(t, c, bmc.MachineNotFound, "not that of a system")
}

func TestRedfishUsesNoCycleOrShutdownInPlaceOfAHardOff(t *testing.T) {
	commands := make(chan string, 10)
	pages := map[string]string{"/1": system(machine, "/reset", `"ForceOn", "PowerCycle", "GracefulShutdown", "PushPowerButton"`)}
	s := open(t, redfishWith(t, "/1", pages, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		commands <- string(body) + r.Header.Get("If-Match")
	}))
	wantFailure(t, s.PowerOff(t.Context()), bmc.DeviceError, "ForceOff")
	must(t, s.PowerOn(t.Context()))
	if got := <-commands; got != `{"ResetType":"ForceOn"}` {
		t.Errorf("the device received %s", got)
	}
}

func TestRedfishTakesNoSessionSlot(t *testing.T) {
	var sessions, polls atomic.Int32
	c := redfishWith(t, "/1", nil, func(w http.ResponseWriter, r *http.Request) {
		_, _, basic := r.BasicAuth()
		switch {
		case !basic || strings.Contains(r.URL.Path, "Session"):
			sessions.Add(1)
		case polls.Add(1)%5 == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, system(machine, "", ""))
		}
	})
	failed := 0
	for range 100 {
		if _, err := readWithin(t.Context(), c); err != nil {
			failed++
		}
	}
	if failed != 20 || sessions.Load() != 0 {
		t.Errorf("%d polls failed and %d requests needed a session, want 20 and 0", failed, sessions.Load())
	}
}

func TestRedfishSurvivesAnAnswerOfNull(t *testing.T) {
	wantNoReading(t, redfishWith(t, "/1", map[string]string{"/1": "null"}, http.NotFound), bmc.MachineNotFound, "not that of a system")
}
