package bmc_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
)

const (
	machine      = "4c4c4544-0042-3510-8058-b4c04f4d3232"
	otherMachine = "9f1c2a6e-77d0-4b1e-a3c5-0e8d6b2f4a91"
	password     = "marker/+&pw"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func address(t *testing.T, text string) bmc.Address {
	t.Helper()
	a, err := bmc.ParseAddress(text)
	must(t, err)
	return a
}

func configFor(t *testing.T, device *bmctest.Redfish) bmc.Config {
	t.Helper()
	return bmc.Config{Address: address(t, device.Address), Username: device.Username, Password: device.Password, CABundle: device.CABundle}
}

// dial is bmc.Open, for Proxmox too.
func dial(ctx context.Context, c bmc.Config) (bmc.Session, error) {
	if !c.Address.OnPlatform() {
		return bmc.Open(ctx, c)
	}
	platform, err := bmc.OpenProxmox(c)
	if err != nil {
		return nil, err
	}
	return platform.Session(c.Address.Machine()), nil
}

func open(t *testing.T, c bmc.Config) bmc.Session {
	t.Helper()
	// Every test so checks that a session outlives the context that opened it.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, err := dial(ctx, c)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

// readWithin opens a session, reads, and closes it.
func readWithin(ctx context.Context, c bmc.Config) (bmc.Reading, error) {
	s, err := dial(ctx, c)
	if err != nil {
		return bmc.Reading{}, err
	}
	defer s.Close()
	return s.Read(ctx)
}

func wantReading(t *testing.T, s bmc.Session, uuid string, power bmc.Power) {
	t.Helper()
	got, err := s.Read(t.Context())
	must(t, err)
	if want := (bmc.Reading{UUID: uuid, Power: power}); got != want {
		t.Fatalf("read %+v, want %+v", got, want)
	}
}

func wantNoReading(t *testing.T, c bmc.Config, cause bmc.Cause, words string) {
	t.Helper()
	reading, err := readWithin(t.Context(), c)
	wantFailure(t, err, cause, words)
	if reading.Power == bmc.Off {
		t.Fatal("a failed read says Off")
	}
}

// wantFailure also checks that the message is fit for a condition.
func wantFailure(t *testing.T, err error, cause bmc.Cause, words string) {
	t.Helper()
	if got := bmc.CauseOf(err); err == nil || got != cause || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %s (%v), want %s with %q", got, err, cause, words)
	}
	if m := err.Error(); len(m) > 300 || !strings.HasSuffix(m, ".") || m[0] < 'A' || m[0] > 'Z' {
		t.Fatalf("%q is not a short sentence", m)
	}
}

// serveTLS starts a server on loopback, and returns its host:port and its certificate. config may be nil.
func serveTLS(t *testing.T, config *tls.Config, handler http.HandlerFunc) (host string, caBundle []byte) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = config
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// eventually waits for something that another goroutine is about to do.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(10 * time.Second)
	for tick := time.Tick(time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// cancelOnceBusy cancels a call when the device has its request, and checks that the call then ends.
func cancelOnceBusy(t *testing.T, requests func() int, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	before, result := requests(), make(chan error, 1)
	go func() { result <- call(ctx) }()
	eventually(t, "the request", func() bool { return requests() > before })
	cancel()
	eventually(t, "the call to end", func() bool { return len(result) > 0 })
	err := <-result
	wantFailure(t, err, bmc.Unreachable, "in time")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not wrap the context's error", err)
	}
}

// everyCall lists a session's calls, and the opening and reading of a new one.
func everyCall(s bmc.Session, c bmc.Config) []func(context.Context) error {
	return []func(context.Context) error{
		func(ctx context.Context) error { _, err := readWithin(ctx, c); return err },
		func(ctx context.Context) error { _, err := s.Read(ctx); return err },
		s.PowerOff,
		s.PowerOn,
	}
}
