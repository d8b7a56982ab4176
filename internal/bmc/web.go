package bmc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxAnswerBytes = 16 << 20
	maxRedirects   = 3
)

var errElsewhere = Fail(DeviceError, "The device pointed to another host, port or scheme, which is not followed.")

// web carries HTTP requests to one device, and to nowhere else.
type web struct {
	origin    url.URL
	transport *http.Transport
	// secrets holds the forms in which the device has been given the password, or might repeat it.
	secrets []string
}

// reply is a device's answer to a request.
type reply struct {
	header http.Header
	body   []byte
}

func newWeb(c Config) (*web, error) {
	transport, err := NewTransport(c)
	if err != nil {
		return nil, err
	}
	origin := url.URL{Scheme: "https", Host: c.Address.hostWithout(443)}
	if c.Address.protocol == redfishPlain {
		origin = url.URL{Scheme: "http", Host: c.Address.hostWithout(80)}
	}
	encode := func(text string) string { return base64.RawStdEncoding.EncodeToString([]byte(text)) }
	secrets := []string{c.Password, url.QueryEscape(c.Password), encode(c.Password), encode(c.Username + ":" + c.Password)}
	return &web{origin: origin, transport: transport, secrets: secrets}, nil
}

// send makes one request, with the payload as JSON unless it is nil. If the device answers with
// an HTTP error, it returns both the reply and a failure.
func (w *web) send(ctx context.Context, method, link string, header http.Header, payload any) (reply, error) {
	request, err := w.newRequest(ctx, method, link, payload)
	if err != nil {
		return reply{}, Explain(ctx, err)
	}
	maps.Copy(request.Header, header)
	response, err := (&http.Client{Transport: w.transport, CheckRedirect: w.checkRedirect}).Do(request)
	if err != nil {
		return reply{}, Explain(ctx, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		return reply{response.Header, body}, statusFailure(method, response.StatusCode)
	}
	return reply{response.Header, body}, Explain(ctx, err)
}

func (w *web) newRequest(ctx context.Context, method, link string, payload any) (*http.Request, error) {
	target, err := w.origin.Parse(link)
	if err != nil || !w.isOwn(target) {
		return nil, errElsewhere
	}
	var body []byte
	if payload != nil {
		if body, err = json.Marshal(payload); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, nil
}

func (w *web) checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case !w.isOwn(next.URL):
		return errElsewhere
	case next.Method != earlier[0].Method:
		return Fail(DeviceError, "The device redirected the command instead of taking it.")
	case len(earlier) > maxRedirects:
		return Fail(DeviceError, "The device redirected the request too many times.")
	default:
		return nil
	}
}

// NoRedirect is for an http.Client whose requests hold a password, and must not be sent on.
func NoRedirect(*http.Request, []*http.Request) error { return errElsewhere }

func (w *web) isOwn(u *url.URL) bool { return originOf(u) == originOf(&w.origin) }

// quote makes a device's words fit for a message.
func (w *web) quote(text string) string {
	if slices.ContainsFunc(w.secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
		return "(withheld, since it holds the password)"
	}
	return fmt.Sprintf("%.100q", text)
}

// Close also ends the attempts to connect that net/http carries on with after their calls.
func (w *web) Close() { w.transport.CloseIdleConnections() }

func originOf(u *url.URL) [3]string {
	impliedPort := "443"
	if u.Scheme == "http" {
		impliedPort = "80"
	}
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), impliedPort)}
}

func statusFailure(method string, status int) error {
	cause, words := DeviceError, "The device answered with an error"
	switch {
	case status == http.StatusUnauthorized:
		cause, words = Unauthorized, "The device refused the credentials"
	case status == http.StatusForbidden:
		cause, words = Unauthorized, "The account lacks a privilege on the device"
	case method != http.MethodGet:
		words = "The device refused the request"
	case status == http.StatusNotFound:
		cause, words = MachineNotFound, "The device has no machine at this address"
	}
	return &failure{cause: cause, message: fmt.Sprintf("%s (HTTP %d).", words, status), status: status}
}

// pause reports whether the time has passed before the context has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
