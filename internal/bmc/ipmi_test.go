package bmc_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ipmi "github.com/bougou/go-ipmi/pkg/bmc"
	wire "github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

var (
	only17      = []types.AuthAlg{types.AuthAlg_HMAC_SHA256}
	from17Down3 = []types.AuthAlg{types.AuthAlg_HMAC_SHA256, types.AuthAlg_HMAC_SHA1}
)

// changing alters the answers of one kind.
func changing(kind types.PayloadType, change func(answer []byte) []byte) func([]byte) [][]byte {
	return func(answer []byte) [][]byte {
		if kindOf(answer) == kind {
			answer = change(answer)
		}
		return [][]byte{answer}
	}
}

func TestIPMISwitchesHardAndReadsAfresh(t *testing.T) {
	device := newIPMI(t, quirks{})
	s := open(t, device.config)
	wantReading(t, s, machine, bmc.On)
	must(t, s.PowerOff(t.Context()))
	wantReading(t, s, machine, bmc.Off)
	must(t, s.PowerOn(t.Context()))
	wantReading(t, s, machine, bmc.On)
	if proposed, controls := device.seen(); !slices.Equal(proposed, only17) || !slices.Equal(controls, []byte{0, 1}) {
		t.Errorf("the device saw %v and the controls %v, want suite 17, power down and power up", proposed, controls)
	}
}

func TestIPMIFallsBackFromSuite17To3(t *testing.T) {
	const rakp2WithSHA256 = payloadAt + 40 + 32
	for name, q := range map[string]quirks{
		"17 is refused": {suites: []types.CipherSuiteID{0, 3}},
		"17 is ignored": {ignores: func(request []byte) bool {
			return kindOf(request) == types.PayloadTypeRmcpOpenSessionRequest && request[requestedAuthAt] == byte(types.AuthAlg_HMAC_SHA256)
		}},
		"17 is offered and broken": {answers: changing(types.PayloadTypeRAKPMessage2, func(answer []byte) []byte {
			if len(answer) == rakp2WithSHA256 {
				answer[len(answer)-1]++
			}
			return answer
		})},
		"queries outside a session are ignored": {suites: []types.CipherSuiteID{3}, ignores: func(request []byte) bool {
			return request[kindAt] == byte(types.PayloadTypeIPMI)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			device := newIPMI(t, q)
			// Less than the wait for suite 17, which must shrink to leave time for 3.
			ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
			defer cancel()
			_, err := readWithin(ctx, device.config)
			must(t, err)
			if proposed, _ := device.seen(); !slices.Equal(proposed, from17Down3) {
				t.Errorf("the device saw %v", proposed)
			}
			device.wantFreeSlots(t)
		})
	}
}

func TestIPMIRefusesASessionWithoutIntegrity(t *testing.T) {
	for name, q := range map[string]quirks{
		"only weak suites": {suites: []types.CipherSuiteID{0, 1}},
		"the device picks none": {answers: changing(types.PayloadTypeRmcpOpenSessionResponse, func(answer []byte) []byte {
			answer[chosenIntegrityAt] = byte(types.IntegrityAlg_None)
			return answer
		})},
		"a refusal in two bytes": {
			suites: []types.CipherSuiteID{0},
			answers: changing(types.PayloadTypeRmcpOpenSessionResponse, func(answer []byte) []byte {
				return wire.BuildRMCPPlusPacket(answer[kindAt], 0, 0, 0, answer[payloadAt:payloadAt+2])
			}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			device := newIPMI(t, q)
			wantNoReading(t, device.config, bmc.HandshakeFailed, "17")
			if proposed, _ := device.seen(); !slices.Equal(proposed, from17Down3) {
				t.Errorf("the device saw %v", proposed)
			}
			device.wantFreeSlots(t)
		})
	}
}

func TestIPMIIgnoresStrayPackets(t *testing.T) {
	device := newIPMI(t, quirks{answers: func(answer []byte) [][]byte {
		packets := [][]byte{{6}, wire.BuildRMCPPlusPacket(0, types.PayloadFlagEncrypted, 0, 0, []byte("short"))}
		// Unsigned answers that say "off", for whichever request is waiting.
		for sequence := range uint8(8) {
			status := types.CommandGetChassisStatus
			off := wire.BuildIPMIResponse(uint8(status.NetFn), status.ID, sequence, 0, []byte{0, 0, 0})
			packets = append(packets, wire.BuildRMCPPlusPacket(0, 0, 0, 0, off))
		}
		return append(packets, answer, answer)
	}})
	wantReading(t, open(t, device.config), machine, bmc.On)
}

