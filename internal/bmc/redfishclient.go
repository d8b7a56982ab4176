package bmc

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	redfishSessions = "/redfish/v1/SessionService/Sessions"
	logoutTimeout   = 3 * time.Second
)

// redfishClient makes requests as an account. It prefers basic authentication, which takes no session slot
// that a crash could leak.
type redfishClient struct {
	*web
	logins             *Logins
	username, password string
	// sessions is where to log in, or empty for the standard's path.
	sessions string
	// token and session are empty unless it is logged in.
	token, session string
}

// redfishLink points to a resource.
type redfishLink struct {
	Path string `json:"@odata.id"`
}

// get reads a resource that the account must be able to read.
func (c *redfishClient) get(ctx context.Context, link string, into any) error {
	return c.logins.retrying(ctx, func() error { return c.getOnce(ctx, link, into) })
}

// getOnce does not hold a refusal against the password.
func (c *redfishClient) getOnce(ctx context.Context, link string, into any) error {
	r, err := c.request(ctx, http.MethodGet, link, nil)
	if err != nil {
		return err
	}
	return Explain(ctx, decodeRedfish(r.body, into))
}

func (c *redfishClient) request(ctx context.Context, method, link string, payload any) (reply, error) {
	if c.logins.bySession && c.token == "" {
		if err := c.login(ctx); err != nil {
			return reply{}, err
		}
	}
	r, err := c.send(ctx, method, link, c.authorization(), payload)
	if httpStatus(err) == http.StatusUnauthorized {
		// The session has probably expired. If it has not, it still has a slot.
		c.logout(ctx)
	}
	return r, c.withMessageID(err, r)
}

func (c *redfishClient) authorization() http.Header {
	if c.token != "" {
		return http.Header{"X-Auth-Token": {c.token}}
	}
	return http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(c.username+":"+c.password))}}
}

// login goes back to basic authentication if the device has no sessions.
func (c *redfishClient) login(ctx context.Context) error {
	account := map[string]string{"UserName": c.username, "Password": c.password}
	r, err := c.send(ctx, http.MethodPost, cmp.Or(c.sessions, redfishSessions), nil, account)
	status, token := httpStatus(err), r.header.Get("X-Auth-Token")
	noSessions := slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, status)
	busy := c.logins.worked && (status == http.StatusTooManyRequests || status >= http.StatusInternalServerError)
	switch {
	case noSessions:
		c.logins.bySession = false
		return nil
	case status != 0 && !busy:
		// Devices do not agree on the status for a wrong password, and any other cause would be tried again without a pause.
		return c.withMessageID(Fail(Unauthorized, "The device refused the credentials (HTTP %d).", status), r)
	case err != nil:
		// Go back to basic authentication, unless these credentials have worked before.
		c.logins.bySession = c.logins.worked
		return c.withMessageID(err, r)
	case token == "":
		return Fail(Unauthorized, "The device gave no session for the credentials.")
	}
	var created redfishLink
	// The body is only the second place to look.
	_ = decodeRedfish(r.body, &created)
	c.token, c.secrets = token, append(c.secrets, token)
	// Only the path counts, since a device behind a proxy does not know the name that it is reached by.
	if location, err := url.Parse(cmp.Or(r.header.Get("Location"), created.Path)); err == nil {
		c.session = location.EscapedPath()
	}
	return nil
}

func (c *redfishClient) logout(ctx context.Context) {
	if c.session != "" {
		// A device that does not hear this frees the slot when the session times out.
		_, _ = c.send(ctx, http.MethodDelete, c.session, c.authorization(), nil)
	}
	c.token, c.session = "", ""
}

func (c *redfishClient) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	c.logout(ctx)
	c.web.Close()
}

// withMessageID adds the device's name for an error, which its vendor's manual explains.
func (c *redfishClient) withMessageID(err error, r reply) error {
	var body struct {
		Error struct {
			Code    string
			Details []struct{ MessageID string } `json:"@Message.ExtendedInfo"`
		}
	}
	f, failed := errors.AsType[*failure](err)
	if !failed || decodeRedfish(r.body, &body) != nil {
		return err
	}
	id := body.Error.Code
	if details := body.Error.Details; len(details) > 0 {
		id = cmp.Or(details[0].MessageID, id)
	}
	if id == "" {
		return err
	}
	named := *f
	named.message = fmt.Sprintf("%s, with the MessageId %s.", strings.TrimSuffix(f.message, "."), c.quote(id))
	return &named
}

// decodeRedfish leaves a field of an unexpected type empty, and no empty field can say that a machine is off.
func decodeRedfish(body []byte, into any) error {
	err := json.Unmarshal(body, into)
	if _, oddType := errors.AsType[*json.UnmarshalTypeError](err); oddType {
		return nil
	}
	return err
}
