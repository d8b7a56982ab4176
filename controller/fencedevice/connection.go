package fencedevice

import (
	"context"
	"time"

	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// deviceTimeout covers a slow device's login and its answer.
const deviceTimeout = 20 * time.Second

// connection keeps a session between the questions of an outage.
type connection struct {
	session bmc.Session
	logins  bmc.Logins
	// credentials are the last that the Secret had, or nil.
	credentials *cluster.Credentials
}

func (c *connection) close() {
	if c.session != nil {
		c.session.Close()
		c.session = nil
	}
}

type credentialsReader func(ctx context.Context, secret string) (*cluster.Credentials, error)

// read asks the device. Its error is the API server's, which says nothing of the device.
func (c *connection) read(
	ctx context.Context, object *v1alpha1.FenceDevice, node *cluster.Node, credentialsOf credentialsReader,
) (answer, error) {
	spec := object.Spec
	address, err := bmc.ParseAddress(spec.Address)
	if err != nil {
		return answer{fault: deviceFault(err)}, nil
	}
	a := answer{address: address.String()}
	term := ctx
	ctx, cancel := context.WithTimeout(ctx, deviceTimeout)
	defer cancel()
	if c.session == nil {
		credentials, readErr := credentialsOf(ctx, spec.CredentialsSecretName)
		if credentials == nil && object.DeletionTimestamp != nil {
			// The two are often deleted together, and the machine may still have to be powered on.
			credentials = c.credentials
		}
		if a.fault = secretFault(credentials, spec.CredentialsSecretName); readErr != nil || a.fault != (fault{}) {
			return a, readErr
		}
		c.credentials = credentials
		config := bmc.Config{
			Address: address, Username: credentials.Username, Password: credentials.Password, Logins: &c.logins,
			CABundle: []byte(spec.CABundle), InsecureSkipVerify: spec.InsecureSkipVerify, AllowRSAKeyExchange: spec.AllowRSAKeyExchange,
		}
		if node != nil {
			config.UUID = node.SystemUUID
		}
		c.session, err = bmc.Open(ctx, config)
	}
	if err == nil {
		a.Reading, err = c.session.Read(ctx)
	}
	if err != nil {
		c.close()
		a.Reading, a.fault = bmc.Reading{}, deviceFault(err)
	}
	return a, term.Err()
}

// audit asks whether a command to power off would be refused. It follows a read that has said On.
func (c *connection) audit(ctx context.Context) fault {
	ctx, cancel := context.WithTimeout(ctx, deviceTimeout)
	defer cancel()
	if err := c.session.Check(ctx); err != nil {
		return deviceFault(err)
	}
	return fault{}
}

func deviceFault(err error) fault { return fault{string(bmc.CauseOf(err)), err.Error()} }

func secretFault(credentials *cluster.Credentials, name string) fault {
	switch {
	case credentials == nil:
		return faultOf(InvalidSecret, "There is no Secret %s in the device's namespace.", name)
	case credentials.Username == "" || credentials.Password == "":
		return faultOf(InvalidSecret, "Secret %s must have the keys username and password.", name)
	default:
		return fault{}
	}
}