func TestIPMIReadsEachByteOrderOfTheGUID(t *testing.T) {
	// Read backwards, this one is a valid UUID too.
	const ambiguous = "9f1c2a6e-77d0-4b91-a3c5-0e8d6b2f4a91"
	for name, test := range map[string]struct{ wire, hint, want string }{
		"SMBIOS":            {"44454c4c420010358058b4c04f4d3232", "", machine},
		"RFC 4122":          {"4c4c4544004235108058b4c04f4d3232", "", machine},
		"IPMI":              {"32324d4fc0b458801035420044454c4c", "", machine},
		"IPMI, with a hint": {"914a2f6b8d0ec5a3914bd0776e2a1c9f", ambiguous, ambiguous},
		"another machine":   {"44454c4c420010358058b4c04f4d3232", otherMachine, machine},
	} {
		c := newIPMI(t, quirks{guid: test.wire}).config
		c.UUIDs = []string{test.hint}
		if got, err := readWithin(t.Context(), c); err != nil || !sameMachine(got.UUID, test.want) {
			t.Errorf("%s: got %q and %v, want %s", name, got.UUID, err, test.want)
		}
	}
}

func TestIPMITellsAMissingGUIDFromAFailure(t *testing.T) {
	wantReading(t, open(t, newIPMI(t, quirks{guidCode: types.CodeInvalidCommand}).config), "", bmc.On)
	wantNoReading(t, newIPMI(t, quirks{guidCode: types.CodeNodeBusy}).config, bmc.DeviceError, "0xc0")
}

func TestIPMINamesABadAccount(t *testing.T) {
	// The refusal of suite 3 must not hide what 17 found.
	c := newIPMI(t, quirks{suites: []types.CipherSuiteID{17}}).config
	c.Password = "wrong"
	wantNoReading(t, c, bmc.Unauthorized, "credentials")
	c.Username, c.Password = "nobody", password
	wantNoReading(t, c, bmc.Unauthorized, "credentials")
	c.Password = strings.Repeat("x", 21)
	wantNoReading(t, c, bmc.Unauthorized, "at most")
	wantNoReading(t, newIPMI(t, quirks{privilege: ipmi.PrivilegeLevelUser}).config, bmc.Unauthorized, "Operator")
}

func TestIPMINamesAFullDevice(t *testing.T) {
	c := newIPMI(t, quirks{}).config
	for range 4 {
		open(t, c)
	}
	wantNoReading(t, c, bmc.DeviceError, "no free session slot")
}

func TestIPMILeaksNoSlot(t *testing.T) {
	// The device goes silent for one request, which is each step of a login and a read in turn.
	var countdown atomic.Int32
	var cancelPoll atomic.Pointer[context.CancelFunc]
	device := newIPMI(t, quirks{ignores: func([]byte) bool {
		if countdown.Add(-1) != 0 {
			return false
		}
		(*cancelPoll.Load())()
		return true
	}})
	for poll := range 100 {
		ctx, cancel := context.WithCancel(t.Context())
		cancelPoll.Store(&cancel)
		c, step, want := device.config, poll%10, bmc.Cause("")
		switch {
		case step == 0:
			c.Password, want = "wrong", bmc.Unauthorized
		// A login that ends before the device's challenge cannot be aborted, and is left to time out.
		case step >= 3 && step <= 6:
			countdown.Store(int32(step))
			want = bmc.Unreachable
		}
		if _, err := readWithin(ctx, c); bmc.CauseOf(err) != want {
			t.Fatalf("poll %d: got %v, want %q", poll, err, want)
		}
		cancel()
		device.wantFreeSlots(t)
	}
}

func TestIPMICallsEndWithTheirContextAndLeaveNoCommand(t *testing.T) {
	t.Parallel()
	var silent atomic.Bool
	device := newIPMI(t, quirks{ignores: func([]byte) bool { return silent.Load() }})
	for i := range everyCall(open(t, device.config), device.config) {
		s := open(t, device.config)
		silent.Store(true)
		cancelOnceBusy(t, device.requestCount, everyCall(s, device.config)[i])
		silent.Store(false)
		s.Close()
	}
	if _, controls := device.seen(); len(controls) > 0 {
		t.Errorf("the device carried out %v", controls)
	}
}

func TestIPMICloseGivesUpOnASilentDevice(t *testing.T) {
	t.Parallel()
	var silent atomic.Bool
	s := open(t, newIPMI(t, quirks{ignores: func([]byte) bool { return silent.Load() }}).config)
	silent.Store(true)
	start := time.Now()
	s.Close()
	if took := time.Since(start); took > 4*time.Second {
		t.Errorf("Close took %s", took)
	}
}
