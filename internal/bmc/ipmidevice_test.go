package bmc_test

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	ipmi "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/clock"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/google/uuid"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

// Offsets in an RMCP+ packet.
const (
	kindAt    = 5
	payloadAt = 16
	// requestedAuthAt is in an Open Session request, and chosenIntegrityAt in its answer.
	requestedAuthAt   = payloadAt + 12
	chosenIntegrityAt = payloadAt + 24
)

func kindOf(packet []byte) types.PayloadType { return types.PayloadType(packet[kindAt] & 0x3f) }

// quirks are the ways in which an ipmiDevice differs from a good one.
type quirks struct {
	suites    []types.CipherSuiteID
	privilege ipmi.PrivilegeLevel
	// guid is as on the wire, and guidCode is the completion code of the request for it.
	guid     string
	guidCode types.CompletionCode
	// ignores says whether a request is dropped, and answers gives the packets to send in place of one.
	ignores func(request []byte) bool
	answers func(answer []byte) [][]byte
}

// ipmiDevice is go-ipmi's own server, with four session slots, on loopback.
type ipmiDevice struct {
	net.PacketConn
	quirks
	config   bmc.Config
	sessions *ipmi.SessionStore

	mu       sync.Mutex
	requests int
	proposed []types.AuthAlg
	controls []byte
}

func newIPMI(t *testing.T, q quirks) *ipmiDevice {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	d := &ipmiDevice{PacketConn: conn, quirks: q, sessions: ipmi.NewSessionStoreWithOptions(clock.Real, ipmi.WithMaxSessions(4))}
	d.config = bmc.Config{Address: address(t, conn.LocalAddr().String()), Username: "fencer", Password: password}

	hardware := mock.New()
	must(t, hardware.Chassis().SetPower(t.Context(), true))
	controller := ipmi.New(ipmi.DeviceInfo{IPMIVersion: 0x20}, [16]byte{}, hardware)
	controller.Sessions = d.sessions
	if q.suites != nil {
		controller.SetCipherSuites(q.suites)
	}
	user, err := controller.Users.Add(2, d.config.Username)
	must(t, err)
	user.SetPassword([]byte(password))
	user.Enabled = true
	user.ChannelAccess[1] = ipmi.UserChannelAccess{Enabled: true, MaxPrivilege: cmp.Or(q.privilege, ipmi.PrivilegeLevelOperator)}

	registry := handlers.NewRegistry()
	registry.Use(d.recordControls)
	handlers.RegisterAllHandlers(registry)
	guid := uuid.MustParse(cmp.Or(q.guid, "44454c4c420010358058b4c04f4d3232"))
	serveGUID := func(context.Context, *handlers.HandlerContext, []byte) ([]byte, types.CompletionCode, error) {
		return guid[:], q.guidCode, nil
	}
	registry.RegisterFunc(types.CommandGetSystemGUID, serveGUID)
	s := server.NewServer(controller, d, server.WithHandlerRegistry(registry))
	// The server stays up for the sessions that are closed after the test's context has ended.
	go func() { _ = s.Serve(context.Background()) }()
	t.Cleanup(func() { s.Close() })
	return d
}

func (d *ipmiDevice) recordControls(next handlers.Handler) handlers.Handler {
	return handlers.HandlerFunc(func(ctx context.Context, call *handlers.HandlerContext, data []byte) ([]byte, types.CompletionCode, error) {
		if call.Command == types.CommandChassisControl {
			d.mu.Lock()
			d.controls = append(d.controls, data...)
			d.mu.Unlock()
		}
		return next.Handle(ctx, call, data)
	})
}

func (d *ipmiDevice) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		n, from, err := d.PacketConn.ReadFrom(buffer)
		if err != nil {
			return 0, nil, err
		}
		ignored := d.ignores != nil && d.ignores(buffer[:n])
		d.mu.Lock()
		d.requests++
		if kindOf(buffer) == types.PayloadTypeRmcpOpenSessionRequest {
			d.proposed = append(d.proposed, types.AuthAlg(buffer[requestedAuthAt]))
		}
		d.mu.Unlock()
		if !ignored {
			return n, from, nil
		}
	}
}

func (d *ipmiDevice) WriteTo(answer []byte, to net.Addr) (int, error) {
	if d.answers == nil {
		return d.PacketConn.WriteTo(answer, to)
	}
	for _, packet := range d.answers(answer) {
		if _, err := d.PacketConn.WriteTo(packet, to); err != nil {
			return 0, err
		}
	}
	return len(answer), nil
}

func (d *ipmiDevice) requestCount() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests
}

// seen returns the algorithms proposed, without repeats, and the chassis controls carried out.
func (d *ipmiDevice) seen() (proposed []types.AuthAlg, controls []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Compact(slices.Clone(d.proposed)), slices.Clone(d.controls)
}

func (d *ipmiDevice) wantFreeSlots(t *testing.T) {
	t.Helper()
	eventually(t, "all slots to be free", func() bool { return d.sessions.Count() == 0 })
}
