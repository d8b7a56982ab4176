package bmc_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

const sessions = "/redfish/v1/SessionService/Sessions"

// gate is how a guardedDevice lets requests in.
type gate struct {
	noBasic, noSessions, closedRoot bool
	// loginStatus answers a login with a wrong password, if it is not 401.
	loginStatus int
	// stray answers the next request that is let in.
	stray    int
	password string
	// tokens holds the open sessions.
	tokens map[string]bool
	// failures counts the wrong passwords since the last right one, as a device does that locks accounts.
	failures, logins, commands int
}

// guardedDevice is a Redfish device that is particular about logins.
type guardedDevice struct {
	config bmc.Config
	mu     sync.Mutex
	gate   gate
}

func newGuarded(t *testing.T, g gate) *guardedDevice {
	g.password, g.tokens = password, map[string]bool{}
	d := &guardedDevice{gate: g}
	host, caBundle := serveTLS(t, nil, func(w http.ResponseWriter, r *http.Request) { d.with(func(g *gate) { g.serve(w, r) }) })
	d.config = bmc.Config{Address: address(t, "redfish://"+host+"/1"), Username: "fencer", Password: password, CABundle: caBundle}
	d.config.Logins = new(bmc.Logins)
	return d
}

// with returns a copy of the gate as fn leaves it.
func (d *guardedDevice) with(fn func(*gate)) gate {
	d.mu.Lock()
	defer d.mu.Unlock()
	fn(&d.gate)
	g := d.gate
	g.tokens = maps.Clone(g.tokens)
	return g
}

func (d *guardedDevice) state() gate { return d.with(func(*gate) {}) }

func (g *gate) accepts(given string) bool {
	if g.failures++; given == g.password {
		g.failures = 0
	}
	return given == g.password
}

func (g *gate) serve(w http.ResponseWriter, r *http.Request) {
	_, given, basic := r.BasicAuth()
	switch {
	case r.URL.Path == "/redfish/v1/" && !g.closedRoot:
		fmt.Fprint(w, `{}`)
	case r.URL.Path == sessions:
		g.login(w, r)
	case !g.tokens[r.Header.Get("X-Auth-Token")] && (!basic || !g.accepts(given) || g.noBasic):
		w.WriteHeader(http.StatusUnauthorized)
	case g.stray != 0:
		w.WriteHeader(g.stray)
		g.stray = 0
	case r.Method == http.MethodDelete:
		delete(g.tokens, strings.TrimPrefix(r.URL.Path, sessions+"/"))
	case r.Method == http.MethodPost:
		g.commands++
	default:
		fmt.Fprint(w, system(machine, "/reset", ""))
	}
}

func (g *gate) login(w http.ResponseWriter, r *http.Request) {
	var account struct{ Password string }
	switch err := json.NewDecoder(r.Body).Decode(&account); {
	case g.noSessions:
		w.WriteHeader(http.StatusNotFound)
	case err == nil && g.accepts(account.Password):
		g.logins++
		token := fmt.Sprint("token", g.logins)
		g.tokens[token] = true
		w.Header().Set("X-Auth-Token", token)
		// As behind a proxy, the device does not know the port that it is reached at.
		w.Header().Set("Location", "https://127.0.0.1"+sessions+"/"+token)
		w.WriteHeader(http.StatusCreated)
	case g.loginStatus != 0:
		w.WriteHeader(g.loginStatus)
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
}

var gates = map[string]gate{
	"both ways":                    {},
	"no sessions":                  {noSessions: true},
	"no basic authentication":      {noBasic: true},
	"a root that needs a password": {closedRoot: true},
	"a root that needs a session":  {closedRoot: true, noBasic: true},
	"a login that is refused 400":  {noBasic: true, loginStatus: http.StatusBadRequest},
}

func forEachGate(t *testing.T, test func(*testing.T, *guardedDevice)) {
	t.Parallel()
	for name, g := range gates {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newGuarded(t, g))
		})
	}
}

func TestRedfishLogsInAsTheDeviceWantsAndLogsOut(t *testing.T) {
	forEachGate(t, func(t *testing.T, d *guardedDevice) {
		s := open(t, d.config)
		wantReading(t, s, machine, bmc.On)
		wantReading(t, s, machine, bmc.On)
		must(t, s.PowerOff(t.Context()))
		s.Close()
		if g := d.state(); len(g.tokens) > 0 || g.commands != 1 || g.logins > 1 || (g.logins == 1) != g.noBasic {
			t.Errorf("the device is left at %+v", g)
		}
	})
}

func TestRedfishOutlastsAStrayRefusalAndAnExpiredSession(t *testing.T) {
	forEachGate(t, func(t *testing.T, d *guardedDevice) {
		// The first comes before the password is known to work, as after a change of leader.
		// Without basic authentication, the one retry goes to finding out that a session is needed.
		if !d.state().noBasic {
			d.with(func(g *gate) { g.stray = http.StatusForbidden })
		}
		s := open(t, d.config)
		wantReading(t, s, machine, bmc.On)
		for _, mishap := range []func(*gate){
			func(g *gate) { g.stray = http.StatusUnauthorized },
			func(g *gate) { g.stray = http.StatusForbidden },
			func(g *gate) { clear(g.tokens) },
		} {
			d.with(mishap)
			wantReading(t, s, machine, bmc.On)
		}
		s.Close()
		if g := d.state(); len(g.tokens) > 0 {
			t.Errorf("the sessions %v are left open", g.tokens)
		}
	})
}

func TestARefusedCommandIsNotSentAgain(t *testing.T) {
	d := newGuarded(t, gate{})
	s := open(t, d.config)
	wantReading(t, s, machine, bmc.On)
	d.with(func(g *gate) { g.stray = http.StatusUnauthorized })
	wantFailure(t, s.PowerOff(t.Context()), bmc.Unauthorized, "HTTP 401")
	if g := d.state(); g.commands > 0 {
		t.Errorf("the device carried out %d commands", g.commands)
	}
}

func TestAWrongPasswordIsSentTwiceAndThenOnceForEachQuestion(t *testing.T) {
	forEachGate(t, func(t *testing.T, d *guardedDevice) {
		wantRefusals := func() {
			t.Helper()
			for question := range 4 {
				wantNoReading(t, d.config, bmc.Unauthorized, "credentials")
				if got, want := d.state().failures, question+2; got != want {
					t.Fatalf("the device has counted %d failed logins, want %d", got, want)
				}
			}
		}
		d.config.Password = "mistyped"
		wantRefusals()
		d.config.Password = password
		_, err := readWithin(t.Context(), d.config)
		must(t, err)
		d.with(func(g *gate) { g.password = "changed on the device" })
		wantRefusals()
	})
}

func TestRedfishFollowsADeviceWhoseBasicAuthenticationIsTurnedOff(t *testing.T) {
	t.Parallel()
	d := newGuarded(t, gate{})
	wantReading(t, open(t, d.config), machine, bmc.On)
	d.with(func(g *gate) { g.noBasic = true })
	wantNoReading(t, d.config, bmc.Unauthorized, "credentials")
	wantReading(t, open(t, d.config), machine, bmc.On)
}

func TestRedfishDoesNotKeepToALoginThatHasNeverWorked(t *testing.T) {
	var strayed atomic.Bool
	c := redfishWith(t, "/1", nil, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == sessions:
			http.Redirect(w, r, "/login.html", http.StatusFound)
		case !strayed.Swap(true):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, system(machine, "", ""))
		}
	})
	c.Logins = new(bmc.Logins)
	wantNoReading(t, c, bmc.DeviceError, "redirected")
	wantReading(t, open(t, c), machine, bmc.On)
}
