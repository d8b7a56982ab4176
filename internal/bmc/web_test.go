package bmc_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/internal/bmc/bmctest"
)

// overHTTPS runs a test for both drivers that use HTTPS, against a server at host.
func overHTTPS(t *testing.T, host string, caBundle []byte, test func(*testing.T, bmc.Config)) {
	for _, scheme := range []string{"redfish", "proxmox"} {
		t.Run(scheme, func(t *testing.T) {
			test(t, bmc.Config{Address: address(t, scheme+"://"+host+"/101"), Username: tokenID, Password: password, CABundle: caBundle})
		})
	}
}

func TestACertificateMustBeTrustedOrWaived(t *testing.T) {
	for name, c := range map[string]bmc.Config{"redfish": configFor(t, bmctest.NewRedfish(t, machine)), "proxmox": newProxmox(t).config} {
		t.Run(name, func(t *testing.T) {
			c.CABundle = []byte("not PEM")
			wantNoReading(t, c, bmc.InvalidCABundle, "PEM")
			c.CABundle = nil
			wantNoReading(t, c, bmc.CertificateUntrusted, "certificate is not trusted")
			c.InsecureSkipVerify = true
			wantReading(t, open(t, c), machine, bmc.On)
		})
	}
}

func TestOldTLSIsRefusedWithItsCause(t *testing.T) {
	for name, config := range map[string]*tls.Config{
		"version":      {MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11},
		"key exchange": {MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}},
	} {
		t.Run(name, func(t *testing.T) {
			host, caBundle := serveTLS(t, config, http.NotFound)
			overHTTPS(t, host, caBundle, func(t *testing.T, c bmc.Config) {
				c.InsecureSkipVerify = true
				wantNoReading(t, c, bmc.HandshakeFailed, name)
			})
		})
	}
}

func TestAPortWithoutTLSOrWithoutAServerIsNamed(t *testing.T) {
	plain := httptest.NewServer(http.NotFoundHandler())
	host := plain.Listener.Addr().String()
	overHTTPS(t, host, nil, func(t *testing.T, c bmc.Config) { wantNoReading(t, c, bmc.HandshakeFailed, "does not speak TLS") })
	plain.Close()
	overHTTPS(t, host, nil, func(t *testing.T, c bmc.Config) { wantNoReading(t, c, bmc.Unreachable, "connection refused") })
}

func TestNoRedirectLeavesTheDevice(t *testing.T) {
	var strays atomic.Int32
	count := func(http.ResponseWriter, *http.Request) { strays.Add(1) }
	other, _ := serveTLS(t, nil, count)
	plain := httptest.NewServer(http.HandlerFunc(count))
	defer plain.Close()
	for _, target := range []string{"https://" + other, plain.URL, "http://SELF"} {
		host, caBundle := serveTLS(t, nil, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, strings.Replace(target, "SELF", r.Host, 1), http.StatusTemporaryRedirect)
		})
		overHTTPS(t, host, caBundle, func(t *testing.T, c bmc.Config) { wantNoReading(t, c, bmc.DeviceError, "not followed") })
	}
	for _, link := range []string{"https://" + other + "/reset", "//" + other + "/reset", "@" + other + "/reset"} {
		c := redfishWith(t, "/1", map[string]string{"/1": system(machine, link, "")}, http.NotFound)
		wantFailure(t, open(t, c).PowerOff(t.Context()), bmc.DeviceError, "not followed")
	}
	if strays.Load() > 0 {
		t.Error("a request reached another server")
	}
}

func TestARedirectOnTheDeviceServesAReadButNotACommand(t *testing.T) {
	s := open(t, redfishWith(t, "/1", map[string]string{"/1/": system(machine, "/reset", "")}, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/1/", http.StatusFound)
	}))
	wantReading(t, s, machine, bmc.On)
	wantFailure(t, s.PowerOff(t.Context()), bmc.DeviceError, "redirected the command")
}

func TestAnEchoedPasswordReachesNoErrorOrLog(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	forms := []string{password, url.QueryEscape(password), base64.StdEncoding.EncodeToString([]byte(tokenID + ":" + password))}
	for _, answer := range []string{
		"HTTP/1.1 401 ECHO\r\n\r\nECHO",
		"HTTP/1.1 500 ECHO\r\n\r\n{\"error\": {\"message\": \"ECHO\"}}",
		"HTTP/1.1 400 Bad\r\n\r\n{\"error\": {\"code\": \"ECHO\"}}",
		"HTTP/1.1 304 ECHO\r\n\r\n",
		"HTTP/1.1 302 Found\r\nLocation: /ECHO\r\n\r\n",
		"HTTP/1.1 200 OK\r\n\r\nECHO",
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n{ECHO",
		"HTTP/1.1 200 OK\r\nECHO\r\n\r\n",
		"ECHO\r\n\r\n",
	} {
		host, caBundle := serveTLS(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, strings.ReplaceAll(answer, "ECHO", strings.Join(forms, ",")))
				conn.Close()
			}
		})
		overHTTPS(t, host, caBundle, func(t *testing.T, c bmc.Config) {
			_, err := readWithin(t.Context(), c)
			if err == nil {
				t.Fatalf("%q gave a reading", answer)
			}
			wantFailure(t, err, bmc.CauseOf(err), "The device")
			log.Printf("%v %#v %v", err, err, errors.Unwrap(err))
		})
	}
	// This also waits for a line that is being written.
	log.SetOutput(io.Discard)
	for _, form := range forms {
		if strings.Contains(logged.String(), form) {
			t.Errorf("%q is in:\n%s", form, &logged)
		}
	}
}

func TestTextInPlaceOfAUUIDIsDropped(t *testing.T) {
	wantReading(t, open(t, configFor(t, bmctest.NewRedfish(t, password))), "", bmc.On)
}

// A reset, unlike a normal close, makes the kernel drop what it has not yet delivered.
func TestACancelledCallResetsItsConnection(t *testing.T) {
	for _, scheme := range []string{"redfish+http", "redfish"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		var requests atomic.Int32
		ended := make(chan error, 1)
		go func() {
			conn, err := listener.Accept()
			if err == nil {
				defer conn.Close()
				_, _ = conn.Read(make([]byte, 1))
				requests.Add(1)
				_, err = io.ReadAll(conn)
			}
			ended <- err
		}()
		c := bmc.Config{Address: address(t, scheme+"://"+listener.Addr().String())}
		cancelOnceBusy(t, func() int { return int(requests.Load()) }, func(ctx context.Context) error {
			_, err := bmc.Open(ctx, c)
			return err
		})
		eventually(t, "the connection to end", func() bool { return len(ended) > 0 })
		if err := <-ended; !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("%s: the connection ended with %v", scheme, err)
		}
	}
}
