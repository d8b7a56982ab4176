// Package vsphere reads and switches virtual machines through vCenter.
package vsphere

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"time"

	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"golang.org/x/sync/semaphore"

	"github.com/unmoor-io/unmoor/internal/bmc"
)

const logoutTimeout = 3 * time.Second

// client keeps one session with vCenter, for all the machines.
type client struct {
	config bmc.Config

	// turn guards the rest. Unlike a mutex, it can be waited for with a context.
	turn    *semaphore.Weighted
	current *login
	// refusal is the answer to every call until bmc.RefusalPause after refusedAt.
	refusal   error
	refusedAt time.Time
}

// login is a session.
type login struct {
	*vim25.Client
	key string
}

// read logs in again once if the session has expired.
func (c *client) read(ctx context.Context, request func(*login) error) error {
	expired, err := c.try(ctx, request)
	if expired {
		_, err = c.try(ctx, request)
	}
	return err
}

func (c *client) try(ctx context.Context, request func(*login) error) (expired bool, _ error) {
	l, err := c.loggedIn(ctx)
	if err != nil {
		return false, err
	}
	err = request(l)
	if expired = isExpiry(err); expired && c.turn.Acquire(ctx, 1) == nil {
		if c.current == l {
			c.current = nil
		}
		c.turn.Release(1)
	}
	return expired, explain(ctx, err)
}

func (c *client) loggedIn(ctx context.Context) (_ *login, err error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, explain(ctx, err)
	}
	defer c.turn.Release(1)
	switch {
	case c.current != nil:
		return c.current, nil
	case time.Since(c.refusedAt) < bmc.RefusalPause:
		return nil, c.refusal
	}
	c.current, err = c.login(ctx)
	if err = explain(ctx, err); bmc.CauseOf(err) == bmc.Unauthorized {
		c.refusal, c.refusedAt = err, time.Now()
	}
	return c.current, err
}

func (c *client) login(ctx context.Context) (*login, error) {
	transport, err := bmc.NewTransport(c.config)
	if err != nil {
		return nil, err
	}
	endpoint := soap.NewClient(&url.URL{Scheme: "https", Host: c.config.Address.Host(), Path: vim25.Path}, false)
	endpoint.Transport, endpoint.CheckRedirect = transport, bmc.NoRedirect
	api, err := vim25.NewClient(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	if !api.IsVC() {
		return nil, bmc.Fail(bmc.InvalidAddress,
			"The address is an ESXi host's, which can report a VM off while another host runs it. Use vCenter's.")
	}
	answer, err := methods.Login(ctx, api, &types.Login{
		This: *api.ServiceContent.SessionManager, UserName: c.config.Username, Password: c.config.Password,
	})
	if err != nil {
		return nil, err
	}
	return &login{api, answer.Returnval.Key}, nil
}

// Close frees the session's slot. If vCenter does not hear this, it does so when the session has been idle for long.
func (c *client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	if c.turn.Acquire(ctx, 1) != nil {
		return
	}
	defer c.turn.Release(1)
	if c.current != nil {
		_ = session.NewManager(c.current.Client).Logout(ctx)
		c.current = nil
	}
}

// faultError is what the library makes of a fault, in an answer or in a task.
type faultError interface {
	error
	Fault() types.BaseMethodFault
}

// faultOf returns the name of vCenter's fault, or "". The library's fault.In would panic on nil, and on an error that wraps nil.
func faultOf(err error) string {
	if answer, ok := errors.AsType[faultError](err); ok && answer.Fault() != nil {
		return reflect.Indirect(reflect.ValueOf(answer.Fault())).Type().Name()
	}
	return ""
}

func isExpiry(err error) bool { return faultOf(err) == "NotAuthenticated" }

// explain gives only a fault's name, since its text could repeat the password.
func explain(ctx context.Context, err error) error {
	switch name := faultOf(err); name {
	case "":
		return bmc.Explain(ctx, err)
	case "InvalidLogin":
		return bmc.Fail(bmc.Unauthorized, "The vCenter refused the credentials.")
	case "NoPermission":
		return bmc.Fail(bmc.Unauthorized, "The account lacks a privilege in vCenter.")
	case "ManagedObjectNotFound":
		return errNotFound
	default:
		return bmc.Fail(bmc.DeviceError, "The vCenter answered with the fault %s.", name)
	}
}
