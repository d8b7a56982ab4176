// Package bmctest has a Redfish device for tests.
package bmctest

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

const (
	systemPath     = "/redfish/v1/Systems/1"
	resetPath      = systemPath + "/Actions/ComputerSystem.Reset"
	accountService = "/redfish/v1/AccountService"
	accountsPath   = accountService + "/Accounts"
)

// Redfish is a device with one system, on loopback with TLS. Its methods are safe for concurrent use.
type Redfish struct {
	Address, Username, Password string
	CABundle                    []byte

	mu       sync.Mutex
	uuid     string
	power    bmc.Power
	stage    string
	readOnly bool
	commands []string
	// strays is how many more requests are refused although their password is right.
	strays    int
	onCommand func(resetType string) (httpStatus int)
	requests  int
	// resumed is nil unless requests hang, and is closed when they no longer do.
	resumed chan struct{}
}

// NewRedfish starts a device whose machine is on. It stops when the test ends.
func NewRedfish(t testing.TB, uuid string) *Redfish {
	t.Helper()
	r := &Redfish{Username: "fencer", Password: rand.Text(), uuid: uuid, power: bmc.On}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /redfish/v1/{$}", serve(object{"Systems": link("/redfish/v1/Systems"), "AccountService": link(accountService)}))
	mux.HandleFunc("GET "+accountService, r.authorized(serve(object{"Accounts": link(accountsPath)})))
	mux.HandleFunc("GET "+accountsPath, r.authorized(serve(object{"Members": []object{link(accountsPath + "/1")}})))
	mux.HandleFunc("GET "+accountsPath+"/1", r.authorized(r.serveAccount))
	mux.HandleFunc("GET /redfish/v1/Systems", r.authorized(serve(object{"Members": []object{link(systemPath)}})))
	mux.HandleFunc("GET "+systemPath, r.authorized(r.serveSystem))
	mux.HandleFunc("POST "+resetPath, r.authorized(r.serveReset))

	server := httptest.NewUnstartedServer(r.admit(mux))
	// Clients that distrust the certificate or give up are expected.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		r.SetHanging(false)
		server.Close()
	})
	r.Address = "redfish://" + server.Listener.Addr().String() + systemPath
	r.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return r
}

// SetPower sets the state that the device reports.
func (r *Redfish) SetPower(power bmc.Power) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.power = power
}

// Power returns the state that the device reports.
func (r *Redfish) Power() bmc.Power {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.power
}

// SetUUID sets the identity that the device reports.
func (r *Redfish) SetUUID(uuid string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.uuid = uuid
}

// SetBootProgress sets the LastState that the device reports, such as MemoryInitializationStarted.
func (r *Redfish) SetBootProgress(state string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stage = state
}

// SetReadOnly sets whether the account's role is reported as ReadOnly.
func (r *Redfish) SetReadOnly(readOnly bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readOnly = readOnly
}

// RefuseNext answers that many requests with 401, whatever their password.
func (r *Redfish) RefuseNext(requests int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.strays = requests
}

// Commands returns the ResetTypes received so far, refused ones too.
func (r *Redfish) Commands() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.commands)
}

// OnCommand replaces the default of switching at once, and nil restores it. The function may call the device's methods.
func (r *Redfish) OnCommand(handle func(resetType string) (httpStatus int)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onCommand = handle
}

// SetHanging makes requests hang until it is unset. One whose client has given up by then has no effect.
func (r *Redfish) SetHanging(hanging bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case hanging && r.resumed == nil:
		r.resumed = make(chan struct{})
	case !hanging && r.resumed != nil:
		close(r.resumed)
		r.resumed = nil
	}
}

// Requests returns how many HTTP requests have arrived, hanging and refused ones too.
func (r *Redfish) Requests() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}
